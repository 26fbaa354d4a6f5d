"""Blocking work on a thread, which `async` code can follow, wait for and stop."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from threading import Event
from typing import Any, Generic, TypeAlias, TypeVar

from holdgaze.core.errors import HoldgazeError
from holdgaze.core.stopping import Stopped, stop_on

Emit: TypeAlias = Callable[[Any], None]
_Result = TypeVar("_Result")
_END = object()
_STOPPED = "The request was stopped."


class StoppedError(HoldgazeError):
    """The job was stopped, since nobody waits for it."""


class Job(Generic[_Result]):
    """Work under way. Iterate for what it emits, and await `result` for what it returns."""

    def __init__(
        self,
        threads: ThreadPoolExecutor,
        work: Callable[[Emit], _Result],
        on_end: Callable[[], None] = lambda: None,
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

        self._future = threads.submit(copy_context().run, run)  # with the caller's span
        self._future.add_done_callback(end)

    def stop(self) -> None:
        """If it is waiting it gives up its place; if it is generating it ends at the next token."""
        self._signal.set()
        self._work = None  # a cancelled future stays queued, and must not hold the request's body
        self._future.cancel()

    def abandon(self) -> None:
        """Stop it, and end its events now, though a silent model may keep its thread a while."""
        self.stop()
        self._emitted.put_nowait(_END)

    def __aiter__(self) -> AsyncIterator[Any]:
        return self.events()

    async def events(self, heartbeat_seconds: float | None = None) -> AsyncIterator[Any]:
        """Yield what the work emits, and `{}` after each silence. Raise what the work raised."""
        try:
            while (event := await self._next(heartbeat_seconds)) is not _END:
                yield event
        finally:
            self.stop()
        if self._future.cancelled() or not self._future.done():
            raise StoppedError(_STOPPED)
        self._future.result()

    async def _next(self, seconds: float | None) -> Any:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return await self._emitted.get()
        return {}

    async def result(self) -> _Result:
        async for _ in self:
            pass
        return self.outcome()

    def outcome(self) -> _Result:
        """Give what the work returned, once its events have ended."""
        return self._future.result()
