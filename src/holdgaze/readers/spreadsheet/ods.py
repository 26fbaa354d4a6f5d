"""OpenDocument's workbooks, streamed a row at a time. A cell has both its value and its text."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from lxml import etree
from openpyxl.utils import get_column_letter
from pydantic import TypeAdapter

from holdgaze.core.errors import TooLargeError
from holdgaze.core.records import Block
from holdgaze.readers import limits
from holdgaze.readers.embedded import figure
from holdgaze.readers.marks import STRUCK, marked, resolved
from holdgaze.readers.number_formats import GENERAL, Value, displayed
from holdgaze.readers.office import odf
from holdgaze.readers.office.package import Element, Package, attribute, opened, tag
from holdgaze.readers.spreadsheet.sheet import Merged, Row, Sheet

_OFFICE, _TABLE = odf.namespace("office"), odf.namespace("table")
_DRAWN = odf.namespace("drawing") + "*"
_SPANS = f"{_TABLE}number-rows-spanned", f"{_TABLE}number-columns-spanned"
_DURATION, _DAY = TypeAdapter(timedelta), timedelta(days=1)


def sheets(path: Path) -> Iterator[Sheet]:
    with opened(path) as package:
        odf.require_unlocked(package)
        with package.stream("content.xml") as content:
            yield from _Book(package, content).sheets()


class _Book:
    def __init__(self, package: Package, content: object) -> None:
        wanted = [
            f"{_OFFICE}automatic-styles",
            *(_TABLE + e for e in ("table", "table-row", "shapes")),
        ]
        self._events = etree.iterparse(
            content, ("start", "end"), tag=wanted, resolve_entities=False
        )
        self._package = package
        self._marks: dict[str, str] = {}
        self._elapsed: set[str] = set()  # the styles of durations. Other times are of the day
        self._room = limits.REPEATED_CELLS

    def sheets(self) -> Iterator[Sheet]:
        for event, element in self._events:
            if (event, tag(element)) == ("end", "automatic-styles"):
                self._marks = odf.marks_of(element, self._package)
                styles = (
                    [*element, *self._package.xml("styles.xml").iter("{*}time-style")]
                    if "styles.xml" in self._package
                    else [*element]
                )
                formats = {
                    attribute(e, "name")
                    for e in styles
                    if attribute(e, "truncate-on-overflow") == "false"
                }
                self._elapsed = {
                    attribute(e, "name")
                    for e in element
                    if attribute(e, "data-style-name") in formats
                }
            elif (event, tag(element)) == ("start", "table"):
                merged: Merged = {}
                others: list[Block] = []
                rows = self._rows(element, merged, others)
                yield Sheet(attribute(element, "name"), rows, merged, others)

    def _rows(self, table: Element, merged: Merged, others: list[Block]) -> Iterator[Row]:
        """It fills `merged` and `others` on the way."""
        number = 1
        for element in (each for event, each in self._events if event == "end"):
            if element is table:
                return
            if tag(element) == "shapes":
                others += self._taken_out(element, "")
            elif tag(element) == "table-row":
                count = int(element.get(f"{_TABLE}number-rows-repeated", 1))
                if cells := self._cells(element, number, merged, others):
                    self._take(len(cells) * (count - 1))
                    yield from ((each, cells) for each in range(number, number + count))
                number += count
                element.clear()

    def _cells(
        self, row: Element, number: int, merged: Merged, others: list[Block]
    ) -> dict[int, tuple[Value, str]]:
        cells: dict[int, tuple[Value, str]] = {}
        column = 1
        odf.mark(row, self._marks)
        for cell in row:
            count = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
            if len(cell) > 1 or (len(cell) and tag(cell[0]) != "p"):
                others += self._taken_out(cell, f"{get_column_letter(min(column, 18278))}{number}")
            down, across = (int(cell.get(name, 1)) - 1 for name in _SPANS)
            if down or across:
                merged[number, column] = number + down, column + across
            text = " ".join(odf.paragraphs(cell)) if len(cell) else ""
            if (value := _value(cell, text)) != "":
                if (
                    isinstance(value, timedelta)
                    and cell.get(f"{_TABLE}style-name") not in self._elapsed
                ):
                    value = (datetime.min + value).time() if timedelta() <= value < _DAY else value
                if self._marks.get(cell.get(f"{_TABLE}style-name")) == STRUCK:
                    text = resolved(marked(text, STRUCK))
                self._take(count - 1)
                shown = text or displayed([(value, GENERAL)])[0]
                cells |= dict.fromkeys(range(column, column + count), (value, shown))
            column += count
        return cells

    def _take(self, cells: int) -> None:
        self._room -= cells
        if self._room < 0:
            raise TooLargeError(f"It repeats over {limits.REPEATED_CELLS:,} cells. Split it.")

    def _taken_out(self, holder: Element, cell: str) -> Iterator[Block]:
        """Comments and shapes, which would otherwise run into the text of their cell."""
        for each in [*holder.iterchildren("{*}annotation", _DRAWN)]:
            holder.remove(each)
            if tag(each) == "annotation":
                yield odf.comment_of(each, on=cell)
                continue
            yield Block("\n".join(odf.paragraphs(each)))
            for link in each.iter("{*}object", "{*}object-ole"):
                yield from (e for e in odf.embedded_object(link, self._package) if not e.cells)
            for part in (attribute(image, "href") for image in each.iter("{*}image")):
                is_picture = part in self._package and not part.startswith("Object")
                yield from figure(self._package.data(part)) if is_picture else ()


def _value(cell: Element, text: str) -> Value:
    with suppress(ValueError):
        if number := cell.get(f"{_OFFICE}value"):
            return float(number)
        if day := cell.get(f"{_OFFICE}date-value"):
            return datetime.fromisoformat(day)
        if written := cell.get(f"{_OFFICE}time-value"):
            return _DURATION.validate_python(written)
    return text
