"""From a file to a Document: one module a format, each with a `read(path)`.

A format whose pages may need OCR also has `count_pages(path)`.
"""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

from holdgaze.readers import limits
from holdgaze.readers.limits import MIB
from holdgaze.records import Document
from holdgaze.words import LONE_SURROGATE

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
}
_READERS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_ALL_TEXT = ("text", "markdown", "delimited", "json_data", "html")
_NEWER_FORMAT = {
    **dict.fromkeys((".doc", ".odt", ".rtf", ".pages"), ".docx"),
    **dict.fromkeys((".ppt", ".odp"), ".pptx"),
    **dict.fromkeys((".xls", ".ods", ".numbers"), ".xlsx"),
}


def reader_for(path: Path) -> str | None:
    return "text" if path.name.upper() == "README" else _READERS.get(path.suffix.lower())


def refusal(path: Path) -> str | None:
    """Why this file won't be read, if that can be told without opening it."""
    if (reader := reader_for(path)) is None:
        suffix = path.suffix.lower()
        fix = f" Save it as {_NEWER_FORMAT[suffix]}." if suffix in _NEWER_FORMAT else ""
        return f"There is no reader for {suffix or 'files with no extension'}.{fix}"
    if not path.is_file():
        return "It is not a regular file."
    size = path.stat().st_size
    limit = limits.TEXT_FILE_BYTES if reader in _ALL_TEXT else limits.FILE_BYTES
    if size > limit:
        return f"It is {size // MIB:,} MiB, over the limit of {limit // MIB:,}. Split it."
    return None if size else "It is empty."


def count_pages(path: Path) -> int:
    """How many pages may need OCR."""
    count = getattr(_module(path), "count_pages", None)
    return count(path) if count else 0


def read(path: Path) -> Document:
    limits.require_pages(count_pages(path))
    return _storable(_module(path).read(path))


def _module(path: Path) -> ModuleType:
    # Imported on demand: a folder of notes shouldn't wait for the Office libraries to load.
    return import_module(f"{__name__}.{reader_for(path)}")


def _storable(document: Document) -> Document:
    """Half of a surrogate pair can't be stored or tokenised."""
    if not any(LONE_SURROGATE.search(block.text) for block in document.blocks):
        return document
    blocks = [
        replace(block, text=LONE_SURROGATE.sub("\ufffd", block.text)) for block in document.blocks
    ]
    reason = "Some characters are not valid Unicode, and were replaced."
    return replace(document, blocks=blocks, unread=f"{document.unread or ''} {reason}".strip())
