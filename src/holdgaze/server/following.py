"""Keeping a served index matching its folders, and cleaning it up."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from threading import Event, Thread
from typing import Any, TypeVar

from holdgaze.core.errors import HoldgazeError
from holdgaze.indexing.moving import relocate_conversations
from holdgaze.indexing.watching import Watcher
from holdgaze.server.lanes import BusyError
from holdgaze.server.service import Shared

_Result = TypeVar("_Result")
_PATIENCE_SECONDS = 2  # for the watcher to end, which a drive that hangs may keep it from


@asynccontextmanager
async def following(shared: Shared) -> AsyncIterator[None]:
    """Watch no folder for an index in S3, where every server would do the same work."""
    library, settings, stop = shared.library, shared.settings, Event()
    loop = asyncio.get_running_loop()
    under_way: list[Future[Any]] = []

    async def when_free(work: Callable[[], _Result]) -> _Result:
        while True:
            with suppress(BusyError):
                return await shared.lanes.indexing.run(work)
            await asyncio.sleep(1)

    def in_turn(work: Callable[[], _Result]) -> _Result:
        """Run it in the lane of the uploads, so that it never meets one half done."""
        under_way[:] = [future := asyncio.run_coroutine_threadsafe(when_free(work), loop)]
        return future.result()

    def relocate(moved: Callable[[str], str]) -> None:
        shared.saved.relocate(moved)
        shared.users.relocate(moved)

    def follow_moves() -> None:
        with suppress(HoldgazeError):  # it is tried again in a minute
            relocate_conversations(shared.index._store, relocate)

    def upkeep() -> None:
        follow_moves()
        shared.index._tidy()

    await asyncio.to_thread(follow_moves)
    is_on = settings.watch and not isinstance(settings.index, str)
    library.watcher = Watcher(
        library.roots if is_on else list,
        lambda roots: in_turn(lambda: library.follow(roots)),
        lambda: in_turn(upkeep),
        settings,
    )
    thread = Thread(target=library.watcher.run, args=(stop,), name="holdgaze-watch", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        for future in under_way:
            future.cancel()
        await asyncio.to_thread(thread.join, _PATIENCE_SECONDS)
