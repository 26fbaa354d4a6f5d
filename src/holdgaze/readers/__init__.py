"""From a file to a Document: one module a format, each with a `read(path)`.

A format whose pages may need OCR also has `count_pages(path)`, and a recording `count_seconds`.
"""

from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from holdgaze.core.errors import how_to_add
from holdgaze.core.records import Document
from holdgaze.core.words import LONE_SURROGATE, valid_unicode
from holdgaze.readers import limits
from holdgaze.readers.limits import MIB
from holdgaze.readers.tables import with_tables

_SUFFIXES = {
    "text": ".txt .text .log .rst .tex",
    "markdown": ".md .markdown",
    "delimited": ".csv .tsv",
    "json_data": ".json .jsonl .ndjson",
    "html": ".html .htm .xhtml",
    "pdf": ".pdf",
    "word": ".docx",
    "slides": ".pptx",
    "spreadsheet": ".xlsx .xlsm",
    "epub": ".epub",
    "picture": ".jpg .jpeg .png .webp .gif .bmp .tif .tiff .avif .heic .heif",
    "recording": ".mp4 .m4v .mov .mkv .webm .avi .mpg .mpeg .mts .m2ts .wmv .flv .3gp "
    ".mp3 .wav .m4a .flac .ogg .oga .opus .aac .wma .aiff",
}
# Of a file of tracks, which has its video's name and is read with it.
TRACK_FILE_SUFFIXES = (".mot.csv", ".mot.txt", ".MOT.csv", ".mot.CSV", ".MOT.CSV")
_READERS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_ALL_TEXT = ("text", "markdown", "delimited", "json_data", "html")
_NEWER_FORMAT = {
    **dict.fromkeys((".doc", ".odt", ".rtf", ".pages"), ".docx"),
    **dict.fromkeys((".ppt", ".odp"), ".pptx"),
    **dict.fromkeys((".xls", ".ods", ".numbers"), ".xlsx"),
}


def reader_for(path: Path) -> str | None:
    return "text" if path.name.upper() == "README" else _READERS.get(path.suffix.lower())


def is_all_text(path: Path) -> bool:
    return reader_for(path) in _ALL_TEXT


def can_read_recordings() -> bool:
    return all(find_spec(name) for name in ("av", "timm"))


def refusal(path: Path) -> str | None:
    """Why this file won't be read, if that can be told without opening it."""
    if (reader := reader_for(path)) is None:
        suffix = path.suffix.lower()
        fix = f" Save it as {_NEWER_FORMAT[suffix]}." if suffix in _NEWER_FORMAT else ""
        return f"There is no reader for {suffix or 'files with no extension'}.{fix}"
    if not path.is_file():
        return "It is not a regular file."
    if path.name.lower().endswith(TRACK_FILE_SUFFIXES):
        video = path.with_suffix("").stem
        return f"It is no document: it gives the tracks of any video called {video} beside it."
    if reader == "recording" and not can_read_recordings():
        return f"Video and sound need the extra holdgaze[video]. {how_to_add('video')}"
    size = path.stat().st_size
    limit = limits.TEXT_FILE_BYTES if is_all_text(path) else limits.FILE_BYTES
    if size > limit and reader != "recording":  # which is limited by its length
        return f"It is {size // MIB:,} MiB, over the limit of {limit // MIB:,}. Split it."
    return None if size else "It is empty."


def workload(path: Path) -> float:
    """How many pages may need OCR, or how many seconds there are to watch."""
    return _count(path, "count_pages") + _count(path, "count_seconds")


def read(path: Path, **options: Any) -> Document:
    """Only recordings, Markdown and HTML take `options`."""
    limits.require_pages(int(_count(path, "count_pages")))
    return with_tables(_storable(_module(path).read(path, **options)))


def _count(path: Path, counter: str) -> float:
    count = getattr(_module(path), counter, None)
    return count(path) if count else 0


def _module(path: Path) -> ModuleType:
    # Imported on demand: a folder of notes shouldn't wait for the Office libraries to load.
    return import_module(f"{__name__}.{reader_for(path)}")


def _storable(document: Document) -> Document:
    """Half of a surrogate pair can't be stored or tokenised."""
    if not any(LONE_SURROGATE.search(block.text) for block in document.blocks):
        return document
    blocks = [replace(block, text=valid_unicode(block.text)) for block in document.blocks]
    reason = "Some characters are not valid Unicode, and were replaced."
    return replace(document, blocks=blocks, unread=f"{document.unread or ''} {reason}".strip())
