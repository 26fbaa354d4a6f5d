"""What all requests to one server share."""

import asyncio
import copy
from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import Depends, Request

from holdgaze.api.assistant import Assistant
from holdgaze.api.index import Index
from holdgaze.api.sources import Sources
from holdgaze.core.jobs import Emit, Job
from holdgaze.core.settings import Settings, conversations_folder, override
from holdgaze.models.bundle import BATCH, Models
from holdgaze.models.engines import OPENVINO
from holdgaze.server.conversations.answering import Answering
from holdgaze.server.conversations.saved import Saved
from holdgaze.server.lanes import Lanes
from holdgaze.server.library import Library

_Result = TypeVar("_Result")


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.index = Index(settings=settings)
        self.assistant = Assistant(self.index)
        self.sources = Sources(self.index)
        self.library = Library(self.index)
        # On any other engine one generation fills the cores, and two would double the memory.
        is_batched = Models(settings).llm_engine == OPENVINO
        self.lanes = Lanes(settings.queue_length, BATCH if is_batched else 1)
        self.saved = Saved(conversations_folder(settings))
        self.answering = Answering(self.saved, self.assistant, self.lanes.answering)
        self._watchers: set[asyncio.Task[None]] = set()  # the loop holds tasks only weakly

    def assistant_for(self, max_tokens: int | None) -> Assistant:
        """A caller may shorten answers, but not lengthen them."""
        own = copy.copy(self.assistant)
        longest = max_tokens and min(max_tokens, self.settings.max_new_tokens)
        own.settings = override(own.settings, max_new_tokens=longest)
        return own

    def generate(self, request: Request, work: Callable[[Emit], _Result]) -> Job[_Result]:
        """Queue work on the generator, for as long as the client stays."""
        job = self.lanes.answering.start(work)

        async def watch() -> None:
            # The end of the response counts as a disconnection too, so this always returns.
            while (await request.receive())["type"] != "http.disconnect":
                pass
            job.stop()

        self._watchers.add(watcher := asyncio.create_task(watch()))
        watcher.add_done_callback(self._watchers.discard)
        return job


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]
