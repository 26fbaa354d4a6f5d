"""Putting the text of a page, from a PDF or from OCR, in reading order.

Boxes here are in any unit that is the same across and down, with the origin at the top left.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import median

import regex

from holdgaze.core.records import Block
from holdgaze.core.tracks import Box

RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_FIGURE_IN_A_CELL = regex.compile(r"(?:^|\| )[\p{Sc}( ]*\d[\d,.]{2,}[)%]*(?: \||$)")
# In heights of the text.
_GUTTER = 0.6
_NARROWEST_COLUMN = 9
_CELL_GAP = 1.6


@dataclass(frozen=True)
class Frame:
    """A page as it would be with its text upright."""

    width: float
    height: float
    turns: int = 0  # clockwise quarter turns from that to the page as displayed

    def fractions(self, box: Box) -> Box:
        """`box` in fractions of the page as displayed."""
        left, top, right, bottom = (
            min(max(value / extent, 0.0), 1.0)
            for value, extent in zip(box, (self.width, self.height) * 2, strict=True)
        )
        for _ in range(self.turns % 4):
            left, top, right, bottom = 1 - bottom, left, 1 - top, right
        return left, top, right, bottom


@dataclass(frozen=True)
class Run:
    """Words on one line. A table or a figure is put in order as a run with a `block`."""

    text: str
    box: Box
    size: float
    bold: bool = False
    block: Block | None = None

    @property
    def middle(self) -> float:
        return (self.box[1] + self.box[3]) / 2


def lines_in_order(runs: Sequence[Run]) -> list[Run]:
    """Join them into whole lines: down each column, then on to the next."""
    return [line for column in columns_of(runs) for line in lines(column)]


def columns_of(runs: Sequence[Run]) -> list[list[Run]]:
    runs = sorted(runs, key=lambda run: run.middle)
    parts = _split_at_gutter(runs)
    return [column for part in parts for column in columns_of(part)] if parts else [runs]


def lines(runs: Iterable[Run]) -> list[Run]:
    """Join runs that stand side by side, top to bottom. A wide gap is kept, as between cells."""
    return [_joined(_as_read(row)) for row in rows_of(runs)]


def is_right_to_left(text: str) -> bool:
    """Whether most of its letters are, as in Arabic and Hebrew."""
    return not text.isascii() and 2 * len(RIGHT_TO_LEFT.findall(text)) > sum(map(str.isalpha, text))


def _as_read(row: Sequence[Run]) -> list[Run]:
    """Unicode's bidirectional order, by runs: a stretch in the other direction is turned round."""
    is_reversed = is_right_to_left("".join(run.text for run in row))

    def goes_against(run: Run) -> bool:
        return any(map(str.isalpha, run.text)) and is_right_to_left(run.text) != is_reversed

    ordered = sorted(row, key=lambda run: run.box[0], reverse=is_reversed)
    stretches = groupby(ordered, goes_against)
    return [
        run for against, own in stretches for run in ([_joined([*own][::-1])] if against else own)
    ]


def rows_of(runs: Iterable[Run]) -> list[list[Run]]:
    rows: list[list[Run]] = []
    for run in sorted(runs, key=lambda run: run.middle):
        first = rows[-1][0] if rows else None
        if (
            first
            and not (first.block or run.block)
            and run.middle - first.middle < max(first.size, run.size) / 2
        ):
            rows[-1].append(run)
        else:
            rows.append([run])
    return rows


def union(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def area_of(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def holds(outer: Box, inner: Box) -> bool:
    """Whether the centre of `inner` is inside `outer`."""
    across, down = (inner[0] + inner[2]) / 2, (inner[1] + inner[3]) / 2
    return outer[0] <= across <= outer[2] and outer[1] <= down <= outer[3]


def _joined(row: Sequence[Run]) -> Run:
    if len(row) == 1:
        return row[0]
    size = max(row, key=lambda run: len(run.text)).size
    text = row[0].text
    for left, right in pairwise(row):
        gap = max(right.box[0] - left.box[2], left.box[0] - right.box[2]) / size
        after_bullet = left is row[0] and len(left.text) <= 4
        text += " | " if gap > _CELL_GAP and not after_bullet else " " * (gap > 0.1)
        text += right.text
    return Run(text, union(run.box for run in row), size, all(run.bold for run in row))


def _split_at_gutter(runs: Sequence[Run]) -> list[Sequence[Run]] | None:
    """[above, left, right, below] for the longest stretch of the page that is set in columns."""
    if not (text := [run for run in runs if not run.block]):
        return None
    size = median(run.size for run in text)
    stretches = (
        stretch for edge in _column_edges(text, size) for stretch in _uncrossed(runs, edge, size)
    )
    for edge, start, end in sorted(stretches, key=lambda each: each[1] - each[2]):
        left = [run for run in runs[start:end] if run.box[0] < edge]
        right = [run for run in runs[start:end] if run.box[0] >= edge]
        if _are_columns(left, right, size):
            is_reversed = is_right_to_left("".join(run.text for run in left + right))
            return [runs[:start], *([right, left] if is_reversed else [left, right]), runs[end:]]
    return None


def _column_edges(runs: Sequence[Run], size: float) -> list[float]:
    """Places across the page where several runs start."""
    starts: dict[int, list[float]] = defaultdict(list)
    for run in runs:
        starts[round(run.box[0] / size)].append(run.box[0])
    return [min(lefts) for lefts in starts.values() if len(lefts) >= 2]


def _uncrossed(runs: Sequence[Run], edge: float, size: float) -> Iterator[tuple[float, int, int]]:
    """(edge, start, end) for each stretch of `runs` that leaves a gutter to the left of `edge`."""
    # A scan's lines start unevenly, so a run may begin a little before the edge.
    edge -= size * _GUTTER / 3
    start = 0
    for crosses, group in groupby(
        runs, lambda run: run.box[0] < edge < run.box[2] + size * _GUTTER / 3
    ):
        end = start + len(list(group))
        if not crosses and end - start >= 4:
            yield edge, start, end
        start = end


def _are_columns(left: Sequence[Run], right: Sequence[Run], size: float) -> bool:
    """Columns of prose are wide and filled. Labels beside values aren't, and are read across."""
    sides = [[line for line in lines(side) if not line.block] for side in (left, right)]
    fewest = min(map(len, sides))
    if fewest < 2:
        return False
    boxes = [union(run.box for run in side) for side in (left, right)]
    # The spaces of justified text line up now and then, but not for long.
    if boxes[1][0] - boxes[0][2] < size * (2 if fewest < 4 else 0.8 if fewest < 8 else 0):
        return False
    narrowest = min(box[2] - box[0] for box in boxes)
    if 3 * sum(bool(_FIGURE_IN_A_CELL.search(line.text)) for line in sides[1]) >= len(sides[1]):
        return False
    fill = [median(max(map(len, line.text.split(" | "))) for line in side) for side in sides]
    return narrowest >= _NARROWEST_COLUMN * size and max(fill) >= 25 and min(fill) >= 12
