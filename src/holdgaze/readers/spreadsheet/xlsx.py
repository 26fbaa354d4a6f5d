"""Excel's workbooks since 2007, streamed a row at a time."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any
from xml.sax.saxutils import unescape as from_xml

from openpyxl import load_workbook
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import WorkSheetParser

from holdgaze.core.records import Block
from holdgaze.readers import limits
from holdgaze.readers.blocks import comment, unread
from holdgaze.readers.marks import STRUCK, marked, resolved
from holdgaze.readers.number_formats import ASIAN_DATES, GENERAL, Value, dated
from holdgaze.readers.office import drawing
from holdgaze.readers.office.package import (
    SCRIPTS,
    Element,
    Package,
    attribute,
    is_on,
    opened,
    without_fallbacks,
)
from holdgaze.readers.spreadsheet.sheet import Sheet, StyledRow, formatted

_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
# A formula whose result is an empty text has the type `str`.
_UNSAVED = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')
_MARGINS = re.compile(rb"<(?:odd|even|first)(?:Header|Footer)>([^<]*)<")
_MARGIN_CODES = re.compile(r'&(?:"[^"]*"|K\w{6}|\d+|[A-Z])')
_OVERLAP = 8192  # bytes: more than Excel's longest formula


def sheets(path: Path) -> Iterator[Sheet]:
    with (
        opened(path) as package,
        path.open("rb") as file,  # given a name, openpyxl would judge the file by it
        warnings.catch_warnings(action="ignore"),  # about styles and extensions that it skips
        closing(
            load_workbook(
                package.transitional() or file, read_only=True, data_only=True, keep_links=False
            )
        ) as book,
    ):
        links = package.links(main := package.main_part())
        for strings in package.linked(main, "sharedStrings") if book.worksheets else ():
            _mark_strings(book.worksheets[0]._shared_strings, package, strings)
        for each in package.xml(main).iterfind("{*}sheets/{*}sheet"):
            name, link = each.get("name"), links.get(attribute(each, "id"))
            if link and link.kind == "worksheet":
                yield _sheet(book[name], link.part, package)
            elif link:
                yield Sheet(name, (), {}, drawings(link.part, package))


def _mark_strings(strings: list[str], package: Package, part: str) -> None:
    """Part of a cell's text may be raised or struck out. openpyxl's list has only the letters."""
    if not re.search(rb"vertAlign|strike", package.data(part)):
        return
    for at, string in enumerate(package.xml(part).iterfind("{*}si")):
        strings[at] = resolved("".join(map(_run, string.iterfind("{*}r")))) or strings[at]


def _run(run: Element) -> str:
    script = attribute(run.find("{*}rPr/{*}vertAlign"), "val")
    text = marked(run.findtext("{*}t", ""), SCRIPTS.get(script, ""))
    return marked(text, STRUCK if any(map(is_on, run.iter("{*}strike"))) else "")


def _sheet(sheet: Any, part: str, package: Package) -> Sheet:
    ranges, unsaved, margins = _scan(sheet, _MERGED, _UNSAVED, _MARGINS)
    bounds = (range_boundaries(each.decode()) for each in ranges)
    merged = {(top, left): (bottom, right) for left, top, right, bottom in bounds}
    comments = _comments(part, package)
    labels: dict[str, str] = {}
    has_struck = any(font.strike for font in sheet.parent._fonts)

    def rows() -> Iterator[StyledRow]:
        numbers = {range_boundaries(cell)[1] for cell, _, _ in comments}
        for number, row in _stored_rows(sheet):
            if number in numbers:
                labels[str(number)] = next((str(each.value) for each in row if each.value), "")
            cells = {
                cell.column: (*_value(cell), has_struck and bool(cell.font and cell.font.strike))
                for cell in row
            }
            yield number, cells

    def others() -> Iterator[Block]:
        for cell, author, text in comments:
            label = labels.get(re.sub(r"\D", "", cell))
            yield comment(text, author, on=f"{cell} ({label:.60})" if label else cell)
        yield from drawings(part, package)
        for margin in margins:
            yield Block(" ".join(_MARGIN_CODES.sub(" ", from_xml(margin.decode())).split()))
        if unsaved:
            yield unread(
                "Some formulas have no saved result. Open it in a spreadsheet and save it."
            )

    return Sheet(sheet.title, formatted(rows()), merged, others(), sheet.sheet_state != "visible")


def _stored_rows(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    """Yield only what the file has. `iter_rows` makes up every row and cell before those."""
    with sheet._get_source() as source:
        parser = WorkSheetParser(
            source,
            sheet._shared_strings,
            data_only=True,
        )
        for number, cells in parser.parse():
            yield number, [ReadOnlyCell(sheet, **cell) for cell in cells]


def _value(cell: Any) -> tuple[Value, str]:
    format = ASIAN_DATES.get(cell.style_array.numFmtId) or cell.number_format or GENERAL
    value = unescape(cell.value) if isinstance(cell.value, str) else cell.value  # _x000D_
    return dated(value, format, cell.parent.parent.epoch)


def _scan(sheet: Any, *patterns: re.Pattern[bytes]) -> list[dict[bytes, None]]:
    """openpyxl keeps these only if it loads all cells."""
    found: list[dict[bytes, None]] = [{} for _ in patterns]
    rest = b""
    with sheet._get_source() as source:
        while chunk := source.read(limits.MIB):
            for own, pattern in zip(found, patterns, strict=True):
                own |= dict.fromkeys(pattern.findall(rest + chunk))
            rest = chunk[-_OVERLAP:]
    return found


def _comments(part: str, package: Package) -> list[tuple[str, str, str]]:
    """Each one's cell, author and text. A thread is also saved as a note, for older versions."""
    found = [
        (each.get("ref"), "", each.findtext("{*}text", ""))
        for thread in package.linked(part, "threadedComment")
        for each in package.xml(thread).iterfind("{*}threadedComment")
    ]
    threaded = {cell for cell, _, _ in found}
    for root in map(package.xml, package.linked(part, "comments")):
        authors = dict(enumerate(each.text or "" for each in root.iter("{*}author")))
        for each in root.iter("{*}comment"):
            text = "".join(run.text or "" for run in each.iter("{*}t"))
            if each.get("ref") not in threaded:
                found.append((each.get("ref"), authors.get(int(each.get("authorId", 0)), ""), text))
    return found


def drawings(part: str, package: Package) -> Iterator[Block]:
    for drawn in package.linked(part, "drawing"):
        links = package.links(drawn)
        for shape in without_fallbacks(package.xml(drawn)).iter(
            "{*}sp", "{*}pic", "{*}graphicFrame"
        ):
            for block in drawing.contents(shape, package, links):
                # A chart's data is a sheet's, and as a second table it would be counted twice.
                yield from [] if block.cells else [block]
    for link in package.links(part).values():
        if link.kind in ("oleObject", "package"):
            yield from drawing.linked_contents(link, package)
