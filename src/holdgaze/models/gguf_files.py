"""From an LLM's name to its GGUF file: the publisher's, or else one quantised here, once."""

from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from holdgaze.core.errors import HoldgazeError, InputError, first_line
from holdgaze.models.hub import fetch, silence_telemetry


def is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf")


def gguf_file(name: str) -> Path:
    """`name` is a GGUF file, one on the hub as `owner/repository/file.gguf`, or a model's name."""
    silence_telemetry()
    from huggingface_hub import cached_assets_path

    if is_gguf(name):
        file = Path(name).expanduser()
        return file if file.is_file() else _downloaded(name)
    owner, model = name.split("/")
    quantised = cached_assets_path("holdgaze", owner, model) / "Q4_0.gguf"
    with FileLock(quantised.with_suffix(".lock")):
        if not quantised.exists():
            with suppress(InputError):  # a mirror may lack the publisher's file
                return _downloaded(f"{name}-GGUF/{model}-Q4_K_M.gguf")
            _quantise(name, quantised)
    return quantised


def _downloaded(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        owner, repository, file = name.split("/", 2)
        with suppress(FileNotFoundError):
            return Path(hf_hub_download(f"{owner}/{repository}", file, local_files_only=True))
        return Path(hf_hub_download(f"{owner}/{repository}", file))
    except Exception as error:  # the hub's errors share no base class
        raise InputError(
            f"The model {name} is not a file and can't be downloaded from Hugging Face "
            f"({first_line(error)}). Check its name and your connection."
        ) from error


def _quantise(name: str, out: Path) -> None:
    from holdgaze.models.quantise import convert

    try:
        convert(Path(fetch(name)), out)
    except OSError as error:
        raise HoldgazeError(
            f"{out} can't be written ({first_line(error)}). Free some space, or set HF_HOME."
        ) from error
