"""The library blocks, so each kind of work has threads of its own and a bounded queue.

A long generation then delays other generations, and nothing else. In a queue, users take turns.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from threading import Lock
from typing import TypeVar

from holdgaze.core.errors import HoldgazeError
from holdgaze.core.jobs import Emit, Job
from holdgaze.models.pool import return_freed_memory
from holdgaze.server.fair_queue import FairQueue

_Result = TypeVar("_Result")
_MOST_JOBS = 256  # of one kind, from all users. Each has a thread
_give_way: ContextVar[Callable[[], None]] = ContextVar("give way")


class BusyError(HoldgazeError):
    """A queue is full."""


def give_way() -> None:
    """Let those who wait go first. A long job calls this between its parts, holding no lock."""
    _give_way.get()()


class Slots:
    def __init__(self, doing: str, each_user: int) -> None:
        self._doing, self._each_user = doing, each_user
        self._taken, self._lock = Counter[str](), Lock()

    def take(self, user: str) -> None:
        with self._lock:
            if self._taken[user] >= self._each_user or self._taken.total() >= _MOST_JOBS:
                raise BusyError(f"The queue for {self._doing} is full. Try again in a few seconds.")
            self._taken[user] += 1

    def leave(self, user: str) -> None:
        with self._lock:
            self._taken[user] -= 1

    @contextmanager
    def one(self, user: str) -> Iterator[None]:
        self.take(user)
        try:
            yield
        finally:
            self.leave(user)


@dataclass(frozen=True)
class Lane:
    threads: ThreadPoolExecutor
    slots: Slots
    queue: FairQueue
    user: str = ""

    @classmethod
    def of(cls, doing: str, at_once: int, queue_length: int) -> "Lane":
        threads = ThreadPoolExecutor(_MOST_JOBS, f"holdgaze-{doing}")
        return cls(threads, Slots(doing, at_once + queue_length), FairQueue(at_once))

    def start(self, work: Callable[[Emit], _Result], *, tells_place: bool = False) -> Job[_Result]:
        """With `tells_place`, a job that waits emits `queued`: its place from 1, and then 0."""
        self.slots.take(self.user)
        ticket = self.queue.join(self.user)

        def in_turn(emit: Emit) -> _Result:
            def tell(place: int) -> None:
                if tells_place:
                    emit({"queued": place})

            self.queue.wait(ticket, tell)
            _give_way.set(lambda: self.queue.give_way(ticket, tell))
            try:
                return work(emit)
            finally:
                return_freed_memory()

        def end() -> None:
            self.queue.leave(ticket)
            self.slots.leave(self.user)

        return Job(self.threads, in_turn, end)

    async def run(self, work: Callable[[], _Result]) -> _Result:
        return await self.start(lambda _: work()).result()


@dataclass(frozen=True)
class Lanes:
    answering: Lane
    searching: Lane
    embedding: Lane
    indexing: Lane
    reading: Lane
    uploading: Slots  # taken before the body is read

    @classmethod
    def of(cls, queue_length: int, answers_at_once: int) -> "Lanes":
        return cls(
            Lane.of("answers", answers_at_once, queue_length),
            Lane.of("searches", 2, queue_length),
            Lane.of("embeddings", 1, queue_length),
            Lane.of("indexing", 1, queue_length),
            Lane.of("files", 2, 4 * queue_length),  # a page asks for several at a time
            Slots("uploads", 1 + queue_length),
        )

    def for_user(self, user: str) -> "Lanes":
        lanes = self.answering, self.searching, self.embedding, self.indexing, self.reading
        answering, searching, embedding, indexing, reading = (replace(e, user=user) for e in lanes)
        return Lanes(answering, searching, embedding, indexing, reading, self.uploading)
