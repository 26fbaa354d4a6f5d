"""A sheet of cells as people lay it out: titles on top, margins, empty rows, several tables."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from holdgaze.core.cells import as_date, as_number
from holdgaze.core.tables import Cells, exact
from holdgaze.readers.blocks import is_number
from holdgaze.readers.headers import table_of
from holdgaze.readers.sparse import Row, SparseRow, laid_out


def tables(rows: Iterable[SparseRow]) -> Iterator[Cells]:
    for strip in _side_by_side(laid_out(rows)):
        header: Sequence[str] = ()
        for band in _stacked(strip):
            for own in _side_by_side(band):
                yield (table := _table(own, header if own is band else ()))
                header = table.rows[0]


def _side_by_side(rows: list[Row]) -> Iterator[list[Row]]:
    """Cut at each empty column that has a table on both sides, and is not a spacer inside one."""
    last_rows = {
        at: row.number for row in rows for at, cell in enumerate(row.cells) if cell.strip()
    }
    width = max(last_rows, default=-1) + 1
    runs = [[*run] for is_used, run in groupby(range(width), last_rows.__contains__) if is_used]
    start, left_columns, left_last_row = 0, 0, 0
    # Short rows drop out on the way, or each of many runs would cost a pass over all the rows.
    from_start = from_run = rows
    for before, run in pairwise(runs):
        left_columns += len(before)
        left_last_row = max(left_last_row, *(last_rows[at] for at in before))
        from_run = [row for row in from_run if len(row.cells) > run[0]]
        right = _part(from_run, run[0], run[-1] + 1)
        is_wide = len(run) > 1 and left_columns > 1
        has_own_labels = any(not as_number(row.cells[0].strip()) for row in right[-2:])
        if is_wide and len(right) > 1 and (has_own_labels or left_last_row != right[-1].number):
            yield _part(from_start, start, run[0])
            start, left_columns, left_last_row, from_start = run[0], 0, 0, from_run
    if rows:
        yield _part(from_start, start, width) if start else rows


def _part(rows: list[Row], start: int, end: int) -> list[Row]:
    cut = (Row(number, cells[start:end]) for number, cells in rows)
    return [row for row in cut if _filled(row.cells)]


def _stacked(rows: list[Row]) -> Iterator[list[Row]]:
    start = 0
    for at in range(1, len(rows)):
        is_after_gap = rows[at].number > rows[at - 1].number + 1
        above, below = rows[max(at - 2, start) : at], rows[at : at + 3]
        if is_after_gap and _starts_a_table(
            *([row.cells for row in each] for each in (above, below))
        ):
            yield rows[start:at]
            start = at
    yield rows[start:]


def _starts_a_table(above: Sequence[Sequence[str]], below: Sequence[Sequence[str]]) -> bool:
    """After a gap: words where the numbers were, or under a table of words, another shape."""
    first, *rest = below
    if _filled(first) == 1 and _numeric(above[-1]):  # a title, or a label such as "South"
        return _could_be_header(first)
    if _filled(first) == 1 and rest:
        first, *rest = rest
    if not _could_be_header(first):
        return False
    if numeric := _numeric(above[-1]):
        if len(above) > 1 and _numeric(first) and _could_be_header(above[-1]):
            return False  # years under years are more records
        is_narrower = bool(rest) and _numeric(rest[0]) not in ([], numeric)
        return is_narrower or all(at < len(first) and first[at].strip() for at in numeric)
    if len(above) < 2 or not rest or not 1 < _filled(above[0]) == _filled(above[1]):
        return False
    is_titled = first is not below[0]
    return bool(_numeric(rest[0]) and not _numeric(above[0])) or (
        _filled(above[1]) != _filled(first) == _filled(rest[0])
        and (is_titled or _filled(first) > _filled(above[0]))
    )


def _numeric(row: Sequence[str]) -> list[int]:
    return [at for at, cell in enumerate(row) if is_number(cell) or as_number(exact(cell).strip())]


def _could_be_header(row: Sequence[str]) -> bool:
    """It has no numbers, or several and all of them years, and doesn't start with a date."""
    if (
        as_date(next((exact(cell).strip() for cell in row if cell.strip()), ""))
        and _filled(row) > 1
    ):
        return False
    numbers = [row[at].strip() for at in _numeric(row)]
    return len(numbers) != 1 and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in numbers)


def _table(rows: list[Row], header_above: Sequence[str]) -> Cells:
    """Find its header. Records under a label such as "South" go on with the header above."""
    margin = min(next(at for at, cell in enumerate(row.cells) if cell.strip()) for row in rows)
    table = table_of([row.cells[margin:] if margin else row.cells for row in rows])
    numbers = [row.number for row in rows[-len(table.rows) :]]
    if header_above and not _could_be_header(rows[-len(table.rows)].cells):
        return Cells([header_above, *table.rows], [0, *numbers], table.caption, goes_on=True)
    return replace(table, numbers=numbers)


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
