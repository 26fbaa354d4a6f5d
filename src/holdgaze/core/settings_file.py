"""The current folder's holdgaze.toml. It may be a stranger's, so some lines need allowing."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

from holdgaze.core.errors import HoldgazeError, InputError
from holdgaze.core.hosts import is_local_url
from holdgaze.core.state import state_file, write_private

# The settings that may need allowing, and what a stranger could do with each.
RISKS = {
    "base_url": "sends your questions, passages and remote key to that server",
    "remote_key": "sends your questions and passages to that key's account",
    "cluster": "sends your files' text to that cluster",
    "index": "stores your passages there",
    "api_key": "opens your server to whoever knows that key",
    "proxy_address": "lets whoever calls from there sign in as any user",
    "addable_folders": "lets the server's callers read those folders",
    "uploads": "lets the server's callers read and delete the files there",
    "conversations": "stores your conversations there",
}
_FILE = Path("holdgaze.toml")
_URL_OR_NETWORK_SHARE = re.compile(r"\w{2,}:[/\\]|[/\\]{2}")


def path() -> Path:
    return _FILE.absolute()


def read() -> dict[str, Any]:
    """Return the file's settings, unchecked. There are none if there is no file."""
    try:
        # utf-8-sig: Notepad starts a file with a byte-order mark, which TOML doesn't allow.
        written = tomllib.loads(_FILE.read_text("utf-8-sig")) if _FILE.is_file() else {}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"holdgaze.toml is not valid TOML: {error}. Correct it.") from error
    return {name.lower(): value for name, value in written.items()}


def require_allowed(written: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """Refuse a risky line that is not allowed, and return what replaces the user's `own` values."""
    lines = {name: written[name] for name in RISKS if name in written and name not in own}
    allowed = _allowed() if lines else {}
    unallowed = [name for name, value in lines.items() if allowed.get(name) != _digest(value)]
    for name in unallowed:
        if _is_risky(name, {**written, **own}):
            raise InputError(
                f"{path()} sets {described(name, lines[name])}. "
                "If you want that, run in its folder: holdgaze allow"
            )
    if "base_url" in unallowed:  # it is on this machine, but the port may be another account's
        return {"remote_key": written.get("remote_key")}
    return {}


def allow(written: Mapping[str, Any]) -> dict[str, Any]:
    """Allow this file's present values and no others, and return those that may need it."""
    lines = {name: written[name] for name in RISKS if name in written}
    digests = {name: _digest(value) for name, value in lines.items()}
    try:
        write_private(_record(), json.dumps(digests))
    except OSError as error:
        raise HoldgazeError(
            f"{_record().parent} can't be written ({error.strerror}). "
            "Set XDG_STATE_HOME to a folder that can, or give the settings as HOLDGAZE_ variables."
        ) from error
    return lines


def described(name: str, value: Any) -> str:
    shown = name if name.endswith("_key") else f"{name} = {value!r}"
    return f"{shown}, which {RISKS[name]}"


def _is_risky(name: str, settings: Mapping[str, Any]) -> bool:
    value = settings[name]
    match name:
        case "base_url" | "remote_key":
            return bool(url := settings.get("base_url")) and not is_local_url(str(url))
        case "index":
            return _is_elsewhere(str(value)) or _is_another_accounts(str(value))
        case "addable_folders" | "uploads" | "conversations":
            # A service's file is in its user's home, and names the folders that it serves.
            is_at_home = path().parent.resolve() == Path.home().resolve()
            places = value if isinstance(value, list) else [value]
            return not (is_at_home or all(_is_in_this_folder(str(place)) for place in places))
    return bool(value)


def _is_elsewhere(place: str) -> bool:
    # As a path, which is how the settings hold it: ./s3://bucket is then a URL too.
    return bool(_URL_OR_NETWORK_SHARE.match(str(Path(place))))


def _is_another_accounts(place: str) -> bool:
    folder = Path(place).expanduser()
    if not (hasattr(os, "getuid") and folder.exists()) or _is_in_this_folder(place):
        return False
    return folder.stat().st_uid != os.getuid()


def _is_in_this_folder(place: str) -> bool:
    if _is_elsewhere(place) or place.startswith("~"):
        return False
    return Path(place).resolve().is_relative_to(path().parent.resolve())


def _allowed() -> dict[str, str]:
    try:
        return dict(json.loads(_record().read_bytes()))
    except (OSError, ValueError):
        return {}


def _record() -> Path:
    # By its folder: a link to a file that is allowed elsewhere is not that file.
    return state_file("allowed", path().parent)


def _digest(value: Any) -> str:
    return sha256(ascii(value).encode()).hexdigest()
