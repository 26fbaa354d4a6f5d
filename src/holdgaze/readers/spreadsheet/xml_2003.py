"""Excel 2003's workbooks in XML, which many programs still export under the name .xls."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from pathlib import Path

from lxml import etree

from holdgaze.readers.number_formats import GENERAL, Value
from holdgaze.readers.office.package import Element, attribute
from holdgaze.readers.spreadsheet.sheet import Merged, Sheet, StyledRow, formatted

_READINGS: dict[str, Callable[[str], Value]] = {"Number": float, "Boolean": "1".__eq__}
_READINGS["DateTime"] = datetime.fromisoformat
_NAMED_FORMATS = {"Percent": "0.00%", "Fixed": "0.00", "Standard": "#,##0.00"}


def sheets(path: Path) -> Iterator[Sheet]:
    # Exports forget to escape an ampersand. In UTF-16 its next byte is 0.
    source = re.sub(rb"&(?!#?\w+;|\0)", b"&amp;", path.read_bytes().lstrip(b" \r\n\t"))
    book = etree.fromstring(source, etree.XMLParser(resolve_entities=False))
    styles = {attribute(each, "ID"): each for each in book.iterfind("{*}Styles/{*}Style")}
    for sheet in book.iterfind("{*}Worksheet"):
        merged: Merged = {}
        is_hidden = "Hidden" in sheet.findtext("{*}WorksheetOptions/{*}Visible", "")
        rows = formatted(_rows(sheet, styles, merged))
        yield Sheet(attribute(sheet, "Name"), rows, merged, is_hidden=is_hidden)


def _rows(sheet: Element, styles: Mapping[str, Element], merged: Merged) -> Iterator[StyledRow]:
    number = 0
    for row in sheet.iterfind("{*}Table/{*}Row"):
        number, column, cells = int(attribute(row, "Index") or number + 1), 0, {}
        for cell in row.iterfind("{*}Cell"):
            column = int(attribute(cell, "Index") or column + 1)
            if (data := cell.find("{*}Data")) is not None:
                cells[column] = _cell(data, styles.get(attribute(cell, "StyleID"), cell))
            down, across = (int(attribute(cell, f"Merge{way}") or 0) for way in ("Down", "Across"))
            if down or across:
                merged[number, column] = number + down, column + across
            column += across
        yield number, cells


def _cell(data: Element, style: Element) -> tuple[Value, str, bool]:
    text, format = "".join(data.itertext()), attribute(style.find("{*}NumberFormat"), "Format")
    # Excel has names for a few formats, such as Short Date, which follow the computer.
    format = format if set(format) & set("0#/-:") else _NAMED_FORMATS.get(format, GENERAL)
    try:
        value = _READINGS.get(attribute(data, "Type"), str)(text)
    except ValueError:
        value = text
    return value, format, attribute(style.find("{*}Font"), "StrikeThrough") == "1"
