"""Building tables and figures, for every reader."""

import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from holdgaze.core.errors import InputError
from holdgaze.core.pictures import Picture, load_picture, to_jpeg
from holdgaze.core.records import Block, BlockKind

# Enough for the generator's default picture budget.
STORED_SIDE = 768
_NUMBER = re.compile(r"[-+−$€£(]?\d[\d\s.,]*[%)€]?")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def table_row(cells: Iterable[str]) -> str:
    """One line. Empty cells at the end are dropped; the others keep their place."""
    texts = [" ".join(cell.split()) for cell in cells]
    while texts and not texts[-1]:
        texts.pop()
    return " | ".join(texts)


def table_block(rows: Iterable[Iterable[str]], page: int | None = None) -> Block:
    return Block("\n".join(filter(None, map(table_row, rows))), BlockKind.TABLE, page=page)


def stored_picture(picture: Picture) -> bytes:
    return to_jpeg(picture, STORED_SIDE)


class LinkedPictures:
    """Loads the pictures that a document links to, and notes which, for sync to watch."""

    def __init__(self, folder: Path, confined: bool) -> None:
        self._folder, self._is_confined = folder, confined
        self.names: tuple[str, ...] = ()

    def load(self, link: str) -> bytes | None:
        """None unless `link` is a relative path to a picture. Nothing is ever fetched."""
        name = unquote(link)
        if ":" in name or "\0" in name or name.startswith(("/", "\\")):
            return None
        if self._is_confined and ".." in Path(name).parts:
            return None
        if name not in self.names:
            self.names += (name,)
        try:
            file = self._folder / name
            return stored_picture(load_picture(file)) if file.is_file() else None
        except (InputError, OSError):
            return None
