"""The library blocks, so each kind of work has threads of its own and a bounded queue.

A long generation then delays other generations, and nothing else.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import BoundedSemaphore, Event
from typing import Any, Generic, TypeAlias, TypeVar

from holdgaze.core.errors import HoldgazeError
from holdgaze.core.stopping import Stopped, stop_on

Emit: TypeAlias = Callable[[Any], None]
_Result = TypeVar("_Result")
_END = object()
_STOPPED = "The request was stopped."


class BusyError(HoldgazeError):
    """A queue is full."""


class StoppedError(HoldgazeError):
    """The job was stopped, since nobody waits for it."""


class Job(Generic[_Result]):
    """Work under way. Iterate for what it emits, and await `result` for what it returns."""

    def __init__(
        self,
        threads: ThreadPoolExecutor,
        work: Callable[[Emit], _Result],
        on_end: Callable[[], None],
    ) -> None:
        loop, self._signal = asyncio.get_running_loop(), Event()
        self._emitted: asyncio.Queue[Any] = asyncio.Queue()
        self._work: Callable[[Emit], _Result] | None = work

        def emit(event: Any) -> None:
            loop.call_soon_threadsafe(self._emitted.put_nowait, event)

        def run() -> _Result:
            # Caught here, or its traceback would keep the generation's memory alive.
            with suppress(Stopped), stop_on(self._signal):
                if work := self._work:
                    return work(emit)
            raise StoppedError(_STOPPED)

        def end(_: Any) -> None:
            on_end()
            if not loop.is_closed():
                emit(_END)

        self._future = threads.submit(run)
        self._future.add_done_callback(end)

    def stop(self) -> None:
        """If it is waiting it gives up its place; if it is generating it ends at the next token."""
        self._signal.set()
        self._work = None  # a cancelled future stays queued, and must not hold the request's body
        self._future.cancel()

    async def __aiter__(self) -> AsyncIterator[Any]:
        """It raises what the work raised."""
        try:
            while (event := await self._emitted.get()) is not _END:
                yield event
        finally:
            self.stop()
        if self._future.cancelled():
            raise StoppedError(_STOPPED)
        self._future.result()

    async def result(self) -> _Result:
        async for _ in self:
            pass
        return self._future.result()


class Places:
    def __init__(self, doing: str, count: int) -> None:
        self._doing, self._free = doing, BoundedSemaphore(count)
        self.leave = self._free.release

    def take(self) -> None:
        if not self._free.acquire(blocking=False):
            raise BusyError(f"The queue for {self._doing} is full. Try again in a few seconds.")

    @contextmanager
    def one(self) -> Iterator[None]:
        self.take()
        try:
            yield
        finally:
            self.leave()


class Lane:
    def __init__(self, doing: str, threads: int, queue_length: int) -> None:
        self._threads = ThreadPoolExecutor(threads, f"holdgaze-{doing}")
        self._places = Places(doing, threads + queue_length)

    def start(self, work: Callable[[Emit], _Result]) -> Job[_Result]:
        self._places.take()
        return Job(self._threads, work, self._places.leave)

    async def run(self, work: Callable[[], _Result]) -> _Result:
        return await self.start(lambda _: work()).result()


class Lanes:
    def __init__(self, queue_length: int) -> None:
        # One generation fills the cores, and two at once would only double the memory.
        self.answering = Lane("answers", 1, queue_length)
        self.searching = Lane("searches", 2, queue_length)
        self.embedding = Lane("embeddings", 1, queue_length)
        self.indexing = Lane("indexing", 1, queue_length)
        self.uploading = Places("uploads", 1 + queue_length)  # taken before the body is read
        self.reading = Lane("files", 2, 4 * queue_length)  # a page asks for several at a time
