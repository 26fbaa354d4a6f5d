"""REST: check a draft, and extract a table. And what the page's grid needs beyond that."""

import asyncio
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from holdgaze.core.errors import InputError
from holdgaze.core.jobs import Emit
from holdgaze.core.records import Claim
from holdgaze.review.records import Row
from holdgaze.review.sheets import as_sheet
from holdgaze.server import shapes
from holdgaze.server.lanes import give_way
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

    Each event of a stream has one key: `queued`, `progress`, `claim` (with its citations whole),
    and last `check` or `error`. An empty event only keeps the connection open.
    """

    def work(emit: Emit) -> dict[str, Any]:
        def on_claim(claim: Claim) -> None:
            shown = claim.to_dict() | {"citations": [each.to_dict() for each in claim.citations]}
            service.audit("checked a claim against", shown)
            emit({"claim": shown})

        checked = service.assistant.check(
            body.text,
            under=body.under,
            where=body.where,
            on_claim=on_claim,
            progress=partial(_report, emit),
        ).to_dict()
        emit({"check": checked})
        return checked

    job = service.generate(request, work, tells_place=True)
    return await (json_lines(job, HEARTBEAT_SECONDS) if body.stream else job.result())


@router.post("/extract", response_model=shapes.Extraction, responses=_STREAMS)
async def extract(body: shapes.ExtractRequest, request: Request, service: Served) -> Any:
    """A row for each document, and a cell for each question.

    Each event of a stream has one key: `queued`, `progress`, `row`, and last `notes` or `error`.
    An empty event only keeps the connection open. The same request goes on where one broke off.
    """

    def work(emit: Emit) -> dict[str, Any]:
        def on_row(row: Row) -> None:
            service.audit("extracted from", shown := row.to_dict())
            emit({"row": shown})

        table = service.assistant.extract(
            body.columns,
            under=body.under,
            where=body.where,
            on_row=on_row,
            progress=partial(_report, emit),
        )
        emit({"notes": table.notes})
        return table.to_dict()

    job = service.generate(request, work, tells_place=True)
    return await (json_lines(job, HEARTBEAT_SECONDS) if body.stream else job.result())


@router.get("/corrections", include_in_schema=False)
def corrections(service: Served) -> Any:
    files = service.index._store.files()
    return {"corrections": [each for each in service.saved.corrections() if each["path"] in files]}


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


def _report(emit: Emit, doing: str, done: int, total: int) -> None:
    give_way()
    emit({"progress": {"doing": doing, "done": done, "total": total}})
