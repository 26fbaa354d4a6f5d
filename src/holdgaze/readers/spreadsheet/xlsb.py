"""Excel's binary workbooks, record by record, as [MS-XLSB] lays them out.

The libraries that read them fill in the whole rectangle around a sheet's cells, which two cells
in opposite corners make larger than any memory.
"""

import struct
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path

from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH
from xlrd import error_text_from_code

from holdgaze.core.errors import InputError
from holdgaze.readers.blocks import unread
from holdgaze.readers.number_formats import ASIAN_DATES, GENERAL, Value, dated
from holdgaze.readers.office.package import Package, opened
from holdgaze.readers.spreadsheet.sheet import Merged, Sheet, StyledRow, formatted
from holdgaze.readers.spreadsheet.xlsx import drawings

_DAMAGED = "It is damaged. Get a new copy."
_STRUCK_OUT, _DATES_FROM_1904 = 8, 1  # among a font's flags, and a workbook's


class _Kind(IntEnum):
    ROW = 0
    SHORT_NUMBER, ERROR, BOOLEAN, NUMBER, TEXT, SHARED_TEXT = range(2, 8)
    TEXT_FORMULA, NUMBER_FORMULA, BOOLEAN_FORMULA, ERROR_FORMULA = range(8, 12)
    STRING, FONT, FORMAT, STYLE, RICH_TEXT = 19, 43, 44, 47, 62
    PROPERTIES, SHEET, MERGED, CELL_STYLES = 153, 156, 176, 617


_CELLS = {*range(_Kind.SHORT_NUMBER, _Kind.ERROR_FORMULA + 1), _Kind.RICH_TEXT}


def sheets(path: Path) -> Iterator[Sheet]:
    with opened(path) as package:
        book, links = _Book(package), package.links(package.main_part())
        for kind, data in _records(package, package.main_part()):
            if kind == _Kind.SHEET and (link := links.get(id := _string(data, 8))):
                name = _string(data, 12 + 2 * len(id))
                others = [*drawings(link.part, package)]
                if package.linked(link.part, "comments"):
                    others.append(unread("Its comments were not read. Save it as .xlsx."))
                rows = book.rows(link.part) if link.kind == "worksheet" else ()
                yield Sheet(
                    name, formatted(rows), _merged(package, link.part), others, bool(data[0])
                )


class _Book:
    def __init__(self, package: Package) -> None:
        self._package, main = package, package.main_part()
        is_from_1904 = any(
            kind == _Kind.PROPERTIES and data[0] & _DATES_FROM_1904
            for kind, data in _records(package, main)
        )
        self._epoch = MAC_EPOCH if is_from_1904 else WINDOWS_EPOCH
        self._strings = [
            _string(data, 1)
            for kind, data in _records(package, *package.linked(main, "sharedStrings"))
            if kind == _Kind.STRING
        ]
        self._styles = dict(enumerate(_styles(package, package.linked(main, "styles"))))

    def rows(self, part: str) -> Iterator[StyledRow]:
        number, cells = 1, dict[int, tuple[Value, str, bool]]()
        for kind, data in _records(self._package, part):
            if kind == _Kind.ROW:
                yield number, cells
                number, cells = _integer(data[:4]) + 1, {}
            elif kind in _CELLS:
                format, is_struck = self._styles.get(_integer(data[4:7]), (GENERAL, False))
                value, format = dated(self._value(kind, data[8:]), format, self._epoch)
                cells[_integer(data[:4]) + 1] = value, format, is_struck
        yield number, cells

    def _value(self, kind: int, data: bytes) -> Value:
        match kind:
            case _Kind.SHORT_NUMBER:
                return _short_number(data)
            case _Kind.NUMBER | _Kind.NUMBER_FORMULA:
                return float(struct.unpack_from("<d", data)[0])
            case _Kind.BOOLEAN | _Kind.BOOLEAN_FORMULA:
                return bool(data[0])
            case _Kind.ERROR | _Kind.ERROR_FORMULA:
                return str(error_text_from_code.get(data[0], "#N/A"))
            case _Kind.SHARED_TEXT:
                return self._strings[_integer(data[:4])]
        return _string(data, 1 if kind == _Kind.RICH_TEXT else 0)


def _styles(package: Package, parts: list[str]) -> Iterator[tuple[str, bool]]:
    """Yield each cell style's number format, and whether it strikes out."""
    formats, fonts, are_cell_styles = BUILTIN_FORMATS | ASIAN_DATES, [], False
    for kind, data in _records(package, *parts):
        if kind == _Kind.FORMAT:
            formats[_integer(data[:2])] = _string(data, 2)
        elif kind == _Kind.FONT:
            fonts.append(data[2] & _STRUCK_OUT)
        elif kind == _Kind.CELL_STYLES:  # those before are named styles, which no cell refers to
            are_cell_styles = True
        elif kind == _Kind.STYLE and are_cell_styles:
            _, format, font = struct.unpack_from("<3H", data)
            yield formats.get(format, GENERAL), any(fonts[font : font + 1])


def _merged(package: Package, part: str) -> Merged:
    ranges = (
        struct.unpack("<4I", data) for kind, data in _records(package, part) if kind == _Kind.MERGED
    )
    return {(top + 1, left + 1): (bottom + 1, right + 1) for top, bottom, left, right in ranges}


def _records(package: Package, *parts: str) -> Iterator[tuple[int, bytes]]:
    """Yield each record's kind and content."""
    for data in map(package.data, parts):
        at = 0
        while at < len(data):
            kind, at = _seven_bit_integer(data, at)
            size, at = _seven_bit_integer(data, at)
            if at + size > len(data):
                raise InputError(_DAMAGED)
            yield kind, data[at : at + size]
            at += size


def _seven_bit_integer(data: bytes, start: int) -> tuple[int, int]:
    """Return it, and where it ends. Each byte's top bit says that another follows."""
    number = 0
    for at, byte in enumerate(data[start : start + 4]):
        number |= (byte & 127) << 7 * at
        if byte < 128:
            return number, start + at + 1
    raise InputError(_DAMAGED)


def _short_number(data: bytes) -> float:
    """Decode 30 bits of an integer or of a double. Two more say which, and whether to divide."""
    (bits,) = struct.unpack_from("<i", data)
    number = bits >> 2 if bits & 2 else struct.unpack("<d", struct.pack("<4xi", bits & ~3))[0]
    return float(number / 100 if bits & 1 else number)


def _string(data: bytes, start: int) -> str:
    end = start + 4 + 2 * _integer(data[start : start + 4])
    return data[start + 4 : end].decode("utf-16-le", errors="replace")


def _integer(data: bytes) -> int:
    return int.from_bytes(data, "little")
