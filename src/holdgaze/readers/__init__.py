"""From a file to a Document: one module a format, each with a `read(path)`.

A format whose pages may need OCR also has `count_pages(path)`, a recording `count_seconds`, and
one that holds other files `members(path)`.
"""

import re
from collections.abc import Generator
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from holdgaze.core.errors import how_to_add
from holdgaze.core.records import BlockKind, Document
from holdgaze.core.words import LONE_SURROGATE, valid_unicode
from holdgaze.readers import limits
from holdgaze.readers.formats import ALL_TEXT, READABLE_AS, READERS
from holdgaze.readers.limits import MIB
from holdgaze.readers.members import Member, with_safe_names
from holdgaze.readers.programs import libreoffice
from holdgaze.readers.properties import properties
from holdgaze.readers.sniffing import reader_by_content
from holdgaze.readers.symbols import as_drawn
from holdgaze.readers.tables import with_tables

# Of a file of tracks, which has its video's name and is read with it.
TRACK_FILE_SUFFIXES = (".mot.csv", ".mot.txt", ".MOT.csv", ".mot.CSV", ".MOT.CSV")
_NAMED_FAULTS = 5
_README = re.compile(r"README( \(\d+\))?", re.IGNORECASE)  # a second one gets a number


def reader_for(path: Path) -> str | None:
    if path.name.lower() == "winmail.dat":
        return "mail"
    return "text" if _README.fullmatch(path.name) else READERS.get(path.suffix.lower())


def is_all_text(path: Path) -> bool:
    return reader_for(path) in ALL_TEXT


def can_read_recordings() -> bool:
    return all(find_spec(name) for name in ("av", "timm"))


def is_track_file(path: Path) -> bool:
    return path.name.lower().endswith(TRACK_FILE_SUFFIXES)


def refusal(path: Path) -> str | None:
    """Why this file won't be read, if that can be told without opening it."""
    suffix = path.suffix.lower()
    if (reader := reader_for(path)) is None:
        fix = f" Save it as {READABLE_AS[suffix]}." if suffix in READABLE_AS else ""
        fix = fix if suffix else " Add one, such as .txt, or .mbox for a mailbox."
        return f"There is no reader for {suffix or 'files with no extension'}.{fix}"
    if not path.is_file():
        return "It is not a regular file."
    if is_track_file(path):
        video = path.with_suffix("").stem
        return f"It gives the tracks of a video called {video}, and there is none beside it."
    if reader == "recording" and not can_read_recordings():
        return f"Video and sound need the extra holdgaze[video]. {how_to_add('video')}"
    if reader == "old_office" and not libreoffice() and _reader_of(path) == reader:
        newer = ".docx" if suffix == ".doc" else ".pptx"
        return f"A {suffix} file is read through LibreOffice. Install that, or save it as {newer}."
    size = path.stat().st_size
    is_held_whole = is_all_text(path) or reader in ("mail", "saved_page", "notebook", "subtitles")
    limit = limits.TEXT_FILE_BYTES if is_held_whole else limits.FILE_BYTES
    if size > limit and reader != "recording":  # which is limited by its length
        return f"It is {size // MIB:,} MiB, over the limit of {limit // MIB:,}. Split it."
    return None if size else "It is empty."


def workload(path: Path) -> float:
    """How many pages may need OCR, or how many seconds there are to watch."""
    return _count(path, "count_pages") + _count(path, "count_seconds")


def read(path: Path, **options: Any) -> Document:
    """Only recordings, Markdown and HTML take `options`."""
    limits.require_pages(int(_count(path, "count_pages")))
    document = with_tables(_storable(_finished(read_part(path, **options))))
    title, saved_date = properties(path, _reader_of(path))
    return replace(document, title=title, saved_date=saved_date)


def read_part(path: Path, **options: Any) -> Document:
    """Read it as its reader gives it, for another reader to use."""
    if (reader := _reader_of(path)) != reader_for(path):
        options = {"confined": True} if reader == "html" else {}
    document: Document = _module(reader).read(path, **options)
    return document


def members_of(path: Path) -> Generator[Member, None, None]:
    """Of a file whose document `holds_files`. Each can be opened until the next is taken."""
    return with_safe_names(_module(reader_for(path)).members(path))


def _count(path: Path, counter: str) -> float:
    count = getattr(_module(_reader_of(path)), counter, None)
    return count(path) if count else 0


def _reader_of(path: Path) -> str | None:
    return reader_by_content(path, reader_for(path))


def _module(reader: str | None) -> ModuleType:
    # Imported on demand: a folder of notes shouldn't wait for the Office libraries to load.
    return import_module(f"{__name__}.{reader}")


def _finished(document: Document) -> Document:
    """With symbols as they are drawn, and what was left out as its `unread`."""
    faults = [block.text for block in document.blocks if block.kind is BlockKind.UNREAD]
    reasons = [*dict.fromkeys(filter(None, [document.unread, *faults]))][:_NAMED_FAULTS]
    blocks = [
        block if block.text.isascii() else replace(block, text=as_drawn(block.text))
        for block in document.blocks
        if block.kind is not BlockKind.UNREAD
    ]
    return replace(document, blocks=blocks, unread=" ".join(reasons) or None)


def _storable(document: Document) -> Document:
    """Half of a surrogate pair can't be stored or tokenised."""
    if not any(LONE_SURROGATE.search(block.text) for block in document.blocks):
        return document
    blocks = [replace(block, text=valid_unicode(block.text)) for block in document.blocks]
    reason = "Some characters are not valid Unicode, and were replaced."
    return replace(document, blocks=blocks, unread=f"{document.unread or ''} {reason}".strip())
