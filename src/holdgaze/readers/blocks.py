"""Building tables and figures, for every reader."""

import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from holdgaze.core.errors import InputError
from holdgaze.core.pictures import Picture, load_picture, to_jpeg
from holdgaze.core.records import Block, BlockKind
from holdgaze.core.tables import Cells, table_row

# Enough for the generator's default picture budget.
STORED_SIDE = 768
_NUMBER = re.compile(r"[-+−$€£(]?\d[\d\s.,]*[%)€]?")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def table_block(rows: Iterable[Iterable[str]], page: int | None = None) -> Block:
    return block_of(Cells([row for row in map(list, rows) if table_row(row)]), page)


def block_of(cells: Cells, page: int | None = None) -> Block:
    return Block("\n".join(map(table_row, cells.rows)), BlockKind.TABLE, page=page, cells=cells)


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
