"""A sheet of cells as people lay it out: titles on top, margins, empty rows, several tables."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby, pairwise, zip_longest
from statistics import median_high

from holdgaze.core.cells import as_date, as_number
from holdgaze.core.tables import Cells, exact
from holdgaze.readers.blocks import is_number
from holdgaze.readers.sparse import Row, SparseRow, laid_out

_SAMPLE_ROWS = 30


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
    """Records under a label such as "South" go on with the header above."""
    cells = [row.cells for row in rows]
    sample = cells[:_SAMPLE_ROWS]
    usual = median_high(map(_filled, sample[len(sample) // 2 :]))
    captions = []
    while len(sample) > 1 and _is_caption(sample[0], usual):
        captions.append(" ".join(" ".join(sample.pop(0)).split()))
    if len(sample) > 2 and _names_groups(*sample[:3]):
        # A merged cell has its text in the first of its columns.
        upper = [*sample[0], *[""] * (len(sample[1]) - len(sample[0]))]
        groups: Iterator[str] = accumulate(upper, lambda group, cell: cell.strip() or group)
        sample[:2] = [
            [f"{group} {name}" for group, name in zip_longest(groups, sample[1], fillvalue="")]
        ]
    cells[:_SAMPLE_ROWS] = sample
    margin = min(next(at for at, cell in enumerate(row) if cell.strip()) for row in cells)
    numbers = [row.number for row in rows[-len(cells) :]]
    cells = [row[margin:] for row in cells] if margin else cells
    if header_above and not _could_be_header(cells[0]):
        return Cells([header_above, *cells], [0, *numbers], "\n".join(captions), goes_on=True)
    return Cells(cells, numbers, "\n".join(captions))


def _names_groups(upper: Sequence[str], lower: Sequence[str], record: Sequence[str]) -> bool:
    """Whether the header has two rows, of which the upper has gaps."""
    return _filled(upper) < _filled(lower) and not _numeric(lower) and bool(_numeric(record))


def _is_caption(row: Sequence[str], usual: float) -> bool:
    # A header of two columns may leave the first blank; a title never does.
    return 2 * _filled(row) < usual or (_filled(row) == 1 < usual and bool(row[0].strip()))


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
