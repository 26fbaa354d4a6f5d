"""Excel workbooks, streamed a row at a time. A formula gives the value that was saved with it."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime, time
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils import range_boundaries

from holdgaze.core.records import Block, BlockKind, Document
from holdgaze.readers import limits
from holdgaze.readers.blocks import block_of
from holdgaze.readers.grid import tables

# In a number format: [$€-407], a quoted label, or a bare currency sign.
_UNIT = re.compile(r'\[\$([^\]-]+)|" *([^" -][^"]*)"|(?<!\[)([$€£¥₹%])')
_HEADER_ROWS = 6  # with the titles above it
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_TWOFOLD = re.compile(r"\W{0,3}\d{1,3}[.,]\d{3}\W{0,3}")


def read(path: Path) -> Document:
    limits.require_sound_archive(path)
    blocks = []
    with (
        warnings.catch_warnings(action="ignore"),  # about styles and extensions that it skips
        closing(load_workbook(path, read_only=True, data_only=True, keep_links=False)) as book,
    ):
        for sheet in book.worksheets:
            # The stated size is often wrong: too small loses cells, too large pads with blanks.
            sheet.reset_dimensions()
            as_text: list[str] = []
            found = list(tables(_rows(sheet, as_text)))
            if found:
                blocks.append(Block(sheet.title, BlockKind.HEADING, level=1))
            for cells in found:
                if cells.caption:
                    blocks.append(
                        Block(cells.caption.replace("\n", " "), BlockKind.HEADING, level=2)
                    )
                elif cells is not found[0]:  # the last table's title is not this one's
                    blocks.append(Block(sheet.title, BlockKind.HEADING, level=1))
                blocks.append(
                    block_of(
                        replace(cells, sheet=sheet.title, decimal_comma=None if as_text else False)
                    )
                )
    return Document(blocks)


def _rows(sheet: Any, as_text: list[str]) -> Iterator[list[str]]:
    """A label that is merged downwards stands in each of its rows. A number does not.

    `as_text` gets a number with two readings, if one was typed as text.
    """
    ends = _merged_downwards(sheet)
    labels: dict[int, tuple[int, str]] = {}  # by column: the last row, and the text
    for number, cells in enumerate(sheet.iter_rows(), 1):
        row = [_shown(cell) for cell in cells]
        for at, cell in enumerate(cells):
            if isinstance(cell.value, str | datetime) and (end := ends.get((number, at + 1))):
                labels[at] = end, row[at]
            if not as_text and isinstance(cell.value, str) and _TWOFOLD.fullmatch(cell.value):
                as_text.append(cell.value)
        labels = {at: label for at, label in labels.items() if label[0] >= number}
        # Not in a header of two rows, which would then name its column twice.
        is_record = number > _HEADER_ROWS or any(isinstance(c.value, int | float) for c in cells)
        if labels and is_record and any(row):
            row += [""] * (max(labels) + 1 - len(row))
            row = [labels[at][1] if at in labels else text for at, text in enumerate(row)]
        yield row


def _merged_downwards(sheet: Any) -> dict[tuple[int, int], int]:
    """The last row, by the first cell. openpyxl keeps merged ranges only if it loads all cells."""
    ends: dict[tuple[int, int], int] = {}
    rest = b""
    with sheet._get_source() as source:
        while chunk := source.read(limits.MIB):
            for cells in _MERGED.findall(rest + chunk):
                left, top, _, bottom = range_boundaries(cells.decode())
                ends |= {(top, left): bottom} if bottom > top else {}
            rest = chunk[-100:]
    return ends


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if isinstance(value, int | float):
        # Only a bare % multiplies; in quotes it is a label like any other.
        if "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):
            return f"{value * 100:.12g}%"
        if set(cell.number_format) == {"0"} and value == int(value):  # a code with leading zeros
            return str(int(value)).zfill(len(cell.number_format))
        unit = _UNIT.search(cell.number_format)
        return f"{value:.15g} {unit[1] or unit[2] or unit[3] if unit else ''}".strip()
    return str(value)
