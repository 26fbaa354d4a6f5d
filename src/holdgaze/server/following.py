"""Keeping a served index matching its folders."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event

from holdgaze.core.errors import HoldgazeError
from holdgaze.indexing.watching import changed_roots
from holdgaze.server.lanes import BusyError
from holdgaze.server.service import Service

_log = logging.getLogger(__name__)
_RETRY_SECONDS = 60


@asynccontextmanager
async def following(service: Service) -> AsyncIterator[None]:
    """Not for an index in S3, where every server would do the same work."""
    stop = Event()
    is_on = service.settings.watch and not isinstance(service.settings.index, str)
    task = asyncio.create_task(_follow(service, stop)) if is_on else None
    try:
        yield
    finally:
        stop.set()
        if task:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task


async def _follow(service: Service, stop: Event) -> None:
    while True:
        due = changed_roots(service.library.roots, service.settings, stop)
        try:
            while roots := await asyncio.to_thread(partial(next, due, [])):
                await _sync(service, roots)
        except (HoldgazeError, OSError) as error:
            _log.warning("The folders' changes were not indexed. %s", error)
        await asyncio.sleep(_RETRY_SECONDS)


async def _sync(service: Service, roots: list[Path]) -> None:
    """In the lane of the uploads, so that it never meets one half done."""
    while True:
        with suppress(BusyError):
            await service.lanes.indexing.run(lambda: service.library.follow(roots))
            return
        await asyncio.sleep(1)
