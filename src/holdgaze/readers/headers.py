"""From a grid of cells, in any format, to a table with a caption and one row of column names."""

import re
from collections.abc import Sequence
from itertools import dropwhile, groupby, pairwise, takewhile, zip_longest
from statistics import median_high
from typing import TypeAlias

from holdgaze.core.cells import as_number, is_missing
from holdgaze.core.tables import Cells
from holdgaze.readers.spans import COVERED, with_columns_joined, with_spans_repeated

Row: TypeAlias = Sequence[str]
_SCALE = r"(?:thousand|million|billion|(?<![\d,.])000)s?\b"
UNIT_NOTE = re.compile(
    rf"(?i)\((?:[^()\d]{{0,30}}\bin )?(?:\w{{1,3}} ?)?\W{{0,3}}{_SCALE}[^()]{{0,60}}\)"
    rf"|^\W*(?:\w+ ){{0,3}}in (?:[^\s\d]+ ?){{0,2}}{_SCALE}.{{0,60}}"
)
_UNIT_CHARACTERS = 8
_ANSWERS = {"Yes", "No", "None"}
_SAMPLE_ROWS = 30
_YEAR = re.compile(r"(?<![\d.,])(?:19|20)\d\d(?![\d.,]?\d)")
_PERIOD = re.compile(rf"(?i){_YEAR.pattern}|\bended\b")


def table_of(rows: Sequence[Row]) -> Cells:
    """Find the titles and the header. Each other row stays one row, in its order."""
    rows = with_columns_joined(rows)
    width = max(map(len, rows[:_SAMPLE_ROWS]), default=0)
    top = [[*row, *[""] * (width - len(row))] for row in rows[:_SAMPLE_ROWS]]
    if len(top) < 2:
        return Cells(rows)
    record_cells, start = median_high(len(filled(row)) for row in top[len(top) // 2 :]), 0
    while start + 1 < len(top) and _is_title(top[start], top[start + 1 :], record_cells):
        start += 1
    end = start + 1
    while end + 1 < len(top) and _extends_header(top[start:end], top[end], top[end + 1 :]):
        end += 1
    units = [row for row in top[start + 1 : end] if _is_unit_note(row)]
    header = [top[start], *(row for row in top[start + 1 : end] if row not in units)]
    caption = "\n".join(" ".join(" ".join(row).split()) for row in (*top[:start], *units))
    return Cells([_names(header), *with_spans_repeated(rows[end:])], caption=caption)


def stacked(rows: Sequence[Row]) -> list[slice]:
    """Cut a grid where a header begins again, as it may for another year."""
    header = [*takewhile(lambda row: not any(map(is_figure, row)), rows[:_SAMPLE_ROWS])]
    names, starts = {cell for row in header for cell in row[1:] if cell}, [0]
    runs = groupby(range(len(header), len(rows)), lambda at: not rows[at][0].strip())
    for places in ([*run] for has_no_label, run in runs if has_no_label and header):
        upper = [at for at in places if not any(map(is_figure, rows[at]))]
        cells = {cell for at in upper for cell in rows[at] if cell}
        if len(cells & names) > 1 and cells - names and places[-1] + 1 < len(rows):
            starts.append(upper[0])
    for at in range(len(header) + 2, len(rows) - 1) if header else ():
        # Or another header follows at once: a word of its own over each of several figures.
        row, numeric = rows[at], _numeric_columns(rows[at + 1 : at + 2]) - {0}
        words = {row[n] for n in numeric if n < len(row) and re.fullmatch(r"[A-Z][a-z ]+", row[n])}
        if 1 < len(numeric) == len(words - _ANSWERS) and any(map(is_figure, rows[at - 1])):
            starts.append(at)
    return [slice(*ends) for ends in pairwise([*sorted({*starts}), len(rows)])]


def filled(row: Row) -> list[int]:
    return [at for at, cell in enumerate(row) if cell.strip()]


def is_figure(cell: str) -> bool:
    """Tell whether it is an amount. A year, or "12 months", may be a column's name."""
    number = as_number(cell := cell.strip())
    return bool(number and not _YEAR.match(cell) and not re.search(r"[a-z]{3}", number.unit))


def _is_unit_note(row: Row) -> bool:
    return len(filled(row)) == 1 and bool(UNIT_NOTE.search("".join(row)))


def _numeric_columns(rows: Sequence[Row]) -> set[int]:
    return {at for row in rows for at, cell in enumerate(row) if is_figure(cell)}


def _is_title(row: Row, below: Sequence[Row], record_cells: int) -> bool:
    """Tell whether it is about the whole table, and is no row of the header."""
    places, following = filled(row), below[0]
    has_spans, is_sparse = any(cell is COVERED for cell in row), 2 * len(places) < record_cells
    if len(places) >= record_cells:
        return False
    if places == [0] or _is_unit_note(row) or (not has_spans and _is_preamble(row, below)):
        return True
    if not _extends_header([row], following, below[1:]):
        return is_sparse and not (places[0] and any(map(is_figure, following)))
    if len(places) > 1:
        return is_sparse and 0 in places and 0 in filled(following) and not has_spans
    # A name that stands over every column tells none from another.
    (at,), named = places, [each for each in filled(following) if each]
    if len(named) == 1:
        return record_cells > 2 or bool(_PERIOD.search(row[at] + following[named[0]]))
    if has_spans:
        return all(each == at or row[each] is COVERED for each in named)
    are_periods = all(_PERIOD.search(following[each]) for each in named)
    return are_periods or at == named[0] or bool(_PERIOD.search(row[at]))


def _is_preamble(row: Row, below: Sequence[Row]) -> bool:
    """Tell whether it is a label and its value, of those that a bank puts above the header."""
    header, *records = [*dropwhile(lambda each: set(filled(each)) <= {0, 1}, below)] or [[]]
    is_a_header = 0 in filled(header) and not any(map(is_figure, header))
    is_marked = row[0].rstrip().endswith(":") or _numeric_columns(records) & {*filled(header)}
    return filled(row) == [0, 1] and is_a_header and bool(is_marked)


def _extends_header(above: Sequence[Row], row: Row, below: Sequence[Row]) -> bool:
    """Tell whether `row` has more of the columns' names, and is no record."""
    if not below or any(is_figure(cell) for each in (*above, row) for cell in each):
        return False
    if _is_unit_note(row) or _gives_units(row, below[0]):
        return True
    places, numeric, last = filled(row), _numeric_columns(below), above[-1]
    # Those under a name of one column alone, where a cell merged downwards would be empty.
    taken = {
        at
        for at in places
        if last[at].strip() not in ("", row[at].strip())
        and not any(cell is COVERED for cell in last[at + 1 : at + 2])
    }
    if not numeric:
        return not taken and len(filled(last)) > 1 and any(last[at] is COVERED for at in places)
    names = [row[at].strip() for at in places if at and at in numeric]
    unnamed = {at for at in places if not any(each[at].strip() for each in above)}
    if not names or any(map(is_missing, names)):
        return False
    if 0 not in taken | unnamed:  # it has no label
        return bool(unnamed) or taken <= numeric
    years = sorted({int(name) for name in names if _YEAR.fullmatch(name)})
    are_in_turn = len(years) > 1 and years[-1] - years[0] < len(years)
    if not are_in_turn and any(as_number(name) or name.title() in _ANSWERS for name in names):
        return False
    if unnamed & {*numeric, *filled(below[0])} - {0} or UNIT_NOTE.search(row[0]):
        return True
    # Only the corner is empty, as in any table that compares things. So the rest must be figures.
    rest = (record[at].strip() for record in below for at in places[1:])
    is_a_name = len({*names}) < len(names) or all(n[0].islower() or _YEAR.search(n) for n in names)
    return 0 in unnamed and is_a_name and all(is_missing(c) or as_number(c) for c in rest)


def _gives_units(row: Row, record: Row) -> bool:
    """Tell whether it has nothing but a short word above each of some numbers, or brackets."""
    cells = {at: row[at].strip() for at in filled(row)}
    return not any(map(str.isdigit, "".join(row))) and all(
        cell[0] + cell[-1] in ("()", "[]")
        or (
            len(cell) <= _UNIT_CHARACTERS and as_number(record[at].strip()) and not is_missing(cell)
        )
        for at, cell in cells.items()
    )


def _names(header: Sequence[Row]) -> Row:
    """Join each column's names, the upper first."""
    if len(header) == 1:
        return with_spans_repeated(header)[0]
    parts: list[list[str]] = [[] for _ in header[0]]
    for row in reversed(header):
        for own, name in zip(parts, _spread(row, [*map(" ".join, parts)]), strict=True):
            own[:0] = [name] if name and name not in own else []
    return [*map(" ".join, parts)]


def _spread(row: Row, lower: Row) -> list[str]:
    """Give a group's name to each of its columns. A CSV file or a PDF doesn't say which."""
    names = [cell.strip() for cell in row]
    if any(cell is COVERED for cell in row):
        for at in range(1, len(row)):
            names[at] = names[at - 1] if row[at] is COVERED else names[at]
        return names
    columns = [at for at in filled(lower) if at or names[0]]
    groups = [names[at] for at in columns if names[at]]
    below = [lower[at] for at in columns]
    if len(groups) > 1 and below == below[: (size := len(columns) // len(groups))] * len(groups):
        in_turn = (group for group in groups for _ in range(size))
        by_column = dict(zip(columns, in_turn, strict=True))
        return [by_column.get(at, name) for at, name in enumerate(names)]
    group = ""
    for before, at in zip_longest([None, *columns[:-1]], columns, fillvalue=0) if columns else ():
        # The first line of a name that wraps has another beside it, or goes on in lower case.
        is_wrapped = lower[at][0].islower() or (before is not None and row[before].strip())
        group = group if not names[at] else "" if is_wrapped else names[at]
        names[at] = names[at] or group
    return names
