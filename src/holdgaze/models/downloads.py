"""Large downloads, which go on where an earlier process stopped. The hub's own client doesn't."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

from filelock import FileLock

from holdgaze.core.errors import InputError, first_line
from holdgaze.core.telemetry import silence_telemetry
from holdgaze.models.hub import assets, on_disk

_SHARDS = "model.safetensors.index.json"
_NEEDED = ("config.json", "tokenizer.json", "tokenizer_config.json")
_OPTIONAL = (_SHARDS, "chat_template.jinja", "generation_config.json", "special_tokens_map.json")
_SHA256_DIGITS = 64


def assets_of(name: str) -> Path:
    """Give the folder for what is fetched or derived for the model `owner/name`."""
    return assets().joinpath(*name.split("/")[:2])


@contextmanager
def preparing(name: str, folder: Path) -> Iterator[None]:
    """Take the folder's lock, and turn any failure into one line."""
    silence_telemetry()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            yield
    except InputError:
        raise
    except Exception as error:  # the hub's errors share no base class
        raise InputError(
            f"The model {name} is not a file and can't be downloaded and prepared "
            f"({first_line(error)}). Check its name, your connection and your free disk space."
        ) from error


def download(repository: str, name: str, folder: Path) -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.file_download import http_get
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    if (file := folder / Path(name).name).exists():
        return file
    about = get_hf_file_metadata(url := hf_hub_url(repository, name))
    part = folder / f"{file.name}.{about.size}.part"
    folder.mkdir(parents=True, exist_ok=True)
    for _ in range(2):  # what an earlier process left may be spoilt, or of an older version
        with part.open("ab") as out:
            sizes = {"resume_size": out.tell(), "expected_size": about.size or 0}
            if sizes["resume_size"] < sizes["expected_size"]:
                http_get(url, out, headers=build_hf_headers(), displayed_filename=name, **sizes)  # type: ignore[arg-type]
        if _has_hash(part, about.etag or ""):
            return part.replace(file)
        part.unlink()
    raise InputError(f"{name} of {repository} arrived damaged, twice. Check your mirror or proxy.")


def _has_hash(file: Path, etag: str) -> bool:
    """Compare it with the hub's ETag: a large file's SHA-256, or the hash that git gives it."""
    if not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", etag):
        return True  # a mirror's own, which says nothing of the content
    header = f"blob {file.stat().st_size}\0".encode()
    start = hashlib.sha256() if len(etag) == _SHA256_DIGITS else hashlib.sha1(header)
    with file.open("rb") as content:
        return hashlib.file_digest(content, lambda: start).hexdigest() == etag


def token_counter(name: str) -> Callable[[str], int]:
    """Count in a model's tokens, with its tokenizer alone."""
    from tokenizers import Tokenizer

    with preparing(name, folder := assets_of(name)):
        tokenizer = Tokenizer.from_file(str(download(name, "tokenizer.json", folder)))
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False))


class Source:
    """A model's own files, to convert from: those on disk, or else downloads in `scratch`."""

    def __init__(self, name: str, scratch: Path) -> None:
        from huggingface_hub.errors import HfHubHTTPError

        self._name, self._scratch = name, scratch
        self.folder = Path(on_disk(name) or scratch)
        if self.folder == scratch:
            for file in _NEEDED:
                download(name, file, scratch)
            for file in _OPTIONAL:
                try:
                    download(name, file, scratch)
                except HfHubHTTPError as error:  # a mirror's 404 is not the hub's own error class
                    if error.response.status_code != HTTPStatus.NOT_FOUND:
                        raise

    def shards(self) -> list[str]:
        if not (index := self.folder / _SHARDS).exists():
            return ["model.safetensors"]
        return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))

    def file(self, shard: str) -> Path:
        return download(self._name, shard, self.folder)

    def discard(self, shard: str) -> None:
        """Delete a shard if it was downloaded for this."""
        (self._scratch / shard).unlink(missing_ok=True)
