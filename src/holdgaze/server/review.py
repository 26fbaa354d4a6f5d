"""REST: check a draft, and extract a table. And what the page's grid needs beyond that."""

import asyncio
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from holdgaze.core.errors import InputError
from holdgaze.core.jobs import Emit
from holdgaze.review.sheets import as_sheet
from holdgaze.server import shapes
from holdgaze.server.service import Served
from holdgaze.server.streams import HEARTBEAT_SECONDS, json_lines

router = APIRouter(prefix="/api", tags=["review"])
_STREAMS: dict[int | str, Any] = {200: {"content": {"application/x-ndjson": {}}}}


class _Correction(BaseModel):
    path: shapes.Place
    question: shapes.Text
    value: shapes.Text | None  # None takes the correction back
    found: shapes.Text | None


class _Grid(BaseModel):
    columns: list[str]
    rows: Annotated[list[shapes.Row], Field(max_length=100_000)]
    suffix: Literal[".csv", ".xlsx"]


@router.post("/check", response_model=shapes.Check, responses=_STREAMS)
async def check(body: shapes.CheckRequest, request: Request, service: Served) -> Any:
    """Each sentence of a draft with its status.

    Each event of a stream has one key: `progress`, `claim` (with its citations whole), and last
    `check` or `error`. An empty event only keeps the connection open.
    """

    def work(emit: Emit) -> dict[str, Any]:
        checked = service.assistant.check(
            body.text,
            under=body.under,
            where=body.where,
            on_claim=lambda claim: emit(
                {"claim": claim.to_dict() | {"citations": [c.to_dict() for c in claim.citations]}}
            ),
            progress=lambda *progress: emit(_progress(*progress)),
        ).to_dict()
        emit({"check": checked})
        return checked

    job = service.generate(request, work)
    return await (json_lines(job, HEARTBEAT_SECONDS) if body.stream else job.result())


@router.post("/extract", response_model=shapes.Extraction, responses=_STREAMS)
async def extract(body: shapes.ExtractRequest, request: Request, service: Served) -> Any:
    """A row for each document, and a cell for each question.

    Each event of a stream has one key: `progress`, `row`, and last `notes` or `error`. An empty
    event only keeps the connection open. The same request goes on where one was broken off.
    """

    def work(emit: Emit) -> dict[str, Any]:
        table = service.assistant.extract(
            body.columns,
            under=body.under,
            where=body.where,
            on_row=lambda row: emit({"row": row.to_dict()}),
            progress=lambda *progress: emit(_progress(*progress)),
        )
        emit({"notes": table.notes})
        return table.to_dict()

    job = service.generate(request, work)
    return await (json_lines(job, HEARTBEAT_SECONDS) if body.stream else job.result())


@router.get("/corrections", include_in_schema=False)
def corrections(service: Served) -> Any:
    return {"corrections": service.saved.corrections()}


@router.post("/corrections", include_in_schema=False)
def correct(body: _Correction, service: Served) -> Any:
    service.saved.correct(body.path, body.question, body.value, body.found)
    return {}


@router.post("/sheet", include_in_schema=False)
async def sheet(body: _Grid) -> Response:
    """The grid as it is shown, with its corrections and in its order."""
    if not all(row.cells.keys() >= {*body.columns} for row in body.rows):
        raise InputError("A row lacks one of the columns. Fill the table again.")
    rows = [row.model_dump() for row in body.rows]
    data = await asyncio.to_thread(as_sheet, body.columns, rows, body.suffix)
    return Response(data, media_type="application/octet-stream")


def _progress(doing: str, done: int, total: int) -> dict[str, Any]:
    return {"progress": {"doing": doing, "done": done, "total": total}}
