"""Building blocks of each kind, for every reader."""

import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from holdgaze.core.errors import InputError
from holdgaze.core.pictures import Picture, load_picture, to_jpeg
from holdgaze.core.records import Block, BlockKind
from holdgaze.core.tables import Cells, table_row
from holdgaze.readers.headers import stacked, table_of

# Enough for the generator's default picture budget.
STORED_SIDE = 768
END_OF_SECTIONS = Block("", BlockKind.HEADING, level=1)  # what follows is under no heading
# A block of speech is short enough to jump to, and ends where the speaker stops.
_SPEECH_SECONDS = 30
_PAUSE_SECONDS = 3
_NUMBER = re.compile(r"[-+−$€£(]?\d[\d\s.,]*[%)€]?")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def table_blocks(rows: Iterable[Iterable[str]]) -> list[Block]:
    grid = [row for row in map(list, rows) if table_row(row)]
    return [block_of(table_of(grid[part])) for part in stacked(grid)]


def block_of(cells: Cells) -> Block:
    return Block("\n".join(map(table_row, cells.rows)), BlockKind.TABLE, cells=cells)


def numbered(text: str, first_line: int) -> Block:
    """Lines of a file, as they follow each other there. A line of 0 is one that isn't known."""
    return Block(
        text, lines=range(first_line, first_line + text.count("\n") + 1) if first_line else ()
    )


def comment(text: str, author: str = "", on: str = "") -> Block:
    """Labelled, so that a reviewer's remark is not taken for what the document says."""
    label = " ".join(["Comment", *["on", on] * bool(on), *["by", author] * bool(author.strip())])
    return Block(f"{label}: {' '.join(text.split())}" if text.strip() else "", is_aside=True)


def unread(reason: str) -> Block:
    return Block(reason, BlockKind.UNREAD)


def spoken(sentences: Iterable[tuple[float, float, str]]) -> list[Block]:
    """From each sentence's start, end and text."""
    blocks: list[Block] = []
    for start, end, text in sentences:
        last = blocks[-1].seconds if blocks else None
        if last and start - last[1] < _PAUSE_SECONDS and end - last[0] <= _SPEECH_SECONDS:
            start, text = last[0], f"{blocks.pop().text} {text}"
        blocks.append(Block(text, seconds=(start, end)))
    return blocks


def stored_picture(picture: Picture) -> bytes:
    return to_jpeg(picture, STORED_SIDE)


class LinkedPictures:
    """Loads the pictures that a document links to, and notes which, for sync to watch."""

    def __init__(self, folder: Path, confined: bool) -> None:
        self._folder, self._is_confined = folder, confined
        self._names: dict[str, None] = {}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._names)

    def load(self, link: str) -> bytes | None:
        """None unless `link` is a relative path to a picture. Nothing is ever fetched."""
        name = unquote(link)
        if ":" in name or "\0" in name or name.startswith(("/", "\\")):
            return None
        if self._is_confined and ".." in Path(name).parts:
            return None
        self._names[name] = None
        try:
            file = self._folder / name
            return stored_picture(load_picture(file)) if file.is_file() else None
        except (InputError, OSError):
            return None
