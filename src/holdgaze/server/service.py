"""What all requests to one server share, and the part of it that one user is given."""

import asyncio
import copy
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

from holdgaze.api.assistant import Assistant
from holdgaze.api.index import Index
from holdgaze.api.sources import Sources
from holdgaze.core.errors import ForbiddenError
from holdgaze.core.jobs import Emit, Job
from holdgaze.core.settings import Settings, conversations_folder, override
from holdgaze.models.bundle import BATCH, Models
from holdgaze.models.engines import OPENVINO
from holdgaze.server import audit
from holdgaze.server.conversations.answering import Answering, UnderWay
from holdgaze.server.conversations.saved import Saved
from holdgaze.server.conversations.withholding import Withholding
from holdgaze.server.lanes import Lanes
from holdgaze.server.library import Library
from holdgaze.server.own_library import OwnLibrary
from holdgaze.server.users import OWNER, User, Users

_Result = TypeVar("_Result")


class Shared:
    """No route gets this. Each gets a `Service`, which reaches only what its user may."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.users = settings, Users(settings)
        self.index = Index(settings=settings)
        self.assistant = Assistant(self.index)
        self.library = Library(self.index)
        # On any other engine one generation fills the cores, and two would double the memory.
        is_batched = Models(settings).llm_engine == OPENVINO
        self.lanes = Lanes.of(settings.queue_length, BATCH if is_batched else 1)
        self.saved = Saved(conversations_folder(settings))
        self.under_way: dict[int, UnderWay] = {}  # the conversations' answers, by turn
        self.watchers: set[asyncio.Task[None]] = set()  # the loop holds tasks only weakly


class Service:
    def __init__(self, shared: Shared, user: User = OWNER) -> None:
        self.user, self.users, self.settings = user, shared.users, shared.settings
        self.index, self.library = shared.index, shared.library
        # What was stored with the server's own key is every admin's.
        self.saved = shared.saved.of([user.id, *([OWNER.id] if user.is_admin else [])])
        if rights := user.rights(self.settings):
            self.index = shared.index._with_rights(rights)
            self.library = OwnLibrary(shared.library, self.index, user.folder)
            self.saved.censor = Withholding(rights, lambda: self.index._store.files())
        self.assistant = copy.copy(shared.assistant)
        self.assistant.index = self.index
        self.sources = Sources(self.index, lambda path: self.audit("asked for", {"path": path}))
        self.lanes = shared.lanes.for_user(user.id)
        self.answering = Answering(
            self.saved, self.assistant, self.lanes.answering, user, shared.under_way, self.audit
        )
        self._watchers = shared.watchers

    def audit(self, action: str, result: Any = None) -> None:
        """Log an action, with the files in its result. A server with no users logs nothing."""
        if self.user is not OWNER or self.users.exist:
            paths = [*dict.fromkeys(audit.paths_in(result))]
            audit.LOG.info("%s %s%s", self.user.name, action, "".join(f" {p!r}" for p in paths))

    def assistant_for(self, max_tokens: int | None) -> Assistant:
        """A caller may shorten answers, but not lengthen them."""
        own = copy.copy(self.assistant)
        longest = max_tokens and min(max_tokens, self.settings.max_new_tokens)
        own.settings = override(own.settings, max_new_tokens=longest)
        return own

    def generate(
        self, request: Request, work: Callable[[Emit], _Result], *, tells_place: bool = False
    ) -> Job[_Result]:
        """Queue work on the generator, for as long as the client stays."""
        job = self.lanes.answering.start(work, tells_place=tells_place)

        async def watch() -> None:
            # The end of the response counts as a disconnection too, so this always returns.
            while (await request.receive())["type"] != "http.disconnect":
                pass
            job.stop()

        self._watchers.add(watcher := asyncio.create_task(watch()))
        watcher.add_done_callback(self._watchers.discard)
        return job


async def service_for(request: Request) -> Service:
    """Give the service of the user whom the guard admitted. With none, it raises."""
    return Service(request.app.state.shared, request.user)


Served = Annotated[Service, Depends(service_for)]


async def _for_an_admin(service: Served) -> Service:
    if not service.user.is_admin:
        raise ForbiddenError("Only an admin can do that. Ask one.")
    return service


ServedAdmin = Annotated[Service, Depends(_for_an_admin)]
