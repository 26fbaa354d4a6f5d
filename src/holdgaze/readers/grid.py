"""A sheet of cells as people lay it out: titles on top, margins, empty rows, several tables."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby, zip_longest
from statistics import median_high
from typing import NamedTuple

from holdgaze.core.cells import as_date, as_number
from holdgaze.core.tables import Cells, exact
from holdgaze.readers.blocks import is_number

_SAMPLE_ROWS = 30


class _Row(NamedTuple):
    number: int  # as the spreadsheet shows it
    cells: Sequence[str]


def tables(rows: Iterable[Sequence[str]]) -> Iterator[Cells]:
    seen: dict[str, str] = {}  # most cells repeat another, and then share its memory
    filled = [
        _Row(number, [seen.setdefault(cell, cell) if type(cell) is str else cell for cell in cells])
        for number, cells in enumerate(rows, 1)
        if _filled(cells)
    ]
    seen.clear()
    for strip in _side_by_side(filled):
        header: Sequence[str] = ()
        for band in _stacked(strip):
            for own in _side_by_side(band):
                yield (table := _table(own, header if own is band else ()))
                header = table.rows[0]


def _side_by_side(rows: list[_Row]) -> Iterator[list[_Row]]:
    """Cut at each empty column that has a table on both sides, and is not a spacer inside one."""
    used = {at for row in rows for at, cell in enumerate(row.cells) if cell.strip()}
    width = max(used, default=-1) + 1
    runs = [[*run] for is_used, run in groupby(range(width), used.__contains__) if is_used]

    def part(start: int, end: int) -> list[_Row]:
        cut = (_Row(number, cells[start:end]) for number, cells in rows)
        return [row for row in cut if _filled(row.cells)]

    start = 0
    for run in runs[1:]:
        left, right = part(start, run[0]), part(run[0], run[-1] + 1)
        is_wide = len(run) > 1 and len(used.intersection(range(start, run[0]))) > 1
        has_own_labels = any(not as_number(row.cells[0].strip()) for row in right[-2:])
        if is_wide and len(right) > 1 and (has_own_labels or left[-1].number != right[-1].number):
            yield left
            start = run[0]
    if rows:
        yield part(start, width) if start else rows


def _stacked(rows: list[_Row]) -> Iterator[list[_Row]]:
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


def _table(rows: list[_Row], header_above: Sequence[str]) -> Cells:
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
