"""Tables as data: from a reader's cells to typed columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain, islice, pairwise
from typing import Any, NamedTuple

from holdgaze.core.cells import as_number
from holdgaze.core.columns import Column, Conventions, Typed, conventions_of, typed
from holdgaze.core.totals import total_rows

CELL_SEPARATOR = " | "
_SAMPLE_ROWS = 200
_SECTION = "section"
_NOTE_WORDS = 3


class Formatted(str):
    """A cell as its number format shows it. A typed column takes `exact` instead."""

    __slots__ = ("exact",)
    exact: str

    def __new__(cls, shown: str, exact: str = "") -> "Formatted":
        cell = super().__new__(cls, shown)
        cell.exact = exact
        return cell


def exact(cell: str) -> str:
    return cell.exact if isinstance(cell, Formatted) else cell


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
    totals: Sequence[tuple[int, str]] = ()  # the rows that were left out: each number and line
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


class StoredTable(NamedTuple):
    """The Parquet columns are `c0`, `c1` and so on, then each row's `number` and its `line`."""

    table: Table
    rows: bytes


class _Record(NamedTuple):
    number: int
    cells: Sequence[str]
    section: str  # the label, such as "South", that it stands under


def table_row(cells: Iterable[str]) -> str:
    """One line. Empty cells at the end are dropped; the others keep their place."""
    texts = [" ".join(cell.split()) for cell in cells]
    while texts and not texts[-1]:
        texts.pop()
    return CELL_SEPARATOR.join(texts)


def typed_tables(written: Sequence[Cells]) -> Iterator[TableData]:
    """Of one file. What is only a header, or only a layout's single row, is no table."""
    sample = (cell for each in written for row in each.rows[:_SAMPLE_ROWS] for cell in row)
    shown = conventions_of({exact(cell).strip() for cell in islice(sample, 100 * _SAMPLE_ROWS)})
    for cells in (each for each in written if len(each.rows) > 1):
        is_settled = cells.decimal_comma is not None
        conventions = shown._replace(decimal_comma=cells.decimal_comma) if is_settled else shown
        if data := _typed_table(cells, conventions):
            yield data


def _typed_table(cells: Cells, conventions: Conventions) -> TableData | None:
    if _is_record(*cells.rows[:2]):
        numbers = [0, *cells.numbers] if cells.numbers else []
        cells = replace(cells, rows=[[], *cells.rows], numbers=numbers)
    if not (records := _records(cells)):
        return None
    header, totals = cells.rows[0], []
    columns = _columns(header, records, conventions)
    if left_out := total_rows(columns):
        totals = [
            (records[at].number, table_row(filter(None, records[at].cells)))
            for at in sorted(left_out)
        ]
        columns = [_checked(each, left_out) for each in columns]
        doubts = {column.name: column.doubt for column, _ in columns if column.is_ambiguous}
        if not (records := [each for at, each in enumerate(records) if at not in left_out]):
            return None
        columns = [  # again, since "Total" may have stood among dates
            (
                replace(each, doubt=doubts[each.name], is_ambiguous=True)
                if each.name in doubts
                else each,
                own,
            )
            for each, own in _columns(header, records, conventions)
        ]
    described = [column for column, _ in columns]
    return TableData(
        Table(cells.caption, cells.sheet, table_row(header), described, len(records), totals),
        [values for _, values in columns],
        [each.number for each in records],
        [table_row(each.cells) for each in records],
    )


def _columns(
    header: Sequence[str], records: Sequence[_Record], conventions: Conventions
) -> list[Typed]:
    sections, rows = [each.section for each in records], [each.cells for each in records]
    found = [*typed(_SECTION, sections, conventions)] if any(sections) else []
    for at in range(max(map(len, chain([header], rows)))):
        name = " ".join(header[at].split()) if at < len(header) else ""
        own = [" ".join(exact(row[at]).split()) if at < len(row) else "" for row in rows]
        found += typed(name, own, conventions) if name or any(own) else []
    return [_filled_down(*found[:2]), *found[1:]] if len(found) > 2 else found


def _filled_down(first: Typed, second: Typed) -> Typed:
    """As a pivot table is laid out: a group is named in its first row alone."""
    (column, values), (following, _) = first, second
    names_each_once = column.distinct == len(values) - column.empty
    is_grouping = values[0] and names_each_once and column.empty >= max(column.distinct, 2)
    if not (is_grouping and column.type == "VARCHAR" and following.empty < column.empty):
        return first
    doubt = "Its empty cells were taken to repeat the one above."
    filled: list[Any] = [*accumulate(values, lambda above, cell: cell or above)]
    return replace(column, doubt=doubt, is_ambiguous=True, empty=0), filled


def _checked(typed: Typed, totals: set[int]) -> Typed:
    """With a doubt if its rows exceed every total, as when some sum up those below them."""
    column, values = typed
    if column.is_number and (kept := [v for at, v in enumerate(values) if v and at not in totals]):
        stated = max((values[at] or 0 for at in totals), default=0)
        is_a_sum = (
            stated > max(kept) and sum(values[at] or 0 for at in totals) * 100 < sum(kept) * 99
        )
        if is_a_sum:
            doubt = f"Its rows add up to {sum(kept)}, but its total says {stated}."
            return replace(column, doubt=doubt, is_ambiguous=True), values
    return typed


def _is_record(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether a table has no header. One may name its columns by years, or in even steps."""
    own, next_ones = ([as_number(cell.strip()) for cell in row] for row in (first, second))
    values = [each.usual or each.other or 0 for each in own if each]
    are_years = all(1900 <= each < 2100 and each == int(each) for each in values)
    steps = {b - a for a, b in pairwise(values)}
    are_names = are_years or (len(values) > 2 and len(steps) == 1 and min(steps) > 0)
    return not are_names and [*map(bool, own)] == [*map(bool, next_ones)]


def _records(cells: Cells) -> list[_Record]:
    """Without the labels of sections, repeated headers, and notes at the foot."""
    header, *body = cells.rows
    sample = [{cell.strip() for cell in row} - {""} for row in body[:_SAMPLE_ROWS]]
    is_full = sum(len(row) > 1 for row in sample) >= len(sample) / 2

    def is_lone(row: Sequence[str]) -> bool:
        """One text, in the first cell. A merged cell may repeat it."""
        texts = {cell.strip() for cell in row} - {""}
        return is_full and texts == {"".join(row[:1]).strip()} and any(map(str.isalpha, row[0]))

    def is_note(row: Sequence[str]) -> bool:
        return is_lone(row) and (":" in row[0] or len(row[0].split()) >= _NOTE_WORDS)

    while len(body) > 1 and is_note(body[-1]):
        body.pop()
    # A record may have only its name filled in. Sections begin straight under the header.
    has_sections = is_lone(body[0]) and sum(len(row) > 2 for row in sample) > len(sample) / 2
    records, section = [], ""
    for number, row in zip(cells.numbers[1:] or range(1, len(body) + 1), body, strict=False):
        section = cells.sections.get(number, section)
        if is_lone(row) and (has_sections or sum(map(bool, row)) > 2):
            section = " ".join(row[0].split())
        elif row != header and any(map(str.isalnum, "".join(row))):  # not a rule of dashes
            records.append(_Record(number, row, section))
    return records
