"""Who may call, and how much they may send. It runs before any of the body is read."""

import ipaddress
import secrets
import socket
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from holdgaze.core.settings import Settings
from holdgaze.readers.limits import MIB
from holdgaze.server.failures import refusal

SHELL = "/shell"  # its routes take any settings, so the API key is not enough for them
REQUEST_MIB = 32  # of any body but an upload's
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def cookie_name(request: HTTPConnection) -> str:
    """A browser can't put a key on an <img> or a <video>, so the page trades it for a cookie.

    Cookies ignore ports, and two servers on one machine must not overwrite each other's.
    """
    return "holdgaze" + "".join(filter(str.isdecimal, request.headers.get("host", "")[-5:]))


def is_loopback(host: str) -> bool:
    return host == "localhost" or bool((address := _address(host)) and address.is_loopback)


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


class Guard:
    def __init__(
        self, app: ASGIApp, settings: Settings, host: str, session: str, token: str | None
    ) -> None:
        self._app, self._session, self._token = app, session, token
        self._key = settings.api_key.get_secret_value() if settings.api_key else None
        self._upload_mib = settings.upload_mib
        self._is_public = not is_loopback(host)
        own = [host, socket.gethostname()] if self._is_public else []
        self._names = {name.lower() for name in [*own, *settings.allowed_hosts]}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        mib = self._upload_mib if scope["method"] == "PUT" else REQUEST_MIB
        too_large, received = f"The request is over the limit of {mib} MiB.", 0

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > mib * MIB:
                raise HTTPException(413, too_large)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        respond: ASGIApp = self._refusal(request) or self._app
        if respond is self._app and int(request.headers.get("content-length", 0)) > mib * MIB:
            respond = refusal(413, too_large)
        return await respond(scope, limited, with_headers)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if _bears(request, self._token):
            return None
        if request.scope["path"].startswith(f"{SHELL}/"):
            return refusal(403, "This route is for the commands of the server's own user.")
        # A page that rebinds a name has no key, and a container's client calls us by any name.
        if not (_bears(request, self._key) or self._is_ours(host)):
            return refusal(403, "This Host is not ours. Add its name to the allowed_hosts setting.")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return refusal(403, "Pages from another origin can't call this server.")
        if self._key and not self._is_admitted(request):
            message = "The API key is missing or wrong. Send it as: Authorization: Bearer KEY"
            return refusal(401, message, {"WWW-Authenticate": "Bearer"})
        return None

    def _is_ours(self, host: str) -> bool:
        """Against DNS rebinding, which needs a name. So a public server takes any address."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        is_known = is_loopback(name) or name in self._names
        return is_known or (self._is_public and _address(name) is not None)

    def _is_admitted(self, request: HTTPConnection) -> bool:
        path, is_get = request.scope["path"], request.scope["method"] in ("GET", "HEAD")
        if is_get and (path in ("/", "/health") or path.startswith("/page/")):
            return True
        cookie = request.cookies.get(cookie_name(request), "")
        return _bears(request, self._key) or (is_get and _equal(cookie, self._session))


def _bears(request: HTTPConnection, secret: str | None) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return bool(secret and scheme.lower() == "bearer" and _equal(given.strip(), secret))


def _equal(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())
