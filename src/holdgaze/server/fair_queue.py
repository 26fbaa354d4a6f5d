"""A queue in which users take turns: start-time fair queueing (Goyal et al. 1996)."""

from bisect import insort
from collections.abc import Callable
from dataclasses import dataclass
from threading import Condition

from holdgaze.core.stopping import stop_if_asked

_POLL_SECONDS = 0.05  # for a stop


@dataclass(eq=False)
class Ticket:
    user: str
    round: int = 0


class FairQueue:
    """A user has one job in each round, so a newcomer waits for at most one of each other's."""

    def __init__(self, at_once: int) -> None:
        self._at_once, self._round = at_once, 0
        self._running: list[Ticket] = []
        self._waiting: list[Ticket] = []  # in the order in which they will run
        self._changed = Condition()

    def join(self, user: str) -> Ticket:
        with self._changed:
            self._enqueue(ticket := Ticket(user), self._round)
        return ticket

    def wait(self, ticket: Ticket, tell: Callable[[int], None]) -> None:
        """Block until its turn. `tell` gets each new place in the queue, and 0 at the end."""
        told = 0
        with self._changed:
            while ticket in self._waiting:
                stop_if_asked()
                if (place := self._waiting.index(ticket) + 1) != told:
                    tell(told := place)
                self._changed.wait(_POLL_SECONDS)
        stop_if_asked()
        if told:
            tell(0)

    def give_way(self, ticket: Ticket, tell: Callable[[int], None]) -> None:
        with self._changed:
            self._running.remove(ticket)
            self._enqueue(ticket, self._round + 1)
        self.wait(ticket, tell)

    def leave(self, ticket: Ticket) -> None:
        with self._changed:
            (self._running if ticket in self._running else self._waiting).remove(ticket)
            self._admit()

    def _enqueue(self, ticket: Ticket, earliest: int) -> None:
        own = (each for each in (*self._running, *self._waiting) if each.user == ticket.user)
        ticket.round = max([earliest, *(each.round + 1 for each in own)])
        insort(self._waiting, ticket, key=lambda each: each.round)
        self._admit()

    def _admit(self) -> None:
        while self._waiting and len(self._running) < self._at_once:
            self._running.append(ticket := self._waiting.pop(0))
            self._round = max(self._round, ticket.round)
        self._changed.notify_all()
