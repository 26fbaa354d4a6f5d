"""Cutting off a reply whose user is removed, or gets another scope or key, while it is made."""

import json

from starlette.datastructures import Headers
from starlette.types import Message, Send

from holdgaze.server.failures import error_body, refusal
from holdgaze.server.users import OWNER, User, Users

CHANGED = "Your rights have changed meanwhile. Try again."


def while_unchanged(user: User | None, users: Users, send: Send) -> Send:
    if not user or user is OWNER:
        return send
    headers, is_cut = Headers(), False

    def is_unchanged() -> bool:
        return any(each == user and each.key_digest == user.key_digest for each in users.all())

    async def checked(message: Message) -> None:
        nonlocal headers, is_cut
        if is_cut:
            return
        # A download is checked as it starts, and a stream at every event.
        if "content-length" in headers or is_unchanged():
            headers = Headers(raw=message["headers"]) if "headers" in message else headers
            await send(message)
            return
        is_cut, last = True, json.dumps(error_body(403, CHANGED)) + "\n"
        if message["type"] == "http.response.start":
            refused = refusal(403, CHANGED)
            await send({**message, "status": 403, "headers": refused.raw_headers})
            last = bytes(refused.body).decode()
        elif "event-stream" in headers.get("content-type", ""):
            last = f"data: {last}\n"
        await send({"type": "http.response.body", "body": last.encode()})

    return checked
