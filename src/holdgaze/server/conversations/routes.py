"""The routes of conversations. They are the page's own, and no part of the REST API."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Path, Response
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import BaseModel, Field

from holdgaze.core.errors import InputError, NotFoundError
from holdgaze.core.pictures import to_jpeg
from holdgaze.core.records import values_of
from holdgaze.server import shapes
from holdgaze.server.conversations import exports
from holdgaze.server.conversations.answering import STOPPED
from holdgaze.server.conversations.saved import Turn
from holdgaze.server.conversations.withholding import WITHHELD
from holdgaze.server.data_urls import MOST_PICTURES, pictures_in
from holdgaze.server.service import Served, Service
from holdgaze.server.streams import UNBUFFERED

router = APIRouter(prefix="/api", include_in_schema=False)
_TurnId = Annotated[int, Path(ge=0, lt=2**63)]
_PHOTO_SIDE = 2048
_UNFINISHED = "The server stopped before it had finished this answer."


class _Conversation(BaseModel):
    title: Annotated[str, Field(max_length=200, pattern=r"\S")] = "Conversation"
    under: Annotated[list[shapes.Place], Field(max_length=1000)] = []


class _Question(BaseModel):
    question: Annotated[shapes.Text, Field(pattern=r"\S")]
    images: Annotated[list[str], Field(max_length=MOST_PICTURES)] = []


class _Mark(BaseModel):
    mark: Literal["right", "wrong"] | None
    expected: shapes.Text | None = None  # left out, an earlier correction stays


def _as_it_stands(id: int, service: Service) -> dict[str, Any]:
    # In this order, or a turn that ends in between would seem unfinished.
    is_running, turn = service.saved.claims.is_taken(id), service.saved.turn(id)
    fault = None if is_running else turn.fault or (None if turn.answer else _UNFINISHED)
    return values_of(turn) | {
        "photos": len(turn.photos),
        "fault": fault,
        "is_running": is_running,
        "is_hidden": fault == WITHHELD,
        "was_stopped": fault == STOPPED,
        "markdown": turn.answer and exports.answer_as_markdown(turn.answer),
    }


@router.get("/conversations")
def conversations(service: Served) -> Any:
    listed = [*map(values_of, service.saved.conversations())]
    return {"conversations": listed, "marked": len([*exports.as_questions(service.saved)])}


@router.post("/conversations")
def start(body: _Conversation, service: Served) -> Any:
    return values_of(service.saved.start(body.title, body.under))


@router.get("/conversations/{id}")
def conversation(id: str, service: Served) -> Any:
    own = values_of(service.saved.conversation(id))
    return own | {"turns": [_as_it_stands(turn.id, service) for turn in service.saved.turns(id)]}


@router.patch("/conversations/{id}")
def change(id: str, body: _Conversation, service: Served) -> Any:
    service.saved.change("conversations", id, **body.model_dump(exclude_unset=True))
    return values_of(service.saved.conversation(id))


@router.delete("/conversations/{id}")
async def delete(id: str, service: Served) -> Any:
    for turn in await asyncio.to_thread(service.saved.turns, id):
        service.answering.stop(turn.id)
    await asyncio.to_thread(service.saved.delete, id)
    return {}


@router.get("/conversations/{id}/markdown")
def markdown(id: str, service: Served) -> Response:
    own = service.saved.conversation(id)
    return _download(exports.as_markdown(own, service.saved.turns(id)), f"{own.title}.md")


@router.get("/marks")
def marks(service: Served) -> Response:
    return _download("".join(exports.as_questions(service.saved)), "questions.jsonl")


@router.post("/conversations/{id}/turns")
async def ask(id: str, body: _Question, service: Served) -> Any:
    """The question is saved before anything can go wrong with its answer."""

    def save() -> Turn:
        jpegs = [to_jpeg(picture, _PHOTO_SIDE) for picture in pictures_in(body.images)]
        return service.saved.ask(id, body.question, jpegs)

    service.answering.start(turn := await service.lanes.reading.run(save))
    own = await asyncio.to_thread(service.saved.conversation, id)  # which another tab may change
    shown = await asyncio.to_thread(_as_it_stands, turn.id, service)
    return {"conversation": values_of(own), "turn": shown}


@router.post("/turns/{id}/retry")
async def retry(id: _TurnId, service: Served, harder: bool = False) -> Any:
    service.answering.start(await asyncio.to_thread(service.saved.turn, id), looks_harder=harder)
    return await asyncio.to_thread(_as_it_stands, id, service)


@router.post("/turns/{id}/stop")
async def stop(id: _TurnId, service: Served) -> Any:
    await asyncio.to_thread(service.saved.turn, id)
    if not service.answering.stop(id) and service.saved.claims.is_taken(id):
        raise InputError("Another server is writing this answer. Stop it on that server's page.")
    return {}


@router.get("/turns/{id}/events")
async def events(id: _TurnId, service: Served) -> Response:
    """As `/api/ask` streams them, and last the `turn` as it ended."""
    await asyncio.to_thread(service.saved.turn, id)

    async def lines() -> AsyncIterator[str]:
        yield "{}\n"
        async for event in service.answering.events(id):
            yield json.dumps(event) + "\n"
        with suppress(NotFoundError):
            turn = await asyncio.to_thread(_as_it_stands, id, service)
            yield json.dumps({"turn": turn}) + "\n"

    return StreamingResponse(lines(), media_type="application/x-ndjson", headers=UNBUFFERED)


@router.patch("/turns/{id}")
def mark(id: _TurnId, body: _Mark, service: Served) -> Any:
    if not service.saved.turn(id).answer:
        raise InputError("That question has no answer to mark. Ask it again.")
    service.saved.change("turns", id, **body.model_dump(exclude_unset=True))
    return _as_it_stands(id, service)


@router.get("/turns/{id}/photos/{number}")
def photo(id: _TurnId, number: Annotated[int, Path(ge=0)], service: Served) -> Response:
    files = service.saved.photos(service.saved.turn(id))[number:]
    if not (files and files[0].is_file()):
        raise NotFoundError("That question has no such photo.")
    return FileResponse(files[0], media_type="image/jpeg")


def _download(text: str, name: str) -> Response:
    headers = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(name, safe='')}"}
    return Response(text.encode(errors="replace"), media_type="text/plain", headers=headers)
