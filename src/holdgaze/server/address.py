"""How `ask` and `search` find a server that this user is running on the same index.

It leaves its address, and a token that admits them, in a file that only its user can read.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import psutil

from holdgaze.core.settings import Settings, precision
from holdgaze.core.state import state_file, write_private
from holdgaze.models import hardware
from holdgaze.models.hub import lasting_name

# A command uses the server only if it agrees on these. It sends its own values of the others.
_MAY_BE_FOLDERS = {
    "embedder",
    "picture_embedder",
    "reranker",
    "verifier",
    "model",
    "adapter",
    "vision_model",
}
MODELS = _MAY_BE_FOLDERS | {"device", "base_url", "remote_key", "remote_timeout", "remote_window"}
SERVER_ONLY = {
    "index", "memory_gb", "api_key", "proxy_address", "uploads", "conversations", "addable_folders",
}  # fmt: skip
_CLOCK_DRIFT = 2  # seconds


@dataclass(frozen=True)
class Address:
    url: str
    token: str
    models: dict[str, str]  # as `models_of` gives them
    pid: int
    started: float  # with the pid, it tells a server that was killed from one that runs


def models_of(settings: Settings) -> dict[str, str]:
    """A digest of each setting that needs a process of its own. One of them is a key."""
    values = {name: getattr(settings, name) for name in MODELS}
    values["remote_key"] = settings.remote_key and settings.remote_key.get_secret_value()
    values |= {"version": version("holdgaze"), "precision": precision()}
    if (settings.device or "auto") == "auto":
        values["device"] = "auto" if hardware.may_have_a_gpu() else "cpu"
    values |= {name: lasting_name(str(values[name])) for name in _MAY_BE_FOLDERS if values[name]}
    return {name: sha256(ascii(value).encode()).hexdigest() for name, value in values.items()}


@contextmanager
def announced(settings: Settings, url: str, token: str) -> Iterator[None]:
    """With nowhere to write, the server is just not found."""
    own = Address(url, token, models_of(settings), os.getpid(), psutil.Process().create_time())
    file = _file(settings)
    with suppress(OSError):
        write_private(file, json.dumps(asdict(own)))
    try:
        yield
    finally:
        if find(settings) == own:  # or a later server has taken its place
            file.unlink(missing_ok=True)


def find(settings: Settings) -> Address | None:
    """A dead server's port may be anyone's by now, so nothing is sent to it."""
    with suppress(OSError, ValueError, TypeError, psutil.Error):
        address = Address(**json.loads(_file(settings).read_bytes()))
        process = psutil.Process(address.pid)
        is_the_same = abs(process.create_time() - address.started) < _CLOCK_DRIFT
        if is_the_same and process.status() != psutil.STATUS_ZOMBIE:
            return address
    return None


def _file(settings: Settings) -> Path:
    return state_file("servers", settings.index)
