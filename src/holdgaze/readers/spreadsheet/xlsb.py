"""Excel's binary workbooks: their values by calamine, and how they are shown by anydoc."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from holdgaze.core.errors import InputError
from holdgaze.readers.blocks import unread
from holdgaze.readers.number_formats import GENERAL
from holdgaze.readers.office.package import opened
from holdgaze.readers.office.tree import cell_text, parsed
from holdgaze.readers.spreadsheet.sheet import Sheet, formatted
from holdgaze.readers.spreadsheet.xlsx import drawings


def sheets(path: Path) -> Iterator[Sheet]:
    with opened(path) as package:
        try:
            book = CalamineWorkbook.from_path(path)
        except CalamineError as error:
            raise InputError("It is damaged. Get a new copy.") from error
        grids = _grids(parsed(path.read_bytes(), "xlsx").blocks, book.sheet_names[0])
        for name in book.sheet_names:
            values = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            yield _sheet(name, values, grids.get(name, []))
        for part in package.linked(package.main_part(), "worksheet"):
            yield Sheet("", (), {}, drawings(part, package))
            if package.linked(part, "comments"):
                yield Sheet("", (), {}, [unread("Its comments were not read. Save it as .xlsx.")])


def _grids(blocks: Sequence[Any], name: str) -> dict[str, list[list[Any]]]:
    """By their sheets' names, which anydoc gives if there are several."""
    grids = {}
    for block in blocks:
        if block.kind == "heading":
            name = "".join(each.text or "" for each in block.content)
        elif block.table:
            grids[name] = block.table.grid
    return grids


def _sheet(name: str, values: list[list[Any]], grid: list[list[Any]]) -> Sheet:
    """anydoc leaves out the margins, and hidden rows and columns."""
    filled = {(r, c) for r, row in enumerate(values) for c, value in enumerate(row) if value != ""}
    slots = {(r, c): slot for r, row in enumerate(grid) for c, slot in enumerate(row)}
    shown = {place: text for place, slot in slots.items() if (text := cell_text(slot))}
    down, right = (
        min((at[axis] for at in filled), default=0) - min((at[axis] for at in shown), default=0)
        for axis in (0, 1)
    )
    texts = {(r + down, c + right): text for (r, c), text in shown.items()}
    if texts.keys() != filled:
        doubt = f"Sheet {name} hides some cells, so it has no number formats. Save it as .xlsx."
        plain = formatted([(value, GENERAL, False) for value in row] for row in values)
        return Sheet(name, plain, {}, [unread(doubt)])
    rows = (
        [(value, texts.get((r, c), "")) for c, value in enumerate(row)]
        for r, row in enumerate(values)
    )
    merged = {
        (r + down + 1, c + right + 1): r + down + slot.cell.row_span
        for (r, c), slot in slots.items()
        if slot.cell and slot.cell.row_span > 1
    }
    return Sheet(name, rows, merged)
