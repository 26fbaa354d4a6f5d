"""A value as a spreadsheet's number format shows it.

Neither library has a function for that, so each gets a scratch workbook. anydoc is right about
numbers, but writes every date one way. IronCalc is right about dates, and not about all numbers.
"""

import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from io import BytesIO
from typing import Any, TypeAlias
from xml.sax.saxutils import escape, quoteattr
from zipfile import ZipFile

import anydoc
import ironcalc
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.datetime import from_excel, to_excel

from holdgaze.readers.office.tree import cell_text

Value: TypeAlias = str | float | date | time | timedelta | None
GENERAL = "General"
# These follow the settings of whichever computer opens the file. ISO 8601 has one reading.
_SYSTEM_DATES = {BUILTIN_FORMATS[14]: "yyyy-mm-dd", BUILTIN_FORMATS[22]: "yyyy-mm-dd hh:mm"}
_SYSTEM_DATES |= {"m/d/yy": "yyyy-mm-dd"}  # as xlrd spells the first
# Built-in formats that no file spells out, since each East Asian language and Thai has its own.
ASIAN_DATES = dict.fromkeys([*range(27, 37), *range(50, 59), *range(71, 82)], "yyyy-mm-dd")
ASIAN_DATES |= dict.fromkeys((32, 33, 75, 76, 78, 80), "h:mm:ss") | {79: "[h]:mm:ss"}
ASIAN_DATES |= {77: "yyyy-mm-dd hh:mm"}
_LANGUAGE = re.compile(r"\[\$-[^\]]*\]")
_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_FIRST_CUSTOM_FORMAT = 164
_DAY = 86_400  # seconds


def displayed(cells: Sequence[tuple[Value, str]]) -> list[str]:
    """Each (value, format). Give many at once."""
    due = [*dict.fromkeys(cell for cell in cells if _needs_anydoc(*cell))]
    numbers = dict(zip(due, _through_anydoc(due), strict=True)) if due else {}
    return [numbers[cell] if _needs_anydoc(*cell) else _plain(*cell) for cell in cells]


def dated(value: Value, format: str, epoch: datetime) -> tuple[Value, str]:
    """Turn a number into the date or the duration that its format makes of it."""
    if isinstance(value, bool) or not (isinstance(value, int | float) and _is_date(format)):
        return value, format
    try:
        return from_excel(value, epoch, is_timedelta_format(format)), format
    except (OverflowError, ValueError):  # such as a phone number in a column of dates
        return value, GENERAL


def _needs_anydoc(value: Value, format: str) -> bool:
    if isinstance(value, str):
        return format != "@" and "@" in format and value.isprintable() and not _is_date(format)
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return is_number and format not in (GENERAL, "@") and not _is_date(format)


_is_date = lru_cache(1024)(is_date_format)


def _plain(value: Value, format: str) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, timedelta) and value < timedelta():
        return f"-{_plain(-value, format.partition(';')[0])}"
    if not isinstance(value, int | float):
        return _date(to_excel(value), format)
    return f"{value:.15g}"


@lru_cache(4096)
def _date(serial: float, format: str) -> str:
    code = _LANGUAGE.sub("", _SYSTEM_DATES.get(format, format)).removesuffix(";@")
    # IronCalc has no fractions of a second, and knows minutes only after hours.
    places = "".join(re.findall(r"s\.(0+)$", code))
    code = code.removesuffix(f".{places}") if places else code
    seconds, fraction = divmod(round(serial * _DAY * 10 ** len(places)), 10 ** len(places))
    if start := re.match(r"(m+):s", code):
        minutes = f"{seconds // 60 % 60:0{len(start[1])}}"
        code = f'"{minutes}"{code[len(start[1]) :]}'
    model = _model(code)
    model.update_cell_with_number(0, 1, 1, (seconds + 0.001) / _DAY)
    shown: str = model.get_formatted_cell_value(0, 1, 1)
    if _is_date(format) and not shown.startswith("#"):
        return shown.strip() + f".{fraction:0{len(places)}}" * bool(places)
    moment = from_excel(serial)
    is_day = isinstance(moment, datetime) and moment.time() == time()
    return str(moment.date() if is_day else moment)


@lru_cache(64)
def _model(format: str) -> Any:
    model = ironcalc.create("dates", "en", "UTC")
    model.set_cell_style(0, 1, 1, model.get_cell_style(0, 1, 1) | {"num_fmt": format})
    return model


def _through_anydoc(cells: Sequence[tuple[Value, str]]) -> list[str]:
    styles = {format: at for at, format in enumerate(dict.fromkeys(each for _, each in cells))}
    ids = range(_FIRST_CUSTOM_FORMAT, _FIRST_CUSTOM_FORMAT + len(styles))
    formats = (
        f'<numFmt numFmtId="{id}" formatCode={quoteattr(format)}/>'
        for id, format in zip(ids, styles, strict=True)
    )
    uses = (f'<xf numFmtId="{id}"/>' for id in ids)
    # With a cell on each side, one that shows nothing keeps its place.
    rows = (
        f'<row><c><v>0</v></c><c s="{styles[format] + 1}"'
        f' t="{"str" if isinstance(value, str) else "n"}">'
        f"<v>{escape(str(value))}</v></c><c><v>0</v></c></row>"
        for value, format in cells
    )
    parts = {
        "_rels/.rels": _links(officeDocument="xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": _links(worksheet="sheet.xml", styles="styles.xml"),
        "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_LINKS}"><sheets>'
        '<sheet name="a" sheetId="1" r:id="worksheet"/></sheets></workbook>',
        "xl/styles.xml": f"<styleSheet {_MAIN}><numFmts>{''.join(formats)}</numFmts>"
        f'<cellXfs><xf numFmtId="0"/>{"".join(uses)}</cellXfs></styleSheet>',
        "xl/sheet.xml": f"<worksheet {_MAIN}><sheetData>{''.join(rows)}</sheetData></worksheet>",
    }
    with ZipFile(workbook := BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    table: Any = anydoc.to_document(workbook.getvalue(), "xlsx").blocks[-1].table
    return [cell_text(row[1]) for row in table.grid]


def _links(**targets: str) -> str:
    links = (
        f'<Relationship Id="{kind}" Type="{_LINKS}/{kind}" Target="{target}"/>'
        for kind, target in targets.items()
    )
    namespace = "http://schemas.openxmlformats.org/package/2006/relationships"
    return f'<Relationships xmlns="{namespace}">{"".join(links)}</Relationships>'
