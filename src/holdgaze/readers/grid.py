"""A sheet of cells as people lay it out: titles on top, margins, empty rows, several tables."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, groupby, islice, zip_longest
from operator import itemgetter
from statistics import median_high

from holdgaze.core.records import Block, BlockKind
from holdgaze.readers.blocks import is_number, table_row

_SAMPLE_ROWS = 30


@dataclass(frozen=True)
class Table:
    captions: list[str]  # the lines above its header
    block: Block


def tables(rows: Iterable[Sequence[str]]) -> Iterator[Table]:
    """`rows` is read once, and only the text of each is kept."""
    header: Sequence[str] = ()
    for _, own in groupby(_numbered_by_table(rows), key=itemgetter(0)):
        table, header = _table((row for _, row in own), header)
        yield table


def _numbered_by_table(rows: Iterable[Sequence[str]]) -> Iterator[tuple[int, Sequence[str]]]:
    """Rows that aren't empty. After a gap, a row of words under rows of numbers starts a table."""
    number = 0
    after_gap = False
    had_numbers: list[int] = []
    for row in rows:
        if not any(cell.strip() for cell in row):
            after_gap = True
            continue
        numbers = [at for at, cell in enumerate(row) if is_number(cell)]
        if after_gap and had_numbers and _could_be_header(row) and _replaces(row, had_numbers):
            number += 1
        after_gap, had_numbers = False, numbers
        yield number, row


def _could_be_header(row: Sequence[str]) -> bool:
    """It has no numbers, or several and all of them years."""
    numbers = [cell.strip() for cell in row if is_number(cell)]
    return len(numbers) != 1 and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in numbers)


def _replaces(row: Sequence[str], numeric_columns: Sequence[int]) -> bool:
    """A lone title, or words where the numbers were. A record with missing numbers is neither."""
    return _filled(row) == 1 or all(at < len(row) and row[at].strip() for at in numeric_columns)


def _table(
    rows: Iterator[Sequence[str]], header_above: Sequence[str]
) -> tuple[Table, Sequence[str]]:
    """The table and its header. Records under a label such as "South" go on with the one above."""
    sample = list(islice(rows, _SAMPLE_ROWS))
    usual = median_high(map(_filled, sample[len(sample) // 2 :]))
    captions = []
    while len(sample) > 1 and _is_caption(sample[0], usual):
        captions.append(" ".join(" ".join(sample.pop(0)).split()))
    if header_above and not _could_be_header(sample[0]):
        sample.insert(0, header_above)
    if len(sample) > 2 and _names_groups(*sample[:3]):
        # A merged cell has its text in the first of its columns.
        groups: Iterator[str] = accumulate(sample[0], lambda group, cell: cell.strip() or group)
        sample[:2] = [
            [f"{group} {name}" for group, name in zip_longest(groups, sample[1], fillvalue="")]
        ]
    margin = min(next(at for at, cell in enumerate(row) if cell.strip()) for row in sample)
    lines = (table_row(row if any(row[:margin]) else row[margin:]) for row in chain(sample, rows))
    return Table(captions, Block("\n".join(lines), BlockKind.TABLE)), sample[0]


def _names_groups(upper: Sequence[str], lower: Sequence[str], record: Sequence[str]) -> bool:
    """Whether the header has two rows, of which the upper has gaps."""
    return (
        _filled(upper) < _filled(lower)
        and not any(map(is_number, lower))
        and any(map(is_number, record))
    )


def _is_caption(row: Sequence[str], usual: float) -> bool:
    # A header of two columns may leave the first blank; a title never does.
    return 2 * _filled(row) < usual or (_filled(row) == 1 < usual and bool(row[0].strip()))


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
