"""Responses that are sent while a job is still at work."""

import json
from collections.abc import AsyncIterator
from typing import Any

from fastapi.responses import StreamingResponse

from holdgaze.core.jobs import Job
from holdgaze.server.failures import as_event

HEARTBEAT_SECONDS = 15  # a proxy closes a stream that is silent for a minute
# nginx would otherwise hold a stream back until it ends.
UNBUFFERED = {"X-Accel-Buffering": "no"}


async def json_lines(job: Job[Any], heartbeat_seconds: float | None = None) -> StreamingResponse:
    return await _response(job.events(heartbeat_seconds), "application/x-ndjson", "{}\n", "")


async def server_sent(job: Job[Any]) -> StreamingResponse:
    return await _response(job.events(), "text/event-stream", "data: {}\n\n", "data: [DONE]\n\n")


async def _response(
    events: AsyncIterator[Any], media_type: str, form: str, ending: str
) -> StreamingResponse:
    """It waits for the first event, so that a bad request still gets its status."""
    first = await anext(events)

    async def lines() -> AsyncIterator[str]:
        yield form.format(json.dumps(first))
        try:
            async for event in events:
                yield form.format(json.dumps(event))
        except Exception as error:
            yield form.format(json.dumps(as_event(error)))
        yield ending

    return StreamingResponse(lines(), media_type=media_type, headers=UNBUFFERED)
