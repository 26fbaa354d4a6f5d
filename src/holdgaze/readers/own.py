"""A user's own readers. Each is a function from a file's path to its text, as Markdown."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from holdgaze.core.errors import InputError
from holdgaze.core.records import Document
from holdgaze.core.words import valid_unicode

OwnReaders: TypeAlias = Mapping[str, Callable[[Path], Document]]  # by suffix, as in `.abc`


def own_readers(given: Mapping[str, Callable[[Path], str]]) -> OwnReaders:
    for suffix, function in given.items() if isinstance(given, Mapping) else [(given, None)]:
        if not (callable(function) and str(suffix).lstrip("*.").replace("_", "").isalnum()):
            raise InputError(f"Bad reader for {suffix!r}. Give readers={{'.abc': function}}.")
    return {
        f".{suffix.lstrip('*.').lower()}": partial(_read, each) for suffix, each in given.items()
    }


def _read(function: Callable[[Path], str], path: Path) -> Document:
    from holdgaze.readers.markdown import parse
    from holdgaze.readers.tables import with_tables

    if not isinstance(text := function(path), str):
        raise InputError(f"Its reader returned a {type(text).__name__}. Have it return a string.")
    text = valid_unicode(text).replace("\r\n", "\n")
    document = with_tables(parse(text, path.parent, confined=True))
    # An offset in that text is none in the file.
    return replace(document, blocks=[replace(block, offset=None) for block in document.blocks])
