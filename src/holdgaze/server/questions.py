"""REST: search, ask and explain."""

from typing import Any

from fastapi import APIRouter, Request

from holdgaze.core.jobs import Emit
from holdgaze.server import shapes
from holdgaze.server.data_urls import pictures_in
from holdgaze.server.service import Served
from holdgaze.server.streams import json_lines

router = APIRouter(prefix="/api", tags=["questions"])


@router.post("/search", response_model=shapes.Hits)
async def search(body: shapes.SearchRequest, service: Served) -> Any:
    """The best passages for a query, pictures, or both."""

    def work() -> dict[str, Any]:
        pictures = pictures_in(body.images)
        hits = service.index.search(
            body.query, image=pictures, k=body.k, under=body.under, where=body.where
        )
        service.audit("found", found := {"hits": [hit.to_dict() for hit in hits]})
        return found

    return await service.lanes.searching.run(work)


@router.post(
    "/ask", response_model=shapes.Answer, responses={200: {"content": {"application/x-ndjson": {}}}}
)
async def ask(body: shapes.AskRequest, request: Request, service: Served) -> Any:
    """An answer with its citations.

    Each event of a stream has one key: `step` (of the agent), `searched` (the question as it was
    searched for), `text` (a verified piece), and last `answer` or `error`.
    """

    def work(emit: Emit) -> dict[str, Any]:
        stream = service.assistant.stream(
            **body.arguments(),
            history=[(turn.question, turn.answer) for turn in body.history],
            instructions=body.instructions,
            on_step=lambda step: emit({"step": step.to_dict()}),
        )
        emit({"searched": stream.question})
        for piece in stream:
            emit({"text": piece})
        service.audit("was answered from", answer := stream.answer.to_dict())
        emit({"answer": answer})
        return answer

    job = service.generate(request, work)
    return await (json_lines(job) if body.stream else job.result())


@router.post("/explain", response_model=shapes.Explanation)
async def explain(body: shapes.ExplainRequest, request: Request, service: Served) -> Any:
    """What retrieval did to the answer."""

    def work(_: Emit) -> dict[str, Any]:
        explanation = service.assistant.explain(**body.arguments(), methods=body.methods)
        service.audit("was answered from", result := explanation.to_dict())
        return result | {"heat_maps": explanation.heat_maps()}

    return await service.generate(request, work).result()
