"""Tables of figures with no grid, as in financial statements, found by how their cells line up."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeAlias

import regex

from holdgaze.readers.headers import UNIT_NOTE, filled, is_figure
from holdgaze.readers.layout import Run, rows_of, union
from holdgaze.readers.spans import COVERED, is_one_figure

Line: TypeAlias = list[Run]  # its cells, from the left
Span: TypeAlias = tuple[float, float]  # across the page
Row: TypeAlias = tuple[list[str], list[Run]]  # its cells, and what they were made of
# In heights of the text.
_WORD_GAP, _LINE_STEP, _ROW_STEP, _OFF_CENTRE = 0.7, 1.7, 3.5, 1.5
_WRAPPED = 0.9  # of the step between records: a cell's own lines are closer
_GAP = 1.25  # of the same step
_LARGER = 1.2  # type, than a record's
_FULL = 0.8  # of the room for a label
_SAME_PLACE = 1.5  # points
_HEADER_LINES = 8
_NIL = regex.compile(r"\p{Sc}? ?[–—-] ?%?")


def aligned_tables(runs: Sequence[Run], mended: Callable[[Run], Run]) -> Iterator[list[Row]]:
    """Find them in one column of a page."""
    lines, taken, start = [[*map(mended, _cells(line))] for line in rows_of(runs)], 0, 0
    while start < len(lines):
        end, columns = _records(lines, start)
        header = _header(lines[taken:start], lines[start], columns) if columns else []
        is_headed = len(columns) > 2 and any(len(line) >= len(columns) - 1 for line in header)
        if is_headed or sum(map(_is_record, lines[start:end])) > 1:
            yield _rows([*header, *lines[start:end]], columns)
            taken = end
        start = max(end, start + 1)


def _cells(line: Sequence[Run]) -> Line:
    cells: Line = []
    for run in sorted(line, key=lambda run: run.box[0]):
        gap = (run.box[0] - cells[-1].box[2]) / run.size if cells else 0
        is_sign = cells and is_one_figure(cells[-1].text, run.text)
        if cells and not run.block and (is_sign or (gap < _WORD_GAP and run.text != "$")):
            text = f"{cells[-1].text}{'' if is_sign or gap < 0.1 else ' '}{run.text}"
            cells[-1] = replace(cells[-1], text=text, box=union([cells[-1].box, run.box]))
        else:
            cells.append(run)
    return cells


def _is_record(line: Line) -> bool:
    return any(map(_is_value, line[1:]))


def _is_value(cell: Run) -> bool:
    return is_figure(cell.text) or bool(_NIL.fullmatch(cell.text))


def _step(upper: Line, lower: Line) -> float:
    return (lower[0].middle - upper[0].middle) / max(upper[0].size, lower[0].size)


def _records(lines: Sequence[Line], start: int) -> tuple[int, list[Span]]:
    """Find where the records from `start` end, and their columns. Labels may lie between them."""
    if not _is_record(lines[start]):
        return start, []
    end, columns, pitch = start + 1, _columns([], lines[start]), _LINE_STEP
    for at in range(end, len(lines)):
        line, step = lines[at], _step(lines[at - 1], lines[at])
        widened, has_label = _columns(columns, line), line[0].box[0] < columns[0][1]
        has_figures = any(map(_is_value, line[has_label:]))
        # Another table's header follows a gap, or a title.
        is_apart = step > _GAP * pitch or (len(lines[at - 1]) == 1 and has_label and end < at)
        is_a_header = is_apart and not has_figures and (len(line) > 1 or not has_label)
        is_a_title = line[0].size > _LARGER * lines[start][0].size
        if line[0].block or step > _ROW_STEP or is_a_header or is_a_title or _joins(columns, line):
            break
        if _is_record(line) or has_figures:
            pitch = step if end == at else pitch
            end, columns = at + 1, widened
        elif end == at and ((line[0].text[0].islower() and step < _LINE_STEP) or len(line) > 1):
            end += len(widened) == len(columns)
    return end, columns


def _columns(columns: Sequence[Span], line: Line) -> list[Span]:
    spans: list[Span] = []
    for left, right in sorted([*columns, *(cell.box[::2] for cell in line)]):
        if spans and left < spans[-1][1]:
            left, right = spans[-1][0], max(spans.pop()[1], right)
        spans.append((left, right))
    return spans


def _under(cell: Run, columns: Sequence[Span]) -> list[int]:
    return [
        at for at, span in enumerate(columns) if cell.box[0] < span[1] and span[0] < cell.box[2]
    ]


def _joins(columns: Sequence[Span], line: Line) -> bool:
    return any(len(_under(cell, columns)) > 1 for cell in line)


def _header(above: Sequence[Line], first: Line, columns: Sequence[Span]) -> list[Line]:
    """Take the lines above the first record, up to the last that names a column of figures."""
    lines, count = [first], 0
    for line in reversed(above[-_HEADER_LINES:]):
        is_prose = line[0].box[0] < columns[0][1] and line[0].box[2] > columns[1][0]
        is_apart = _step(line, lines[0]) > _ROW_STEP or line[0].size > _LARGER * first[0].size
        is_label = line[-1].box[0] < columns[0][1]
        if line[0].block or is_prose or is_apart or (is_label and count):
            break
        lines.insert(0, line)
        count = count if is_label else len(lines) - 1
    return lines[-1 - count : -1]


def _rows(lines: Sequence[Line], columns: Sequence[Span]) -> list[Row]:
    """Put each cell in its column, and join the lines of those that wrap."""
    steps = [_step(*pair) for pair in pairwise(lines)]
    between_records = [_step(*pair) for pair in pairwise(lines) if all(map(_is_record, pair))]
    pitch = min(between_records, default=max(steps))
    groups = [[lines[0]]]
    are_capitalised = not next(filter(_is_record, lines))[0].text[0].islower()
    for step, line in zip(steps, lines[1:], strict=True):
        last, has_record = groups[-1][-1], any(map(_is_record, groups[-1]))
        is_label = len(last) == 1 and last[0].box[0] < columns[0][1] and last[0].text[-1] != ":"
        is_full = last[0].box[2] - columns[0][0] > _FULL * (columns[1][0] - columns[0][0])
        runs_on = are_capitalised and line[0].text[0].islower() and line[0].box[0] < columns[0][1]
        is_indented = line[0].box[0] > last[0].box[0] + _SAME_PLACE
        if _is_record(line):
            figures = {_column_of(cell, columns) for cell in line[1:] if _is_value(cell)}
            above = {_column_of(cell, columns) for each in groups[-1] for cell in each}
            is_close = step < _WRAPPED * pitch or (
                is_label and (runs_on or (is_full and is_indented))
            )
            wraps = is_close and not has_record and above.isdisjoint(figures)
        else:
            # A group's name may be as close above its columns' names, but lines up with none.
            is_group = not has_record and (
                _joins(columns, last) or not all(_lines_up(cell, line) for cell in last)
            )
            is_close = step < _WRAPPED * pitch and (
                len(line) > 1 or not UNIT_NOTE.search(line[0].text)
            )
            wraps = (is_close and not is_group) or (runs_on and len(line) == 1)
        groups[-1:] = [[*groups[-1], line]] if wraps else [groups[-1], [line]]
    rows, in_the_header = [], True
    values = [cell for line in lines for cell in line[1:] if _is_value(cell)]
    for group in groups:
        cells, runs = [""] * len(columns), [cell for line in group for cell in line]
        for cell in runs:
            at = _column_of(cell, columns)
            cells[at] = f"{cells[at]} {cell.text}".strip()
        in_the_header &= not any(map(_is_record, group))
        is_centred = in_the_header and not any(_is_flush(cell, values) for cell in runs)
        rows.append((_with_spans(cells, runs, columns) if is_centred else cells, runs))
    return rows


def _with_spans(cells: list[str], runs: Sequence[Run], columns: Sequence[Span]) -> list[str]:
    """Spread each name over the widest run of free columns above whose middle it stands."""
    for at in filled(cells):
        left, _, right, _ = union(run.box for run in runs if _column_of(run, columns) == at)
        taken = [n for n, cell in enumerate(cells) if n != at and (cell or cell is COVERED)]
        start, end = (
            max([0, *(n for n in taken if n < at)]),
            min([len(cells), *(n for n in taken if n > at)]),
        )
        spans = [
            (first, last)
            for first in range(start + 1, at + 1)
            for last in range(end - 1, at - 1, -1)
            if abs(columns[first][0] + columns[last][1] - left - right)
            < 2 * _OFF_CENTRE * runs[0].size
        ]
        first, last = spans[0] if spans else (at, at)
        cells[first : last + 1] = [cells[at], *[COVERED] * (last - first)]
    return cells


def _lines_up(cell: Run, line: Line) -> bool:
    """Tell whether one of the line's cells has its left edge, its right edge or its centre."""
    offsets = (sum(cell.box[::2]) - sum(other.box[::2]) for other in line)
    return _is_flush(cell, line) or any(abs(offset) < 2 * _SAME_PLACE for offset in offsets)


def _is_flush(cell: Run, others: Line) -> bool:
    return any(abs(cell.box[at] - other.box[at]) < _SAME_PLACE for other in others for at in (0, 2))


def _column_of(cell: Run, columns: Sequence[Span]) -> int:
    """Choose the first column under it, or else the nearest. Only a label is in the first."""
    left, right = cell.box[::2]
    choices = range(left >= columns[0][1], len(columns))
    return min(choices, key=lambda at: max(columns[at][0] - right, left - columns[at][1], 0))
