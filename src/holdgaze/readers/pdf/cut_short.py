"""A table of which liteparse found only a corner, laid out again from its text."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import groupby

from holdgaze.core.tracks import Box
from holdgaze.readers.layout import Run, holds, lines, rows_of, union

_LINE_STEP = 1.7  # in heights of the text


def whole_rows(area: Box, right: float, runs: Sequence[Run]) -> list[tuple[list[str], Box]] | None:
    """None unless there is text in `area` beyond `right`, where its last cell ends."""
    inside = [run for run in runs if not run.block and holds(area, run.box)]
    if sum(run.box[0] > right for run in inside) < 2:
        return None
    spans = _columns(inside)
    below = (
        run
        for run in runs
        if run.middle > area[3] and area[0] <= run.box[2] and run.box[0] <= area[2]
    )
    for line in rows_of(below):
        is_next = line[0].middle - max(run.middle for run in inside) < _LINE_STEP * line[0].size
        if not is_next or len(_columns([*inside, *line])) < len(spans):  # it crosses a gutter
            break
        inside += line
    starts = [left for left, _ in _columns(inside)]
    rows: list[dict[int, list[Run]]] = []
    for line in rows_of(inside):
        line.sort(key=lambda run: run.box[0])
        cells = {
            at - 1: [*own]
            for at, own in groupby(line, lambda run: bisect_right(starts, run.box[0]))
        }
        is_record = 0 in cells or 2 * len(cells) > len(starts)  # and not a cell's second line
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
