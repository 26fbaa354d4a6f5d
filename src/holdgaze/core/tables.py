"""Tables as data: from a reader's cells to typed columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress, islice, pairwise
from typing import Any

from holdgaze.core.cells import as_number
from holdgaze.core.columns import Column, Typed, decimal_comma_votes, typed
from holdgaze.core.totals import total_rows

CELL_SEPARATOR = " | "
_SAMPLE_ROWS = 200
_SECTION = "section"


@dataclass(frozen=True)
class Cells:
    """A table as it is written, the header first."""

    rows: Sequence[Sequence[str]]
    numbers: Sequence[int] = ()  # of the rows, where a spreadsheet shows some. Else counted from 1
    caption: str = ""
    sheet: str | None = None
    decimal_comma: bool | None = None  # where the format settles it
    goes_on: bool = False  # it is more of the table above, and its caption labels a section
    sections: Mapping[int, str] = field(default_factory=dict)  # those labels, by their first row


@dataclass(frozen=True)
class Table:
    """What a table is about. Its rows are stored apart, and loaded only for a query."""

    caption: str
    sheet: str | None
    header: str  # as its passages have it
    columns: Sequence[Column]
    row_count: int
    left_out: Sequence[int] = ()  # the numbers of its rows of totals
    id: str = ""
    path: str = ""

    @property
    def is_prose(self) -> bool:
        return any(column.is_prose for column in self.columns)


@dataclass(frozen=True)
class TableData:
    table: Table
    values: Sequence[Sequence[Any]] = field(repr=False)  # by column
    numbers: Sequence[int] = field(repr=False)
    lines: Sequence[str] = field(repr=False)  # each row as its passage has it


def table_row(cells: Iterable[str]) -> str:
    """One line. Empty cells at the end are dropped; the others keep their place."""
    texts = [" ".join(cell.split()) for cell in cells]
    while texts and not texts[-1]:
        texts.pop()
    return CELL_SEPARATOR.join(texts)


def typed_tables(written: Sequence[Cells]) -> Iterator[TableData]:
    """Of one file. What is only a header, or only a layout's single row, is no table."""
    sample = (cell for each in written for row in each.rows[:_SAMPLE_ROWS] for cell in row)
    votes = decimal_comma_votes([cell.strip() for cell in islice(sample, 100 * _SAMPLE_ROWS)])
    for cells in written:
        comma = cells.decimal_comma if cells.decimal_comma is not None or not votes else votes > 0
        if data := _typed_table(cells, comma):
            yield data


def _typed_table(cells: Cells, comma: bool | None) -> TableData | None:
    if len(cells.rows) < 2:
        return None
    if _is_record(*cells.rows[:2]):
        numbers = [0, *cells.numbers] if cells.numbers else []
        cells = replace(cells, rows=[[], *cells.rows], numbers=numbers)
    header = [" ".join(cell.split()) for cell in cells.rows[0]]
    numbers, rows, sections = _records(cells)
    width = max(map(len, chain([header], rows)))
    header += [""] * (width - len(header))

    def columns() -> list[Typed]:
        found = [*typed(_SECTION, sections, comma)] if any(sections) else []
        for at, name in enumerate(header):
            own = [" ".join(row[at].split()) if at < len(row) else "" for row in rows]
            found += typed(name, own, comma) if name or any(own) else []
        return found

    found = columns() if rows else []
    if totals := total_rows(found):
        left_out = [numbers[at] for at in sorted(totals)]
        is_kept = [at not in totals for at in range(len(rows))]
        numbers, sections = [*compress(numbers, is_kept)], [*compress(sections, is_kept)]
        rows = [*compress(rows, is_kept)]
        found = columns()  # "Total" may have stood among dates
    if not (found and rows):
        return None
    table = Table(
        cells.caption,
        cells.sheet,
        table_row(header),
        [column for column, _ in found],
        len(rows),
        left_out if totals else (),
    )
    return TableData(table, [values for _, values in found], numbers, [*map(table_row, rows)])


def _is_record(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether a table has no header. One may name its columns by years, or by 1, 2, 3."""
    own, next_ones = ([as_number(cell.strip()) for cell in row] for row in (first, second))
    values = [each.usual or each.other or 0 for each in own if each]
    are_names = all(1900 <= each < 2100 and each == int(each) for each in values) or (
        len(values) > 2 and all(b - a == 1 for a, b in pairwise(values))
    )
    return not are_names and [*map(bool, own)] == [*map(bool, next_ones)]


def _records(cells: Cells) -> tuple[list[int], list[Sequence[str]], list[str]]:
    """Each record's number, its cells, and the label such as "South" that it stands under."""
    header, *body = cells.rows
    filled = [{cell.strip() for cell in row} - {""} for row in body[:_SAMPLE_ROWS]]
    # Where records are that full, a row with one text alone is none. A merged cell may repeat it.
    has_labels = sum(len(row) >= 3 for row in filled) > len(filled) / 2
    numbers, rows, sections, section = [], [], [], ""
    for number, row in zip(cells.numbers[1:] or range(1, len(body) + 1), body, strict=True):
        texts = {cell.strip() for cell in row} - {""}
        section = cells.sections.get(number, section)
        if has_labels and texts == {"".join(row[:1]).strip()} and any(map(str.isalpha, row[0])):
            section = " ".join(row[0].split())
        elif texts and row != header:  # a printed table repeats its header
            numbers.append(number)
            rows.append(row)
            sections.append(section)
    return numbers, rows, sections
