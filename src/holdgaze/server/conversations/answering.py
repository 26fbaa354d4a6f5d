"""Answers that are under way. One goes on when its page is closed, and any page can follow it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from holdgaze.api.assistant import Assistant
from holdgaze.core.errors import HoldgazeError, InputError
from holdgaze.core.jobs import Emit, Job, StoppedError
from holdgaze.core.paths import places_of
from holdgaze.core.stopping import stop_if_asked
from holdgaze.server.chat import may_be_about_an_earlier_photo
from holdgaze.server.conversations.exports import expected_of
from holdgaze.server.conversations.saved import Saved, Turn
from holdgaze.server.conversations.withholding import WITHHELD
from holdgaze.server.failures import as_event
from holdgaze.server.lanes import Lane
from holdgaze.server.streams import HEARTBEAT_SECONDS
from holdgaze.server.users import User

STOPPED = "It was stopped."
_TURNS_READ, _NAMED = 4, 5
_POLL_SECONDS = 0.5  # for the end of another server's answer


@dataclass
class UnderWay:
    job: Job[dict[str, Any]]
    user: User  # with the rights under which it is written
    events: list[dict[str, Any]] = field(default_factory=list)
    news: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[None] | None = None  # the loop holds tasks only weakly

    def tell(self, event: dict[str, Any]) -> None:
        self.events.append(event)
        self.news.set()
        self.news = asyncio.Event()


class Answering:
    """One user's. Its callers have had each turn from that user's `saved`."""

    def __init__(
        self,
        saved: Saved,
        assistant: Assistant,
        lane: Lane,
        user: User,
        under_way: dict[int, UnderWay],
        audit: Callable[[str, Any], None],
    ) -> None:
        self._saved, self._assistant, self._lane = saved, assistant, lane
        self._user, self._under_way, self._audit = user, under_way, audit

    def start(self, turn: Turn, *, looks_harder: bool = False) -> None:
        """An answer that it has already stays until there is a new one."""
        if turn.fault == WITHHELD:  # which must stay as it is, to hide the answers after it
            raise InputError("That answer is hidden. Ask its question anew.")
        if turn.id in self._under_way or not self._saved.claims.take(turn.id):
            return
        try:
            work = partial(self._answer, turn, looks_harder)
            own = UnderWay(self._lane.start(work, tells_place=True), self._user)
        except HoldgazeError as error:
            try:
                self._saved.change("turns", turn.id, fault=str(error))
            finally:
                self._saved.claims.release(turn.id)
            return
        self._under_way[turn.id] = own
        own.task = asyncio.create_task(self._see_through(turn, own))

    def stop(self, turn: int) -> bool:
        """Stop a turn if this server is answering it, and tell whether it was."""
        if own := self._under_way.get(turn):
            own.job.abandon()
        return bool(own)

    def stop_all(self) -> None:
        """As the server ends. They are then unfinished, and not stopped by the user."""
        for own in self._under_way.values():
            own.job.stop()
            if own.task:
                own.task.cancel()

    async def events(self, turn: int) -> AsyncIterator[dict[str, Any]]:
        """From its first until it ends. An empty one only shows that the server is there."""
        own, told = self._under_way.get(turn), 0
        if own and own.user != self._user and not self._user.is_admin:
            own.job.abandon()  # the scope has changed since it began
            own = None
        while own and self._under_way.get(turn) is own:
            if told < len(own.events):
                told += 1
                yield own.events[told - 1]
                continue
            try:
                await asyncio.wait_for(own.news.wait(), HEARTBEAT_SECONDS)
            except TimeoutError:
                yield {}
        while self._saved.claims.is_taken(turn):
            await asyncio.sleep(_POLL_SECONDS)
            yield {}

    async def _see_through(self, turn: Turn, own: UnderWay) -> None:
        try:
            async for event in own.job:
                own.tell(event)
        except Exception as error:
            is_stop = isinstance(error, StoppedError)
            fault = STOPPED if is_stop else as_event(error)["error"]["message"]
            kept: dict[str, Any] = {"fault": fault}
            if is_stop and not turn.answer:
                shown = "".join(event.get("text", "") for event in own.events)
                kept |= {"partial": shown, "scope": self._scope}
            await asyncio.to_thread(self._saved.change, "turns", turn.id, **kept)
        finally:
            del self._under_way[turn.id]
            self._saved.claims.release(turn.id)
            own.tell({})

    @property
    def _scope(self) -> dict[str, Any] | None:
        user = self._user
        return None if user.is_admin else {"under": user.under, "where": user.where}

    def _answer(self, turn: Turn, looks_harder: bool, emit: Emit) -> dict[str, Any]:
        saved = self._saved
        saved.change("turns", turn.id, fault=None, partial=None)
        store = self._assistant.index._store
        if not (turn.photos or store.count() or store.recordings()):
            raise InputError("The library has no files to answer from. Add some there first.")
        before = [each for each in saved.turns(turn.conversation) if each.id < turn.id]
        earlier = [each.answer for each in before if each.answer]
        chosen = saved.conversation(turn.conversation).under
        under, notes = self._still_indexed(chosen)
        stream = self._assistant.stream(
            turn.question,
            image=saved.photos(_with_the_photos(turn, before)),
            under=under or None,
            history=[
                (each["question"], "" if each["abstained"] else each["answer"])
                for each in earlier[-_TURNS_READ:]
            ],
            agent=looks_harder or None,
            on_step=lambda step: emit({"step": step.to_dict()}),
        )
        emit({"searched": stream.question})
        for piece in stream:
            emit({"text": piece})
        answer = stream.answer.to_dict()
        answer["notes"] = [*notes, *answer["notes"]]
        self._audit("was answered from", answer)
        stop_if_asked()
        saved.change("turns", turn.id, answer=answer, under=under, scope=self._scope, fault=None)
        if turn.mark and not (turn.answer and turn.answer["answer"] == answer["answer"]):
            # The mark was of the other answer. What it said of the right one still holds.
            saved.change("turns", turn.id, mark=None, expected=expected_of(turn))
        return answer

    def _still_indexed(self, chosen: list[str]) -> tuple[list[str], list[str]]:
        """And notes, which stay with the answer when the choice changes."""
        files = self._assistant.index._store.files() if chosen else {}
        held = {place for path in files for place in places_of(path)}
        under, gone = (
            [each for each in chosen if (each in held) is kept] for kept in (True, False)
        )
        if gone and not under:
            raise InputError(
                f"This conversation draws on {_names(gone)}, which the library no longer has. "
                "Choose other files with the button under the question."
            )
        notes = {"Only these were searched": under, "No longer in the library": gone}
        return under, [f"{words}: {_names(paths)}." for words, paths in notes.items() if paths]


def _with_the_photos(turn: Turn, before: list[Turn]) -> Turn:
    """The turn itself, or the last with photos if the conversation has stayed with those."""
    if turn.photos or not may_be_about_an_earlier_photo(turn.question):
        return turn
    for each in reversed(before):
        if each.photos:
            return each
        if not (each.answer and (each.answer["matched"] or each.answer["basis"] == "picture")):
            break
    return turn


def _names(paths: list[str]) -> str:
    more = f" and {len(paths) - _NAMED} more" * (len(paths) > _NAMED)
    return ", ".join(path.rpartition("/")[2] for path in paths[:_NAMED]) + more
