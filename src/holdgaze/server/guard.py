"""Who may call, and how much they may send. It runs before any of the body is read."""

import asyncio
import logging
import secrets
import socket

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from holdgaze.core.errors import HoldgazeError
from holdgaze.core.hosts import as_address, host_of, is_loopback
from holdgaze.core.settings import Settings
from holdgaze.readers.limits import MIB
from holdgaze.server.credentials import Credentials
from holdgaze.server.failures import refusal
from holdgaze.server.revoking import while_unchanged
from holdgaze.server.users import OWNER, User

SHELL = "/shell"  # its routes take any settings, so the key is not enough for them
REQUEST_MIB = 32  # of any body but an upload's
STALL_SECONDS = 30  # for which a body may send nothing
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# By the realm, the page knows which of the two to ask for.
_NOT_ADMITTED = {
    "key": "The API key is missing, wrong or replaced. Send it as: Authorization: Bearer KEY",
    "token": "The token is missing or wrong. Run `holdgaze token` where the server was started, "
    "with its --index, and send that as: Authorization: Bearer TOKEN",
}


def cookie_name(request: HTTPConnection) -> str:
    """Cookies ignore ports, and two servers on one machine must not overwrite each other's."""
    return "holdgaze" + "".join(filter(str.isdecimal, request.headers.get("host", "")[-5:]))


def session_of(request: HTTPConnection) -> str:
    return request.cookies.get(cookie_name(request), "")


def key_of(request: HTTPConnection) -> str:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return given.strip() if scheme.lower() == "bearer" else ""


class Guard:
    def __init__(
        self,
        app: ASGIApp,
        settings: Settings,
        host: str,
        credentials: Credentials,
        shell_token: str | None,
    ) -> None:
        self._app, self._credentials, self._shell_token = app, credentials, shell_token
        self._has_api_key = bool(settings.api_key)
        self._proxy, self._user_header = settings.proxy_address, settings.proxy_user_header
        self._upload_mib = settings.upload_mib
        self._is_public = not is_loopback(host)
        own = [host, socket.gethostname()] if self._is_public else []
        self._names = {name.lower() for name in [*own, *settings.allowed_hosts]}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        mib = self._upload_mib if scope["method"] == "PUT" else REQUEST_MIB
        # Signing out can't empty a browser's cache, so the user's files stay out of it.
        caching = "no-cache" if _is_open_to_all(request) else "no-store"

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in (_HEADERS | {"Cache-Control": caching}).items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            admitted = self._admitted(request)
        except HoldgazeError as error:  # the users or the token can't be read
            logging.getLogger("uvicorn.error").error("%s", error)
            admitted = refusal(503, "The server can't tell who may call. See its log.")
        if isinstance(admitted, Response):
            return await admitted(scope, receive, with_headers)
        if int(request.headers.get("content-length", 0)) > mib * MIB:
            return await refusal(413, _too_large(mib))(scope, receive, with_headers)
        if admitted:
            scope["user"] = admitted
        # An admin who changes their own key must still be given the new one.
        watched = None if scope["path"].startswith("/api/users/") else admitted
        sending = while_unchanged(watched, self._credentials.users, with_headers)
        return await self._app(scope, _limited(receive, mib), sending)

    def _admitted(self, request: HTTPConnection) -> User | Response | None:
        """Give the caller, or a refusal. On a route that is open to all there is no caller."""
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        credentials, key = self._credentials, key_of(request)
        if self._shell_token and secrets.compare_digest(key.encode(), self._shell_token.encode()):
            return OWNER
        if request.scope["path"].startswith(f"{SHELL}/"):
            return refusal(403, "This route is for the commands of the server's own user.")
        user = credentials.user_of_key(key)
        # A page that rebinds a name has no key, and a container's client calls us by any name.
        if not (user or self._is_ours(host)):
            return refusal(403, "This Host is not ours. Add its name to the allowed_hosts setting.")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return refusal(403, "Pages from another origin can't call this server.")
        if _is_open_to_all(request):
            return None
        if not user and (name := self._named_by_the_proxy(request)):
            unknown = f"{name:.64} is no user of this server. Ask its admin to add you."
            return credentials.users.named(name) or refusal(403, unknown)
        if not user and _only_reads(request):
            user = credentials.user_of_session(session_of(request))
        realm = "key" if self._has_api_key or credentials.users.exist else "token"
        challenge = {"WWW-Authenticate": f'Bearer realm="{realm}"'}
        return user or refusal(401, _NOT_ADMITTED[realm], challenge)

    def _named_by_the_proxy(self, request: HTTPConnection) -> str:
        """Trust the socket's own peer, which no X-Forwarded-For has replaced yet."""
        peer = request.client and as_address(request.client.host)
        names = request.headers.getlist(self._user_header)
        if not (self._proxy and peer and peer in self._proxy and len(names) == 1):
            return ""
        return names[0].encode("latin-1").decode(errors="replace")

    def _is_ours(self, host: str) -> bool:
        """Against DNS rebinding, which needs a name. So a public server takes any address."""
        name = host_of(f"//{host}")
        is_known = is_loopback(name) or name in self._names
        return is_known or (self._is_public and as_address(name) is not None)


def _only_reads(request: HTTPConnection) -> bool:
    return request.scope["method"] in ("GET", "HEAD")


def _is_open_to_all(request: HTTPConnection) -> bool:
    path = request.scope["path"]
    if _only_reads(request):
        return path in ("/", "/health") or path.startswith("/page/")
    return (request.scope["method"], path) == ("DELETE", "/session")


def _limited(receive: Receive, mib: int) -> Receive:
    """Refuse a body that grows too large, or stalls and so would hold its place for ever."""
    received, is_whole = 0, False

    async def limited() -> Message:
        nonlocal received, is_whole
        try:
            # After the body, a route may still wait to hear that its caller has left.
            async with asyncio.timeout(None if is_whole else STALL_SECONDS):
                message = await receive()
        except TimeoutError as error:
            stalled = f"Nothing more of the request came for {STALL_SECONDS} s. Send it again."
            raise HTTPException(408, stalled, {"Connection": "close"}) from error
        is_whole = not message.get("more_body")
        if (received := received + len(message.get("body", b""))) > mib * MIB:
            raise HTTPException(413, _too_large(mib))
        return message

    return limited


def _too_large(mib: int) -> str:
    return f"The request is over the limit of {mib} MiB."
