"""From a file to a Document: one module a format, each with a `read(path)`."""

from importlib import import_module
from pathlib import Path

from holdgaze.records import Document

_SUFFIXES = {
    "text": ".txt .text .log .rst",
    "markdown": ".md .markdown",
    "pdf": ".pdf",
    "picture": ".jpg .jpeg .png .webp .gif .bmp .tif .tiff .avif .heic .heif",
}
_READERS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def reader_for(path: Path) -> str | None:
    return _READERS.get(path.suffix.lower())


def refusal(path: Path) -> str | None:
    """Why this file won't be read, if that can be told without opening it."""
    if reader_for(path) is None:
        return f"There is no reader for {path.suffix or 'files with no extension'}."
    if not path.is_file():
        return "It is not a regular file."
    return None


def read(path: Path) -> Document:
    # Imported on demand: a folder of notes shouldn't wait for the PDF library to load.
    document: Document = import_module(f"{__name__}.{reader_for(path)}").read(path)
    return document
