"""OpenDocument's and Excel's binary workbooks: values by calamine, and their display by anydoc."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from python_calamine import CalamineError, CalamineWorkbook, PasswordError

from holdgaze.core.errors import InputError
from holdgaze.core.records import Block
from holdgaze.readers.blocks import unread
from holdgaze.readers.embedded import figure
from holdgaze.readers.marks import resolved
from holdgaze.readers.number_formats import GENERAL, cell_text
from holdgaze.readers.office import odf
from holdgaze.readers.office.package import Element, Package, attribute, opened, tag
from holdgaze.readers.office.tree import LOCKED, parsed
from holdgaze.readers.spreadsheet.sheet import Row, Sheet, formatted
from holdgaze.readers.spreadsheet.xlsx import drawings

_DURATION = TypeAdapter(timedelta)
_SHAPES = "{urn:oasis:names:tc:opendocument:xmlns:drawing:1.0}*"


def sheets(path: Path) -> Iterator[Sheet]:
    with opened(path) as package, path.open("rb") as file:
        try:
            book = CalamineWorkbook.from_filelike(file)
        except CalamineError as error:
            is_locked = isinstance(error, PasswordError)
            raise InputError(LOCKED if is_locked else "It is damaged. Get a new copy.") from error
        if "content.xml" in package:
            root = odf.content(package)
            others = {
                attribute(table, "name"): [*_taken_out(table, package)]
                for table in root.iterfind("{*}body/*/{*}table")
            }
            shown = parsed(package.with_parts({"content.xml": root}), "ods")
        else:
            others, shown = (
                {book.sheet_names[-1]: [*_in_xlsb(package)]},
                parsed(path.read_bytes(), "xlsx"),
            )
        grids = _grids(shown.blocks, book.sheet_names[0])
        for name in book.sheet_names:
            values = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            yield _sheet(name, _with_durations(values), grids.get(name, []), others.get(name, []))


def _with_durations(rows: list[list[Any]]) -> list[list[Any]]:
    """calamine gives a time under 24 hours as one of the clock, and a longer one as ISO 8601."""

    def duration(value: Any) -> Any:
        if isinstance(value, time):
            return datetime.combine(date.min, value) - datetime.min
        return _DURATION.validate_python(value) if _is_duration(value) else value

    columns = {at for row in rows for at, value in enumerate(row) if _is_duration(value)}
    for row in rows:
        for at in columns:
            row[at] = duration(row[at])
    return rows


def _is_duration(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"-?PT\d+H\d+M[\d.]+S", value))


def _grids(blocks: Sequence[Any], name: str) -> dict[str, list[list[Any]]]:
    """By their sheets' names, which anydoc gives if there are several."""
    grids = {}
    for block in blocks:
        if block.kind == "heading":
            name = "".join(each.text or "" for each in block.content)
        elif block.table:
            grids[name] = block.table.grid
    return grids


def _sheet(name: str, values: list[list[Any]], grid: list[list[Any]], others: list[Block]) -> Sheet:
    texts = {
        (row, column): text
        for row, slots in enumerate(grid)
        for column, slot in enumerate(slots)
        if (text := resolved(cell_text(slot)))
    }
    filled = [(r, c) for r, row in enumerate(values) for c, value in enumerate(row) if value != ""]
    # anydoc leaves out an Excel sheet's margins, and its hidden rows and columns.
    down, right = (_first(filled, axis) - _first([*texts], axis) for axis in (0, 1))
    placed = {(r + down, c + right) for r, c in texts}
    words = {(r, c) for r, c in filled if isinstance(values[r][c], str) and values[r][c].strip()}
    if not words <= placed <= set(filled):
        doubt = unread(f"Sheet {name} hides some cells, so its number formats were not applied.")
        plain = formatted([(value, GENERAL) for value in row] for row in values)
        return Sheet(name, plain, {}, [*others, doubt])
    rows: Iterator[Row] = (
        [(value, texts.get((r - down, c - right), "")) for c, value in enumerate(row)]
        for r, row in enumerate(values)
    )
    merged = {
        (r + down + 1, c + right + 1): r + down + slot.cell.row_span
        for r, slots in enumerate(grid)
        for c, slot in enumerate(slots)
        if slot.cell and slot.cell.row_span > 1
    }
    return Sheet(name, rows, merged, others)


def _first(places: Sequence[tuple[int, int]], axis: int) -> int:
    return min((place[axis] for place in places), default=0)


def _taken_out(table: Element, package: Package) -> Iterator[Block]:
    """Comments and shapes, which would otherwise run into the text of their cells."""
    for holder in [*table.iter("{*}table-cell", "{*}covered-table-cell", "{*}shapes")]:
        for each in [*holder.iterchildren("{*}annotation", _SHAPES)]:
            holder.remove(each)
            if tag(each) == "annotation":
                yield odf.comment_of(each)
                continue
            yield Block("\n".join(odf.paragraphs(each)))
            for link in each.iter("{*}object", "{*}object-ole"):
                yield from (own for own in odf.embedded_object(link, package) if not own.cells)
            for part in (attribute(image, "href") for image in each.iter("{*}image")):
                yield from figure(package.data(part)) if part in package else ()


def _in_xlsb(package: Package) -> Iterator[Block]:
    for part in package.linked(package.main_part(), "worksheet"):
        yield from drawings(part, package)
        if package.linked(part, "comments"):
            yield unread("Its comments were not read. Save it as .xlsx.")
