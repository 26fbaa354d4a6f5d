"""Every error leaves in OpenAI's shape, with a 4xx where a retry can't mend it."""

import logging
import re
from tempfile import gettempdir
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from holdgaze.core.errors import (
    ForbiddenError,
    HoldgazeError,
    InputError,
    NotFoundError,
    TooLargeError,
)
from holdgaze.core.jobs import StoppedError
from holdgaze.core.writing import NO_ROOM, no_room
from holdgaze.server.lanes import BusyError
from holdgaze.server.uploads import ConflictError

_RETRY_SECONDS = "5"
_TYPE_NAME = re.compile(r"\[|\bstr$")
_STATUSES = {  # the most particular first
    NotFoundError: 404,
    ForbiddenError: 403,
    ConflictError: 409,
    TooLargeError: 413,
    InputError: 400,
    BusyError: 429,
    StoppedError: 499,  # nginx's number for a client that left
    ClientDisconnect: 499,
    HoldgazeError: 503,
}
_CODES = {401: "invalid_api_key", 404: "not_found", 413: "too_large", 429: "rate_limit_exceeded"}


def refusal(status: int, message: str, headers: Any = None) -> JSONResponse:
    headers = {"Retry-After": _RETRY_SECONDS} if status == 429 else headers
    return JSONResponse(error_body(status, message), status, headers)


def as_event(error: Exception) -> dict[str, Any]:
    """For a stream, whose status has already been sent."""
    status, message = _described(error)
    if status == 500:
        logging.getLogger("uvicorn.error").error("A stream failed", exc_info=error)
    return error_body(status, message)


def handle_failures(app: FastAPI) -> None:
    async def respond(_: Request, error: Exception) -> JSONResponse:
        return refusal(*_described(error), getattr(error, "headers", None))

    for kind in (HoldgazeError, ClientDisconnect, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, respond)


def _what_is_invalid(error: RequestValidationError) -> str:
    # A union has a fault for each of its types. The one to tell is of the type that was meant.
    fault = min(error.errors(), key=lambda each: each["type"].endswith("_type"))
    if fault["type"] == "json_invalid" or len(fault["loc"]) == 1:
        return "The body must be a JSON object, sent as application/json."
    field = ".".join(part for part in map(str, fault["loc"][1:]) if not _TYPE_NAME.search(part))
    is_path = fault["type"] == "string_pattern_mismatch"  # only paths have a pattern
    return f"{field}: {'Give a path as the index lists it' if is_path else fault['msg']}."


def _described(error: Exception) -> tuple[int, str]:
    if isinstance(error, RequestValidationError):
        return 400, _what_is_invalid(error)
    if isinstance(error, HTTPException):
        return error.status_code, str(error.detail)
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status, str(error)
    if isinstance(error, OSError) and error.errno in NO_ROOM:  # other writes name their folder
        return 503, no_room(error.filename or gettempdir(), error.strerror)
    return 500, "The server failed. See its log."


def error_body(status: int, message: str) -> dict[str, Any]:
    return {
        "error": {
            "message": message.encode(errors="replace").decode(),  # it may repeat the caller's text
            "type": "invalid_request_error" if status < 500 else "server_error",
            "param": None,
            "code": _CODES.get(status),
        }
    }
