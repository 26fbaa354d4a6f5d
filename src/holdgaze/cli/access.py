"""`token` and `allow`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from holdgaze.cli import options
from holdgaze.cli.terminal import show, warn
from holdgaze.core.errors import InputError


def token(
    new: Annotated[
        bool, Option("--new", help="Replace it. The old one stops working at once.")
    ] = False,
    index: options.IndexOption = None,
) -> None:
    """Print the token that callers of `serve` must send, if it has no API key."""
    from holdgaze.core.settings import Settings
    from holdgaze.server.credentials import kept_token, replace_token

    settings = Settings(index=index)
    if settings.api_key:
        raise InputError(
            "api_key is set, so the server takes no token. Send that key, or unset it."
        )
    if isinstance(settings.index, Path) and not settings.index.expanduser().is_dir():
        warn(f"Each index has its own token. There is no index yet at {settings.index.absolute()}.")
    print((replace_token if new else kept_token)(settings.index))


def allow(
    revoke: Annotated[bool, Option("--revoke", help="Take back what was allowed.")] = False,
) -> None:
    """Trust this folder's holdgaze.toml, as it is now, with where your data goes."""
    from holdgaze.core import settings_file

    file = settings_file.path()
    if revoke:
        settings_file.allow({})
        show(f"Nothing in {file} is allowed now.")
        return
    if not file.is_file():
        raise InputError(f"There is no {file}. Run this in the folder that has the file.")
    allowed = settings_file.allow(settings_file.read())
    show(f"Allowed in {file}:" if allowed else f"Nothing in {file} needs allowing.")
    for name, value in allowed.items():
        show(f"    {settings_file.described(name, value)}")
