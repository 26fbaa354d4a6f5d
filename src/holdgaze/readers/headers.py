"""From a grid of cells, in any format, to a table with a caption and one row of column names."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise, takewhile, zip_longest
from statistics import median_high
from typing import TypeAlias

from holdgaze.core.cells import as_number, is_missing
from holdgaze.core.tables import Cells
from holdgaze.readers.spans import COVERED, with_columns_joined, with_spans_repeated

Row: TypeAlias = Sequence[str]
UNIT_NOTE = re.compile(
    r"(?i)\([^()]{0,40}(?:thousand|million|billion|000)[^()]{0,60}\)"
    r"|^\W*(?:\w+ ){0,3}in (?:\S+ )?(?:thousand|million|billion).{0,60}"
)
_SAMPLE_ROWS = 30
_YEAR = re.compile(r"(?<![\d.,])(?:19|20)\d\d(?![\d.,]?\d)")
_PERIOD = re.compile(rf"(?i){_YEAR.pattern}|\bended\b")
_MOST_YEARS_APART = 5  # in a header. Other numbers that look like years are figures


def table_of(rows: Sequence[Row]) -> Cells:
    """Find the titles and the header. Each other row stays one row, in its order."""
    rows = with_columns_joined(rows)
    width = max(map(len, rows[:_SAMPLE_ROWS]), default=0)
    top = [[*row, *[""] * (width - len(row))] for row in rows[:_SAMPLE_ROWS]]
    if len(top) < 2:
        return Cells(rows)
    usual, start = median_high(len(filled(row)) for row in top[len(top) // 2 :]), 0
    while start + 1 < len(top) and _is_title(top[start], top[start + 1 :], usual):
        start += 1
    end = start + 1
    while end + 1 < len(top) and _extends_header(top[start:end], top[end], top[end + 1 :]):
        end += 1
    units = [row for row in top[start + 1 : end] if _is_unit_note(row)]
    header = [top[start], *(row for row in top[start + 1 : end] if row not in units)]
    caption = "\n".join(" ".join(" ".join(row).split()) for row in (*top[:start], *units))
    return Cells([_names(header), *with_spans_repeated(rows[end:])], caption=caption)


def stacked(rows: Sequence[Row]) -> list[slice]:
    """Cut a grid where its header begins again, as it may for another year."""
    header = [*takewhile(lambda row: not any(map(is_figure, row)), rows[:_SAMPLE_ROWS])]
    names, starts = {cell for row in header for cell in row[1:] if cell}, [0]
    runs = groupby(range(len(header), len(rows)), lambda at: not rows[at][0].strip())
    for places in ([*run] for has_no_label, run in runs if has_no_label and header):
        upper = [at for at in places if not any(map(is_figure, rows[at]))]
        cells = {cell for at in upper for cell in rows[at] if cell}
        if cells & names and cells - names and places[-1] + 1 < len(rows):
            starts.append(upper[0])
    return [slice(*ends) for ends in pairwise([*starts, len(rows)])]


def filled(row: Row) -> list[int]:
    return [at for at, cell in enumerate(row) if cell.strip()]


def is_figure(cell: str) -> bool:
    """Tell whether it is an amount. A year, or "12 months", may be a column's name."""
    number = as_number(cell := cell.strip())
    return bool(number and not _YEAR.match(cell) and not re.search(r"[a-z]{3}", number.unit))


def _is_unit_note(row: Row) -> bool:
    return len(filled(row)) == 1 and bool(UNIT_NOTE.search("".join(row)))


def _is_title(row: Row, below: Sequence[Row], usual: int) -> bool:
    """Tell whether it is about the whole table: a title, a unit, or a label and its value."""
    places, following = filled(row), below[0]
    if len(places) >= usual:
        return False
    if places == [0] or _is_unit_note(row):
        return True
    if places == [0, 1] and following[0].strip() and row[0].rstrip().endswith(":"):
        return True
    if not _extends_header([row], following, below[1:]):
        is_sparse = 2 * len(places) < usual or (places == [0, 1] and bool(re.search(r"\d", row[1])))
        return is_sparse and not (places[0] and any(map(is_figure, following)))
    if len(places) > 1:
        has_spans = any(cell is COVERED for cell in row)
        return 2 * len(places) < usual and 0 in places and 0 in filled(following) and not has_spans
    # A name that stands over every column tells none from another.
    (at,), named = places, [each for each in filled(following) if each]
    if any(cell is COVERED for cell in row) and len(named) > 1:
        return all(each == at or row[each] is COVERED for each in named)
    is_of_a_period = _PERIOD.search(row[at]) or all(_PERIOD.search(following[n]) for n in named)
    return bool(is_of_a_period) or (at == named[0] if len(named) > 1 else usual > 2)


def _extends_header(above: Sequence[Row], row: Row, below: Sequence[Row]) -> bool:
    """Tell whether `row` has more of the columns' names, and is no record."""
    if not below or any(is_figure(cell) for each in (*above, row) for cell in each):
        return False
    if _is_unit_note(row):
        return True
    named = [at for at in filled(row) if at]
    numeric = {at for record in below for at, cell in enumerate(record) if is_figure(cell)}
    if not numeric:
        return len(filled(above[-1])) > 1 and any(above[-1][at] is COVERED for at in named)
    over_figures = [row[at].strip() for at in named if at in numeric]
    if not over_figures or any(map(is_missing, over_figures)):
        return False
    has_no_label = row[0].strip() in ("", above[-1][0].strip())
    years = sorted({int(cell) for cell in over_figures if _YEAR.fullmatch(cell)})
    if any(later - year > _MOST_YEARS_APART for year, later in pairwise(years)):
        return False
    unnamed = {at for at in (0, *named) if not any(each[at].strip() for each in above)}
    if has_no_label or unnamed - {0} or UNIT_NOTE.search(row[0]):
        return True
    # Only the corner is empty, as in any table that compares things. So the rest must be figures.
    rest = (record[at].strip() for record in below for at in named)
    is_a_value = len(years) == 1 or any(cell.lower() in ("yes", "no") for cell in over_figures)
    return bool(unnamed) and not is_a_value and all(is_missing(c) or as_number(c) for c in rest)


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
