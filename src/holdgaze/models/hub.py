"""From a model's name to its folder on disk."""

import gc
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging import getLogger
from pathlib import Path
from threading import RLock

from holdgaze.core.errors import InputError, first_line
from holdgaze.core.settings import OFF
from holdgaze.core.telemetry import silence_telemetry

# Safetensors only: pickled weights can run code, and many repositories hold both.
_WANTED = ["*.json", "*.txt", "*.model", "*.jinja", "model*.safetensors", "*/model.safetensors"]
_UNWANTED = ["onnx/*", "openvino/*"]
# A smaller model's time goes on Python, so rounding it would gain nothing.
_LARGE_BYTES = 32 * 2**20
_one_load = RLock()  # transformers changes torch's global state while it loads


def fetch(name: str) -> str:
    """The folder of the model called `name`. The network is used only if it isn't on disk yet."""
    try:
        return on_disk(name) or _snapshot(name, offline=False)
    except Exception as error:  # the hub's errors share no base class
        raise InputError(
            f"The model {name} is not a folder and can't be downloaded from Hugging Face "
            f"({first_line(error)}). Check its name and your connection."
        ) from error


def on_disk(name: str) -> str | None:
    if (folder := Path(name).expanduser()).is_dir():
        return str(folder)
    with suppress(FileNotFoundError, ValueError):
        # Another program, or a download that broke off, may have left the config alone.
        if any(Path(cached := _snapshot(name, offline=True)).rglob("*.safetensors")):
            return cached
    return None


def _snapshot(name: str, *, offline: bool) -> str:
    silence_telemetry()
    from huggingface_hub import snapshot_download

    return snapshot_download(
        name, allow_patterns=_WANTED, ignore_patterns=_UNWANTED, local_files_only=offline
    )


@contextmanager
def loading(name: str, role: str) -> Iterator[str]:
    """Yield the model's folder, for transformers to load it from."""
    folder = fetch(name)
    with _one_load, _not_collecting(), _quietly(), explained(name, role):
        yield folder


@contextmanager
def explained(name: str, role: str) -> Iterator[None]:
    """Turn a failure to load a model into one line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each family fails in its own way
        raise InputError(
            f"{name} can't be loaded as a{'n' * (role[0] in 'aeiou')} {role} "
            f"({first_line(error)}). Name another model, with safetensors weights."
        ) from error


@contextmanager
def _not_collecting() -> Iterator[None]:
    """Imports and vocabularies make millions of objects, which the collector would keep walking."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


@contextmanager
def _quietly() -> Iterator[None]:
    from transformers.utils import logging

    # Downloads keep their progress bars; loading takes a second and needs none.
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    level = (embedders := getLogger("sentence_transformers")).level
    embedders.setLevel("ERROR")
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)
        embedders.setLevel(level)


def assets() -> Path:
    """Where what is derived from models is kept: in Hugging Face's cache, beside them."""
    silence_telemetry()
    from huggingface_hub.constants import HF_ASSETS_CACHE

    return Path(HF_ASSETS_CACHE).expanduser() / "holdgaze"


def weights_gb(folder: str | Path) -> float:
    return sum(file.stat().st_size for file in Path(folder).glob("*.safetensors")) / 1e9


def is_large(folder: str | Path) -> bool:
    return weights_gb(folder) * 1e9 > _LARGE_BYTES


def stamp(folder: Path) -> str:
    """A name for what is derived from the weights in `folder`. It changes when they do."""
    files = sorted(each.resolve() for each in folder.glob("*.safetensors"))
    about = [(str(each), each.stat().st_size, each.stat().st_mtime_ns) for each in files]
    return hashlib.sha256(ascii([str(folder.resolve()), about]).encode()).hexdigest()[:16]


def lasting_name(model: str) -> str:
    """A folder is recorded by its full path, so that what names it works from any directory."""
    folder = Path(model).expanduser()
    return str(folder.resolve()) if model != OFF and folder.is_dir() else model
