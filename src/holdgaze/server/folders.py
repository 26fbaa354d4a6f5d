"""Which of the server's own folders a caller may add. To add one is to be able to read it."""

from pathlib import Path

from starlette.requests import HTTPConnection

from holdgaze.core.errors import InputError
from holdgaze.core.settings import Settings
from holdgaze.indexing.walk import absolute

_THROUGH_A_PROXY = ("forwarded", "x-forwarded-for", "x-real-ip")


def addable(written: str, request: HTTPConnection, settings: Settings) -> Path:
    """`written` may be in the quotes that a file manager puts round a path."""
    allowed = [*map(absolute, settings.addable_folders or ())]
    is_shared = settings.api_key or settings.allowed_hosts or settings.proxy_address
    if settings.addable_folders is None and not (
        is_shared or any(map(request.headers.get, _THROUGH_A_PROXY))
    ):
        allowed = [Path.home().resolve(), Path.cwd().resolve()]
    if not allowed:
        raise InputError(
            "This server lets no folder of its own be added. Upload the files, or list the places "
            "that may be added in its addable_folders setting."
        )
    folder = absolute(written.strip().strip("\"'")).resolve()
    inside = (folder.relative_to(each) for each in allowed if folder.is_relative_to(each))
    if all(any(part.startswith(".") for part in rest.parts) for rest in inside):
        places = " or ".join(map(str, dict.fromkeys(allowed)))
        raise InputError(
            f"Only a folder in {places} that is not hidden can be added. "
            "For others, change the addable_folders setting."
        )
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder} on the server. Check the path.")
    return folder
