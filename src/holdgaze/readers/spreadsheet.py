"""Excel workbooks, streamed a row at a time. A formula gives the value that was saved with it."""

import re
import warnings
from contextlib import closing
from dataclasses import replace
from datetime import datetime, time
from pathlib import Path
from typing import Any

from openpyxl import load_workbook

from holdgaze.core.records import Block, BlockKind, Document
from holdgaze.readers import limits
from holdgaze.readers.blocks import block_of
from holdgaze.readers.grid import tables

# In a number format: [$€-407], a quoted label, or a bare currency sign.
_UNIT = re.compile(r'\[\$([^\]-]+)|" *([^" -][^"]*)"|(?<!\[)([$€£¥₹%])')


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
            found = list(tables([_shown(cell) for cell in row] for row in sheet.iter_rows()))
            if found:
                blocks.append(Block(sheet.title, BlockKind.HEADING, level=1))
            for cells in found:
                if cells.caption:
                    blocks.append(
                        Block(cells.caption.replace("\n", " "), BlockKind.HEADING, level=2)
                    )
                elif cells is not found[0]:  # the last table's title is not this one's
                    blocks.append(Block(sheet.title, BlockKind.HEADING, level=1))
                blocks.append(block_of(replace(cells, sheet=sheet.title, decimal_comma=False)))
    return Document(blocks)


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
