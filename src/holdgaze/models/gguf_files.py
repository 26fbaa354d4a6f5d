"""From an LLM's name to its GGUF file: the publisher's, or else one quantised here, once."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from holdgaze.core.errors import InputError, first_line
from holdgaze.core.telemetry import silence_telemetry
from holdgaze.models.hub import assets, fetch, stamp

_QUANTISED = "Q4_0.gguf"
_SHARDS = "model.safetensors.index.json"
_BESIDE_WEIGHTS = ("config.json", "tokenizer.json", "tokenizer_config.json", _SHARDS)


def is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf")


def gguf_on_disk(name: str) -> Path | None:
    """What `gguf_file` gives, if that needs no download."""
    from huggingface_hub import try_to_load_from_cache

    if (file := Path(name).expanduser()).is_file():
        return file
    owner, model, *rest = (*name.split("/", 2), "")
    repository, own = (f"{owner}/{model}", rest[0]) if is_gguf(name) and rest else _published(name)
    folder = assets() / owner / model
    files = [folder / Path(own).name, *[folder / _QUANTISED] * (not is_gguf(name))]
    with suppress(ValueError):  # which a bad name raises
        if isinstance(cached := try_to_load_from_cache(repository, own), str):
            files.append(Path(cached))
    return next((each for each in files if each.is_file()), None)


def _published(name: str) -> tuple[str, str]:
    """The repository and the file in which its publisher has it in 4 bits."""
    return f"{name}-GGUF", f"{name.partition('/')[2]}-Q4_K_M.gguf"


def gguf_file(name: str) -> Path:
    """`name` is a GGUF file, one on the hub as `owner/repository/file.gguf`, or a model's name."""
    silence_telemetry()
    if file := gguf_on_disk(name):
        return file
    from huggingface_hub import cached_assets_path

    try:
        owner, model, *rest = name.split("/", 2)
        folder = cached_assets_path("holdgaze", owner, model)
        with FileLock(folder / "lock"):
            if is_gguf(name):
                return download(f"{owner}/{model}", rest[0], folder)
            return _prepared(name, folder)
    except Exception as error:  # the hub's errors share no base class
        raise InputError(
            f"The model {name} is not a file and can't be downloaded and prepared "
            f"({first_line(error)}). Check its name, your connection and your free disk space."
        ) from error


def adapter_files(adapter: Path, base: str, *, is_published: bool) -> tuple[Path, Path]:
    """The base's GGUF file and the adapter's.

    A base is kept in 8 bits, unless it `is_published` and so on disk in 4 already.
    """
    from huggingface_hub import cached_assets_path

    from holdgaze.models.convert import Q8_0, convert, convert_adapter

    weights = Path(fetch(base))
    folder = cached_assets_path("holdgaze", "adapters", stamp(weights))
    model, lora = folder / "Q8_0.gguf", folder / f"{stamp(adapter)}.gguf"
    with FileLock(folder / "lock"):
        if not (is_published or model.exists()):
            convert(weights, model, Q8_0)
        if not lora.exists():
            convert_adapter(adapter, weights, lora)
    return gguf_file(base) if is_published else model, lora


def download(repository: str, name: str, folder: Path) -> Path:
    """It goes on where an earlier process stopped, which the hub's own client doesn't."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
    from huggingface_hub.file_download import http_get
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    if (file := folder / Path(name).name).exists():
        return file
    if isinstance(cached := try_to_load_from_cache(repository, name), str):
        return Path(cached)
    about = get_hf_file_metadata(url := hf_hub_url(repository, name))
    part = folder / f"{file.name}.{about.size}.part"
    with part.open("ab") as out:
        sizes = {"resume_size": out.tell(), "expected_size": about.size or 0}
        http_get(url, out, headers=build_hf_headers(), displayed_filename=name, **sizes)  # type: ignore[arg-type]
    return part.replace(file)


def _prepared(name: str, folder: Path) -> Path:
    from huggingface_hub.errors import HfHubHTTPError

    from holdgaze.models.convert import convert

    if (quantised := folder / _QUANTISED).exists():
        return quantised
    if not (weights := folder / "weights").exists():
        try:
            return download(*_published(name), folder)
        except HfHubHTTPError as error:  # a mirror may lack the publisher's file
            if error.response.status_code not in (401, 403, 404):
                raise
            weights.mkdir()
    files = {each: download(name, each, weights) for each in _BESIDE_WEIGHTS}
    shards = json.loads(files[_SHARDS].read_text("utf-8"))["weight_map"].values()
    files |= {each: download(name, each, weights) for each in sorted(set(shards))}
    for each, file in files.items():
        if file.parent != weights:  # it was in the hub's cache
            (weights / each).symlink_to(file)
    convert(weights, quantised)
    shutil.rmtree(weights)
    return quantised
