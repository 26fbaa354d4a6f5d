"""From an LLM's name to its GGUF file: the publisher's, or else one quantised here, once."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from holdgaze.core.errors import InputError
from holdgaze.models.downloads import Source, assets_of, download, preparing
from holdgaze.models.hub import assets, fetch, stamp

_QUANTISED = "Q4_0.gguf"
_SHARD = re.compile(r"(.*)-\d{5}-of-(\d{5})(\.gguf)", re.IGNORECASE)


def is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf")


def shards_of(name: str) -> list[str]:
    """List a split file's parts, from any one of them. llama.cpp takes the first."""
    if not (split := _SHARD.fullmatch(name)):
        return [name]
    stem, count, suffix = split.groups()
    return [f"{stem}-{number:05}-of-{count}{suffix}" for number in range(1, int(count) + 1)]


def gguf_gb(file: Path) -> float:
    return sum(Path(shard).stat().st_size for shard in shards_of(str(file))) / 1e9


def gguf_on_disk(name: str) -> Path | None:
    """Give what `gguf_file` does, if that needs no download."""
    from huggingface_hub import try_to_load_from_cache

    repository, own = _on_the_hub(name)
    files = [Path(name).expanduser(), assets_of(name) / Path(own).name]
    if not is_gguf(name):
        files.append(assets_of(name) / _QUANTISED)
    with suppress(ValueError):  # which a bad name raises
        if isinstance(cached := try_to_load_from_cache(repository, own), str):
            files.append(Path(cached))
    for file in files:
        if all(Path(shard).is_file() for shard in shards_of(str(file))):
            return Path(shards_of(str(file))[0])
    if files[0].is_file():
        raise InputError(f"{name} is one part of a model. Put its other parts beside it.")
    return None


def gguf_file(name: str) -> Path:
    """Get a GGUF file, one on the hub as `owner/repository/file.gguf`, or that of a named model."""
    from huggingface_hub.errors import HfHubHTTPError

    if file := gguf_on_disk(name):
        return file
    repository, own = _on_the_hub(name)
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repository):
        raise InputError(f"The model {name} is not a file, nor the name of one on Hugging Face.")
    with preparing(name, folder := assets_of(name)):
        if file := gguf_on_disk(name):  # by the process that had the lock
            return file
        if is_gguf(name) or not (scratch := folder / "weights").exists():
            try:
                return [download(repository, shard, folder) for shard in shards_of(own)][0]  # noqa: RUF015
            except HfHubHTTPError as error:  # a mirror may lack the publisher's file
                if is_gguf(name) or error.response.status_code not in (401, 403, 404):
                    raise
        from holdgaze.models.convert import convert

        source = Source(name, scratch)
        for shard in source.shards():
            source.file(shard)
        convert(source.folder, folder / _QUANTISED)
        shutil.rmtree(scratch, ignore_errors=True)
        return folder / _QUANTISED


def adapter_files(adapter: Path, base: str, *, is_published: bool) -> tuple[Path, Path]:
    """Get the base's GGUF file and the adapter's.

    A base is kept in 8 bits, unless it `is_published` and so on disk in 4 already.
    """
    from holdgaze.models.convert import Q8_0, convert, convert_adapter

    weights = Path(fetch(base))
    with preparing(base, folder := assets() / "adapters" / stamp(weights)):
        model, lora = folder / "Q8_0.gguf", folder / f"{stamp(adapter)}.gguf"
        if not (is_published or model.exists()):
            convert(weights, model, Q8_0)
        if not lora.exists():
            convert_adapter(adapter, weights, lora)
    return gguf_file(base) if is_published else model, lora


def _on_the_hub(name: str) -> tuple[str, str]:
    """Give a repository and a file. For a model's name, they are its publisher's in 4 bits."""
    owner, model, file = (*name.split("/", 2), "", "")[:3]
    if is_gguf(name):
        return f"{owner}/{model}", file or name
    return f"{name}-GGUF", f"{model}-Q4_K_M.gguf"
