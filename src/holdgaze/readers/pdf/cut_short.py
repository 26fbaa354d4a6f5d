"""A table of which liteparse found only a corner, laid out again from its text."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import groupby

from holdgaze.core.tracks import Box
from holdgaze.readers.blocks import is_number
from holdgaze.readers.layout import Run, holds, lines, rows_of, union

# In heights of the text.
_LINE_STEP, _HEADER_STEP, _OVERHANG = 1.7, 2.5, 2


def whole_rows(area: Box, right: float, runs: Sequence[Run]) -> list[tuple[list[str], Box]] | None:
    """None unless more of it lies beyond `right`, where its last cell ends.

    That is any text in `area`, or figures on its rows further to the right.
    """
    text = [run for run in runs if not run.block]
    beside = [run for run in text if area[1] <= run.middle <= area[3] and run.box[0] > area[2]]
    if beside and all(is_number(run.text.strip(". ")) for run in beside):
        area = union([area, *(run.box for run in beside)])
    inside = [run for run in text if holds(area, run.box)]
    if sum(run.box[0] > right for run in inside) < 2:
        return None
    reach = area[0], area[2] + _OVERHANG * inside[0].size
    over = [run for run in text if run.box[2] >= reach[0] and run.box[0] <= reach[1]]
    inside += _adjoining(inside, rows_of(e for e in over if e.middle > area[3]), _LINE_STEP)
    above = rows_of(run for run in over if run.middle < area[1])
    inside += _adjoining(inside, above[::-1], _HEADER_STEP)
    starts = [left for left, _ in _columns(inside)]
    rows: list[dict[int, list[Run]]] = []
    for line in rows_of(inside):
        line.sort(key=lambda run: run.box[0])
        cells = {
            at - 1: [*own]
            for at, own in groupby(line, lambda run: bisect_right(starts, run.box[0]))
        }
        # And not a cell's second line, which in the first column is indented.
        is_record = line[0].box[0] < starts[0] + line[0].size / 2 or 2 * len(cells) > len(starts)
        if not rows or (is_record and cells.keys() & rows[-1].keys()):
            rows.append({})
        for at, own in cells.items():
            rows[-1].setdefault(at, []).extend(own)
    return [
        (
            [_text(row.get(at, ())) for at in range(len(starts))],
            union(run.box for own in row.values() for run in own),
        )
        for row in rows
    ]


def _adjoining(table: Sequence[Run], lines: Sequence[list[Run]], step: float) -> list[Run]:
    """The lines up to the first that stands apart from the table, or crosses one of its gutters."""
    taken: list[Run] = []
    for line in lines:
        so_far = [*table, *taken]
        is_next = min(abs(line[0].middle - run.middle) for run in so_far) < step * line[0].size
        if not is_next or len(_columns([*so_far, *line])) < len(_columns(so_far)):
            break
        taken += line
    return taken


def _columns(runs: Sequence[Run]) -> list[tuple[float, float]]:
    """The stretches across the page that text covers."""
    spans: list[tuple[float, float]] = []
    for run in sorted(runs, key=lambda run: run.box[0]):
        left, right = run.box[::2]
        if spans and left < spans[-1][1] + run.size / 2:
            left, right = spans[-1][0], max(spans.pop()[1], right)
        spans.append((left, right))
    return spans


def _text(runs: Sequence[Run]) -> str:
    return " ".join(line.text.replace(" | ", " ") for line in lines(runs))
