"""Cutting a table that is too wide for a passage into several, side by side."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, zip_longest
from statistics import median_high

from holdgaze.core.records import Block, Region
from holdgaze.core.tables import CELL_SEPARATOR, table_row

_SAMPLE_ROWS = 15
_SHORT_KEY = 24  # tokens, with its header


def narrowed(block: Block, count_tokens: Callable[[str], int], room: int) -> Iterator[Block]:
    """Each part's header and a usual row fit in `room`. All have the first column, as a label."""
    header, *sample = block.text.split("\n", _SAMPLE_ROWS + 1)[: _SAMPLE_ROWS + 1]
    names = count_tokens(header)
    if not sample or (names < room // 2 and names + median_high(map(count_tokens, sample)) < room):
        yield block
        return
    columns = zip_longest(*(line.split(CELL_SEPARATOR) for line in (header, *sample)), fillvalue="")
    sizes = [
        (count_tokens(name) + 1, median_high(map(count_tokens, cells)) + 1)
        for name, *cells in columns
    ]
    groups = [*_groups(sizes, room)]
    lines = block.text.split("\n")
    rows = [line.split(CELL_SEPARATOR) for line in lines]
    groups[-1] += range(len(sizes), max(map(len, rows)))  # that the sample didn't reach
    for group in groups:
        own = [table_row(row[at] for at in group if at < len(row)) for row in rows]
        yield replace(block, text="\n".join(own), regions=_moved(block.regions, lines, own))


def _groups(sizes: Sequence[tuple[int, int]], room: int) -> Iterator[list[int]]:
    """`sizes` are the tokens of each column's name and of its usual cell."""
    key = [0] if sum(sizes[0]) <= _SHORT_KEY else []
    group = [0]
    for at in range(1, len(sizes)):
        names, cells = (sum(sizes[each][part] for each in (*group, at)) for part in (0, 1))
        if group != key and (names >= room // 2 or names + cells >= room):
            yield group
            group = [*key]
        group.append(at)
    yield group


def _moved(regions: Sequence[Region], old: Sequence[str], new: Sequence[str]) -> tuple[Region, ...]:
    """A region covers a row, or the whole table."""
    before, after = ([*accumulate((len(e) + 1 for e in rows), initial=0)] for rows in (old, new))
    place = dict(zip(before, after, strict=True))
    return tuple(
        Region(place.get(start, 0), place.get(end + 1, after[-1]) - 1, box)
        for start, end, box in regions
    )
