"""The tables that liteparse finds, checked and mended."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from statistics import mean, mode
from typing import Any

from holdgaze.core.records import Block, BlockKind, Region
from holdgaze.core.tables import CELL_SEPARATOR, Cells, table_row
from holdgaze.core.tracks import Box
from holdgaze.readers.blocks import is_number
from holdgaze.readers.layout import Run, holds, is_right_to_left, lines, union
from holdgaze.readers.pdf.cut_short import whole_rows
from holdgaze.readers.pdf.text_layer import TextLayer, box_of

# liteparse sometimes takes columns of prose for a table. Their "cells" are far longer than this.
_MOST_WORDS_A_CELL = 80

_LEADER = re.compile(r"(?:\. ?){4,}")  # dots that lead the eye to the next cell

Row = tuple[list[str], Box]


def with_tables(layer: TextLayer) -> Sequence[Run]:
    """The page's runs, with those of each table replaced by one that holds it."""
    runs = layer.runs
    # A table that holds one of these is read as lines: its cells would lack it, or misorder it.
    misread = [box_of(field.rect) for field in layer.parsed.form_fields or () if field.rect]
    misread += [run.box for run in runs if is_right_to_left(run.text)]
    for table in layer.parsed.blocks or ():
        if table.kind != "table" or not (rows := _rows(table, layer, runs)):
            continue
        if any(holds(box_of(table.bbox), box) for box in misread):
            continue
        cells = (cell for row in (table.header or (), *table.rows) for cell in row if cell.bbox)
        right = max(box_of(cell.bbox)[2] for cell in cells)
        rows = whole_rows(box_of(table.bbox), right, runs) or rows
        area = union(box for _, box in rows)
        # A run goes only if the cells really hold its words: nothing on the page may be lost.
        held = Counter(word for cells, _ in rows for cell in cells for word in cell.split())
        kept = []
        for run in runs:
            words = Counter(run.text.replace("^", "").split())
            if run.block or not (holds(area, run.box) and words <= held):
                kept.append(run)
            else:
                held.subtract(words)
        runs = [*kept, Run("", area, 1.0, block=_block(rows, layer))]
    return runs


def with_continued_headers(blocks: Iterable[Block]) -> Iterator[Block]:
    """A table that opens with numbers, straight after another, takes that one's header."""
    header = None
    for block in blocks:
        first = block.text.partition("\n")[0]
        if block.kind is not BlockKind.TABLE:
            header = header if len(block.text) < 30 else None  # a page number may come between
        elif header and _is_record(first.split(" | "), header.split(" | ")):
            shift = len(header) + 1
            regions = tuple(
                Region(start + shift, end + shift, box) for start, end, box in block.regions
            )
            cells = block.cells and Cells([header.split(CELL_SEPARATOR), *block.cells.rows])
            block = replace(block, text=f"{header}\n{block.text}", regions=regions, cells=cells)
        else:
            header = first
        yield block


def _rows(table: Any, layer: TextLayer, runs: Sequence[Run]) -> list[Row]:
    found = [
        row
        for row in (table.header, *table.rows)
        if row and any(cell.bbox and cell.text for cell in row)
    ]
    longest = max((len(cell.text.split()) for row in found for cell in row), default=0)
    if not 0 < longest <= _MOST_WORDS_A_CELL:
        return []
    boxes = [union(box_of(cell.bbox) for cell in row if cell.bbox) for row in found]
    left, top, right, bottom = union([*boxes, box_of(table.bbox)])
    words = [
        Run(word.text, box_of(word), max(word.height, 1.0))
        for item in layer.parsed.text_items
        if holds((left, top, right, bottom), box_of(item))
        for word in item.words or [item]
    ]
    rows = []
    # A cell's box may cover only its first line, so a row reaches down to the next.
    for cells, box, end in zip(found, boxes, [*(box[1] for box in boxes[1:]), bottom], strict=True):
        own = [word for word in words if box[1] <= word.middle < end]
        rows += _unstacked(cells, own) or [
            ([cell.text for cell in cells], union([box, *(word.box for word in own)]))
        ]
    if not table.header and any(map(is_number, rows[0][0])):
        # liteparse leaves out a header that a rule sets apart: a line with a run over each column.
        start = boxes[0][1]
        above = [
            run
            for run in runs
            if run.text and holds((left, start - 2 * run.size, right, start), run.box)
        ]
        names = [" ".join(line.text for line in stack) for stack in _by_column(above, found[0])]
        if sum(map(bool, names)) >= max(2, len(names) - 1) and not _is_numeric(names):
            rows.insert(0, (names, union(run.box for run in above)))
    return rows


def _is_record(cells: Sequence[str], header: Sequence[str]) -> bool:
    return _is_numeric(cells) or (len(cells) == len(header) and any(map(is_number, cells)))


def _is_numeric(cells: Iterable[str]) -> bool:
    filled = [is_number(cell) for cell in cells if cell]
    return bool(filled) and mean(filled) >= 0.5


def _by_column(runs: Iterable[Run], cells: Sequence[Any]) -> list[list[Run]]:
    """For each cell, the lines made of the runs that are nearer to it than to any other."""
    spans = {at: box_of(cell.bbox)[::2] for at, cell in enumerate(cells) if cell.bbox}
    columns: list[list[Run]] = [[] for _ in cells]
    for run in runs:
        centre = (run.box[0] + run.box[2]) / 2
        distances = {at: max(left - centre, centre - right) for at, (left, right) in spans.items()}
        columns[min(distances, key=distances.__getitem__)].append(run)
    return [lines(column) for column in columns]


def _unstacked(cells: Sequence[Any], words: Sequence[Run]) -> list[Row]:
    """Rows with no rule between them come as one, each cell a stack of numbers. Take them apart."""
    stacks = {
        at: stack
        for at, (cell, stack) in enumerate(zip(cells, _by_column(words, cells), strict=True))
        if len(stack) > 1 and " ".join(line.text for line in stack) == cell.text
    }
    depth = mode(map(len, stacks.values())) if stacks else 0
    stacks = {at: stack for at, stack in stacks.items() if len(stack) == depth}
    if len(stacks) < 2 or not _is_numeric(stack[-1].text for stack in stacks.values()):
        return []
    return [
        (
            # Any other cell spans the rows.
            [stacks[at][line].text if at in stacks else cell.text for at, cell in enumerate(cells)],
            union(stack[line].box for stack in stacks.values()),
        )
        for line in range(depth)
    ]


def _block(rows: Sequence[Row], layer: TextLayer) -> Block:
    rows = [([_LEADER.sub(" ", cell).strip() for cell in cells], box) for cells, box in rows]
    if (
        len(rows) > 2
        and 2 * sum(map(bool, rows[0][0])) < sum(map(bool, rows[1][0]))
        and not _is_numeric(rows[1][0])
    ):
        # A sparse row over the header names groups of its columns.
        (groups, upper), (names, lower) = rows[:2]
        merged = [
            f"{group} {name}".strip() for group, name in zip_longest(groups, names, fillvalue="")
        ]
        rows[:2] = [(merged, union([upper, lower]))]
    text = ""
    regions = []
    for cells, box in rows:
        line = table_row(cells)
        regions.append(Region(len(text), len(text) + len(line), layer.frame.fractions(box)))
        text += line + "\n"
    written = Cells([cells for cells, _ in rows])
    return Block(text.rstrip(), BlockKind.TABLE, 0, layer.number, tuple(regions), cells=written)
