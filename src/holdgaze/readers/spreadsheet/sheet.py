"""From one sheet's cells, in any format, to its tables."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from itertools import islice
from typing import NamedTuple, TypeAlias

from holdgaze.core.cells import as_number
from holdgaze.core.records import Block, BlockKind
from holdgaze.core.tables import Formatted
from holdgaze.readers.blocks import block_of
from holdgaze.readers.grid import tables
from holdgaze.readers.headers import is_figure
from holdgaze.readers.marks import STRUCK, marked, resolved
from holdgaze.readers.number_formats import Value, displayed
from holdgaze.readers.spans import COVERED, WIDEST_SPAN
from holdgaze.readers.sparse import SparseRow

# A row's number, and by column the cells that the file has. Both count from 1.
Row: TypeAlias = tuple[int, Mapping[int, tuple[Value, str]]]  # a value, and the text that it shows
# A value, its number format, and whether it is struck out.
StyledRow: TypeAlias = tuple[int, Mapping[int, tuple[Value, str, bool]]]
Merged: TypeAlias = dict[tuple[int, int], tuple[int, int]]  # the last row and column, by the first
_ROWS_AT_ONCE = 1000
_HEADER_ROWS = 6  # with the titles above it
_TWOFOLD = re.compile(r"\W{0,3}\d{1,3}[.,]\d{3}\W{0,3}")
_number = lru_cache(4096)(as_number)


class Sheet(NamedTuple):
    name: str
    rows: Iterable[Row]
    merged: Merged
    others: Iterable[Block] = ()  # comments, text boxes, charts and pictures. Read after the rows
    is_hidden: bool = False


def formatted(rows: Iterable[StyledRow]) -> Iterator[Row]:
    """Give each cell the text that its style shows."""
    rows = iter(rows)
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        texts = iter(displayed([cell[:2] for _, cells in batch for cell in cells.values()]))
        for number, cells in batch:
            shown = {
                column: (value, resolved(marked(next(texts), STRUCK)) if is_struck else next(texts))
                for column, (value, _, is_struck) in cells.items()
            }
            yield number, shown


def sheet_blocks(sheet: Sheet) -> Iterator[Block]:
    heading = Block(
        f"{sheet.name} (hidden sheet)" if sheet.is_hidden else sheet.name,
        BlockKind.HEADING,
        level=1,
    )
    as_text: list[str] = []
    found = list(tables(_texts(sheet, as_text)))
    for cells in found:
        if cells is found[0] or not cells.caption:  # the last table's title is not this one's
            yield heading
        if cells.caption:
            yield Block(cells.caption.replace("\n", " "), BlockKind.HEADING, level=2)
        yield block_of(replace(cells, sheet=sheet.name, decimal_comma=None if as_text else False))
    if others := [each for each in sheet.others if each.text or each.picture]:
        yield from [heading] * any(each.kind is not BlockKind.UNREAD for each in others)
        yield from others


def _texts(sheet: Sheet, as_text: list[str]) -> Iterator[SparseRow]:
    """A label that is merged downwards stands in each of its rows. A number does not.

    `as_text` gets a number with two readings, if one was typed as text.
    """
    labels: dict[int, tuple[int, str]] = {}  # by column: the last row, and the text
    for number, cells in sheet.rows:
        row = {column: _text(value, shown) for column, (value, shown) in cells.items()}
        covered: dict[int, str] = {}
        for column, (value, _) in cells.items():
            bottom, right = sheet.merged.get((number, column), (number, column))
            if isinstance(value, str | date) and bottom > number:
                labels[column] = bottom, row[column]
            if right > column and row[column] and not is_figure(row[column]):
                covered |= dict.fromkeys(
                    range(column + 1, min(right, column + WIDEST_SPAN) + 1), COVERED
                )
            if not as_text and isinstance(value, str) and _TWOFOLD.fullmatch(value):
                as_text.append(value)
        labels = {column: label for column, label in labels.items() if label[0] >= number}
        # Not in a header of two rows, which would then name its column twice.
        is_record = number > _HEADER_ROWS or any(
            isinstance(value, int | float) for value, _ in cells.values()
        )
        if is_record and any(row.values()):
            row |= {column: text for column, (_, text) in labels.items()}
        yield number, row | covered


def _text(value: Value, shown: str) -> str:
    exact = _exact(value, shown[2:-2] if shown[:2] == shown[-2:] == "~~" else shown)
    return shown if shown == exact else Formatted(shown, exact)


def _exact(value: Value, shown: str) -> str:
    """What a sum needs: 1523400 for `1.5M`. A word or a code, such as `INV-0042`, stays."""
    if isinstance(value, timedelta):
        return f"{value / timedelta(hours=1):.15g} h"
    if isinstance(value, date):
        return str(
            value.date() if isinstance(value, datetime) and value.time() == time() else value
        )
    if not isinstance(value, int | float) or isinstance(value, bool):
        return shown
    if shown == (plain := f"{value:.15g}") or re.fullmatch(r"[\d ]*\d/\d+|\W*", shown):
        return plain  # a fraction, or a dash for zero
    if not (number := _number(shown)):
        return shown
    size = abs(float(number.usual or number.other or 0))
    if "%" in number.unit and abs(size - abs(value) * 100) < abs(size - abs(value)):
        return f"{value * 100:.12g}%"
    is_scaled = size * 100 < abs(value) > 1
    is_sign = value < 0 <= (number.usual or 0) or number.unit.lower().endswith(("cr", "dr"))
    currency = "".join(sign for sign in number.unit if unicodedata.category(sign) == "Sc")
    return f"{plain} {currency if is_scaled or is_sign else number.unit}".strip()
