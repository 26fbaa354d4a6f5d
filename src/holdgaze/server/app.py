"""The HTTP server, put together."""

import mimetypes
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import psutil
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from holdgaze.core.errors import InputError
from holdgaze.core.hosts import is_loopback
from holdgaze.core.settings import Settings
from holdgaze.models.pool import POOL
from holdgaze.server import files, openai_api, page_routes, questions, review, shell_routes
from holdgaze.server.conversations import routes as conversations
from holdgaze.server.credentials import Credentials
from holdgaze.server.failures import handle_failures
from holdgaze.server.following import following
from holdgaze.server.guard import Guard, cookie_name, session_of
from holdgaze.server.service import Service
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
            ws="none",
            timeout_graceful_shutdown=_CONNECTIONS_GRACE,
        )
    )


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with following(app.state.service):
        yield
        app.state.service.answering.stop_all()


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
    app.state.service, credentials = Service(settings), Credentials(settings)
    app.add_middleware(Guard, settings, host, credentials, shell_token)
    handle_failures(app)
    for router in (
        questions.router,
        review.router,
        files.router,
        openai_api.router,
        page_routes.router,
        conversations.router,
        shell_routes.router,
    ):
        app.include_router(router)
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
    async def memory() -> Memory:
        """Which models are loaded. It never waits for one."""
        process_gb = 0.0
        for process in (server := psutil.Process(), *server.children()):  # OpenVINO's is one
            with suppress(psutil.Error):
                process_gb += process.memory_info().rss / 1e9
        return Memory(models=POOL.loaded(), budget_gb=POOL.budget_gb(), process_gb=process_gb)

    @app.post("/session", include_in_schema=False)
    async def open_session(request: Request) -> Response:
        (response := Response(status_code=204)).set_cookie(
            cookie_name(request),
            credentials.open_session(session_of(request)),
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
