"""`serve` and `mcp`."""

import secrets
from typing import Annotated

from typer import Option

from holdgaze.cli import options
from holdgaze.cli.ask import index_first
from holdgaze.cli.terminal import warn


def serve(
    host: Annotated[
        str, Option("--host", metavar="ADDRESS", help="Any but loopback needs an API key.")
    ] = "127.0.0.1",
    port: Annotated[
        int, Option("--port", metavar="N", min=0, max=65535, help="0 takes any that is free.")
    ] = 8000,
    api_key: Annotated[
        str | None,
        Option(
            "--api-key",
            metavar="KEY",
            help="Callers send it in place of your token. Safer: HOLDGAZE_API_KEY.",
        ),
    ] = None,
    sources: options.SourcesOption = None,
    model: options.ModelOption = None,
    adapter: options.AdapterOption = None,
    base_url: options.BaseUrlOption = None,
    index: options.IndexOption = None,
) -> None:
    """Serve the web page, REST, OpenAI's API and MCP."""
    from holdgaze.api.assistant import check_request
    from holdgaze.core.settings import Settings
    from holdgaze.server.address import announced
    from holdgaze.server.app import http_server, listen
    from holdgaze.server.audit import log_to_standard_error
    from holdgaze.server.credentials import kept_token

    settings = Settings(
        index=index, model=model, adapter=adapter, base_url=base_url, api_key=api_key or None
    )
    with listen(host, port, settings) as listening:
        # In a fragment, which a browser sends to no server and so to no log.
        sign_in = "" if settings.api_key else f"/#token={kept_token(settings.index)}"
        warn("Loading the models…")
        check_request("?", (), sources or (), settings)
        index_first(sources, "?", (), settings)
        server = http_server(settings, host, shell_token := secrets.token_urlsafe())
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1", "": "127.0.0.1"}.get(host, host)
        url = f"http://{f'[{shown}]' if ':' in shown else shown}:{listening.getsockname()[1]}"
        with announced(settings, url, shell_token):
            key = "the API key" if settings.api_key else "that token as their key"
            warn(f"Open {url}{sign_in} in a browser.")
            warn(f"OpenAI clients take {url}/v1, with {key}. Ctrl-C stops the server.")
            log_to_standard_error()
            server.run([listening])


def mcp(
    model: options.ModelOption = None,
    adapter: options.AdapterOption = None,
    base_url: options.BaseUrlOption = None,
    index: options.IndexOption = None,
) -> None:
    """Serve the tools to an MCP client, on standard input and output."""
    from holdgaze.core.settings import Settings
    from holdgaze.server.mcp_tools import mcp_server

    mcp_server(Settings(index=index, model=model, adapter=adapter, base_url=base_url)).run()
