"""`ask` and `search`, run here for a command that would otherwise load the models itself."""

import copy
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response

from holdgaze.api.assistant import Assistant
from holdgaze.api.index import Index
from holdgaze.core.jobs import Emit
from holdgaze.core.settings import settings_of
from holdgaze.server.address import MODELS, SERVER_ONLY
from holdgaze.server.guard import SHELL
from holdgaze.server.service import Served, Service
from holdgaze.server.shell_shapes import HEARTBEAT_SECONDS, Call, Event
from holdgaze.server.streams import json_lines

router = APIRouter(prefix=SHELL, include_in_schema=False)


@router.post("/search")
async def search(request: Request, service: Served) -> Response:
    call = Call.model_validate_json(await request.body())

    def work(emit: Emit) -> None:
        hits = _index(service, call).search(
            call.text, image=call.images, k=call.k, under=call.under, where=call.where
        )
        emit(_event(hits=hits))

    return await json_lines(service.lanes.searching.start(work), HEARTBEAT_SECONDS)


@router.post("/ask")
async def ask(request: Request, service: Served) -> Response:
    call = Call.model_validate_json(await request.body())

    def work(emit: Emit) -> None:
        def send(**event: Any) -> None:
            emit(_event(**event))

        stream = Assistant(_index(service, call)).stream(
            call.text,
            image=call.images,
            under=call.under,
            where=call.where,
            history=call.history,
            on_step=lambda step: send(step=step),
            progress=lambda *progress: send(progress=progress),
        )
        send(searched=stream.question)
        for piece in stream:
            send(text=piece)
        send(answer=stream.answer)

    return await json_lines(service.generate(request, work), HEARTBEAT_SECONDS)


def _event(**values: Any) -> dict[str, Any]:
    return Event(**values).model_dump(
        mode="json", include=set(values), exclude={"answer": {"trace"}}
    )


def _index(service: Service, call: Call) -> Index:
    """Under the command's settings, so that the result is the one that it would get alone."""
    ours = {name: getattr(service.settings, name) for name in MODELS | SERVER_ONLY}
    index = copy.copy(service.index)
    index.settings = settings_of(**call.settings).model_copy(update=ours)
    index._here = Path(call.here)
    return index
