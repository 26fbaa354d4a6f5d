"""The HTTP server, put together."""

import mimetypes
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil
import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from mcp.server.mcpserver import Context
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from holdgaze.core.errors import InputError
from holdgaze.core.hosts import is_loopback
from holdgaze.core.settings import Settings
from holdgaze.models.pool import POOL
from holdgaze.server import (
    files,
    openai_api,
    page_routes,
    questions,
    review,
    shell_routes,
    user_routes,
)
from holdgaze.server.conversations import routes as conversations
from holdgaze.server.credentials import Credentials
from holdgaze.server.failures import handle_failures
from holdgaze.server.following import following
from holdgaze.server.guard import Guard, cookie_name, key_of, session_of
from holdgaze.server.mcp_tools import over_http, tools_for
from holdgaze.server.service import ServedAdmin, Service, Shared, service_for
from holdgaze.server.shapes import Failure, Memory

_PAGE = Path(__file__).with_name("page")
_CONNECTIONS_GRACE = 2  # seconds after Ctrl-C
_COOKIE_SECONDS = 365 * 24 * 3600  # if a browser forgot it, Sign out could not end its session


def listen(host: str, port: int, settings: Settings) -> socket.socket:
    """Before any model loads, so that a refusal or a port in use shows at once."""
    if not (is_loopback(host) or settings.api_key):
        raise InputError(
            f"Other machines could reach {host or 'every address'}, so it needs a key. "
            "Set HOLDGAZE_API_KEY, or give --api-key."
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise InputError(
            f"Port {port} of {host} can't be used ({cause}). Choose another --port or --host."
        ) from error


def http_server(settings: Settings, host: str, shell_token: str | None = None) -> uvicorn.Server:
    """Run it with the socket from `listen`. `shell_token` admits its own user's commands."""
    return uvicorn.Server(
        uvicorn.Config(
            _app(settings, host, shell_token),
            log_level="warning",
            server_header=False,
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=_CONNECTIONS_GRACE,
        )
    )


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with following(app.state.shared), app.state.mcp.session_manager.run():
        yield
        Service(app.state.shared).answering.stop_all()


async def _service_of_call(context: Context[Any, Request]) -> Service:
    assert context.request_context.request
    return await service_for(context.request_context.request)


def _app(settings: Settings, host: str, shell_token: str | None = None) -> FastAPI:
    app = FastAPI(
        title="holdgaze",
        lifespan=_lifespan,
        version=version("holdgaze"),
        docs_url=None,  # these two load scripts from other sites
        redoc_url=None,
        responses={"4XX": {"model": Failure}, "5XX": {"model": Failure}},
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.shared, credentials = Shared(settings), Credentials(settings)
    # Inside the guard, which must see who really connected.
    proxies = [os.environ.get("FORWARDED_ALLOW_IPS", "127.0.0.1"), settings.proxy_address]
    app.add_middleware(ProxyHeadersMiddleware, ",".join(map(str, filter(None, proxies))))
    app.add_middleware(Guard, settings, host, credentials, shell_token)
    handle_failures(app)
    for router in (
        questions.router,
        review.router,
        files.router,
        openai_api.router,
        page_routes.router,
        conversations.router,
        user_routes.router,
        shell_routes.router,
    ):
        app.include_router(router)
    app.state.mcp = tools_for(_service_of_call)
    app.router.routes += over_http(app.state.mcp)
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say text/plain
    app.mount("/page", StaticFiles(directory=_PAGE))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_PAGE / "index.html")

    @app.head("/health", include_in_schema=False)
    @app.get("/health")
    async def health() -> dict[str, str]:
        """It needs no key, and never waits for a model."""
        return {"status": "ok"}

    @app.get("/api/memory", tags=["server"])
    async def memory(_: ServedAdmin) -> Memory:
        """Which models are loaded. It never waits for one."""
        process_gb = 0.0
        for process in (server := psutil.Process(), *server.children()):  # OpenVINO's is one
            with suppress(psutil.Error):
                process_gb += process.memory_info().rss / 1e9
        return Memory(models=POOL.loaded(), budget_gb=POOL.budget_gb(), process_gb=process_gb)

    @app.post("/session", include_in_schema=False)
    async def open_session(request: Request) -> Response:
        if not credentials.user_of_key(key := key_of(request)):  # the proxy has signed them in
            raise HTTPException(401, "That is no key of this server's.")
        (response := Response(status_code=204)).set_cookie(
            cookie_name(request),
            credentials.open_session(session_of(request), key),
            max_age=_COOKIE_SECONDS,
            httponly=True,
            samesite="strict",
            secure=request.url.scheme == "https",
        )
        return response

    @app.delete("/session", include_in_schema=False)
    async def close_session(request: Request) -> Response:
        credentials.close_session(session_of(request))
        (response := Response(status_code=204)).delete_cookie(cookie_name(request))
        return response

    return app
