"""Excel's workbooks before 2007."""

import re
from collections.abc import Iterator
from io import StringIO
from pathlib import Path
from typing import Any

import xlrd
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from holdgaze.core.errors import InputError
from holdgaze.readers.blocks import comment, unread
from holdgaze.readers.marks import LOWERED, RAISED, STRUCK, marked, resolved
from holdgaze.readers.number_formats import ASIAN_DATES, GENERAL, Value, dated
from holdgaze.readers.office.tree import LOCKED
from holdgaze.readers.spreadsheet.sheet import Sheet, formatted

# The record of an object whose type is not a comment, a list or a drop-down.
_DRAWN = re.compile(rb"\x15\x00\x12\x00[\x00-\x11\x1e]\x00")


def sheets(path: Path) -> Iterator[Sheet]:
    data = path.read_bytes()
    try:
        book = xlrd.open_workbook(
            file_contents=data,
            formatting_info=True,
            ragged_rows=True,
            on_demand=True,  # a loaded sheet takes room for its empty rows too
            logfile=StringIO(),
        )
        for at in range(book.nsheets):
            yield _sheet(book.sheet_by_index(at))
            book.unload_sheet(at)
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError) as error:
        is_locked = "encrypted" in str(error) or "EncryptedPackage".encode("utf-16-le") in data
        raise InputError(LOCKED if is_locked else "It is damaged. Get a new copy.") from error
    if _DRAWN.search(data):
        yield Sheet(
            "",
            (),
            {},
            [unread("Its text boxes, charts and pictures were not read. Save it as .xlsx.")],
        )


def _sheet(sheet: Any) -> Sheet:
    rows = ((row + 1, _cells(sheet, row)) for row in range(sheet.nrows) if sheet.row_len(row))
    merged = {(top + 1, left + 1): (end, right) for top, end, left, right in sheet.merged_cells}
    comments = [
        comment(note.text, note.author, on=f"{get_column_letter(column + 1)}{row + 1}")
        for (row, column), note in sheet.cell_note_map.items()
    ]
    return Sheet(sheet.name, formatted(rows), merged, comments, bool(sheet.visibility))


def _cells(sheet: Any, row: int) -> dict[int, tuple[Value, str, bool]]:
    return {
        column + 1: (*_cell(sheet, row, column), _is_struck(sheet, row, column))
        for column, kind in enumerate(sheet.row_types(row))
        if kind != xlrd.XL_CELL_EMPTY
    }


def _cell(sheet: Any, row: int, column: int) -> tuple[Value, str]:
    book, cell = sheet.book, sheet.cell(row, column)
    known = book.format_map.get(key := book.xf_list[cell.xf_index].format_key)
    format = (known and known.format_str) or ASIAN_DATES.get(key, GENERAL)
    if runs := sheet.rich_text_runlist_map.get((row, column)):
        return _marked(cell.value, runs, book.font_list), format
    match cell.ctype:
        case xlrd.XL_CELL_DATE:
            epoch = MAC_EPOCH if book.datemode else WINDOWS_EPOCH
            return dated(cell.value, format, epoch)
        case xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value), format
        case xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value], GENERAL
    return None if cell.value == "" else cell.value, format


def _is_struck(sheet: Any, row: int, column: int) -> bool:
    font = sheet.book.font_list[sheet.book.xf_list[sheet.cell_xf_index(row, column)].font_index]
    return bool(font.struck_out) and (row, column) not in sheet.rich_text_runlist_map


def _marked(text: str, runs: list[tuple[int, int]], fonts: list[Any]) -> str:
    """`runs` are where each font starts."""
    pieces = [text[: runs[0][0]]]
    for (start, font), (end, _) in zip(runs, [*runs[1:], (len(text), 0)], strict=True):
        piece = marked(text[start:end], ("", RAISED, LOWERED)[fonts[font].escapement])
        pieces.append(marked(piece, STRUCK * fonts[font].struck_out))
    return resolved("".join(pieces))
