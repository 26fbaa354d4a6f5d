"""The tables that liteparse finds, checked and mended."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import mean, mode
from typing import Any

from holdgaze.core.records import Block, BlockKind, Region
from holdgaze.core.tables import CELL_SEPARATOR, table_row
from holdgaze.core.tracks import Box
from holdgaze.readers.headers import is_figure, stacked, table_of
from holdgaze.readers.layout import Run, area_of, columns_of, holds, is_right_to_left, lines, union
from holdgaze.readers.pdf.aligned import aligned_tables
from holdgaze.readers.pdf.text_layer import TextLayer, box_of

# liteparse sometimes takes columns of prose for a table. Their "cells" are far longer than this.
_MOST_WORDS_A_CELL = 80
_LARGER = 1.15  # in area

_LEADER = re.compile(r"(?:\. ?){4,}")  # dots that lead the eye to the next cell

Row = tuple[list[str], Box]


def with_tables(
    layer: TextLayer, strokes: Sequence[Box], mended: Callable[[Run], Run]
) -> Sequence[Run]:
    """Replace the runs of each table by one that holds it."""
    # A table that holds one of these is read as lines: its cells would lack it, or misorder it.
    misread = [box_of(field.rect) for field in layer.parsed.form_fields or () if field.rect]
    misread += [run.box for run in layer.runs if is_right_to_left(run.text)]

    def with_table(
        runs: Sequence[Run], rows: Sequence[Row], *, may_overlap: bool = False
    ) -> Sequence[Run]:
        area = union(box for _, box in rows) if rows else None
        taken = [*misread, *(run.box for run in runs if run.block and not may_overlap)]
        if not area or any(holds(area, box) or holds(box, area) for box in taken):
            return runs
        # A run goes only if the cells really hold its words: nothing on the page may be lost.
        held = " ".join(cell for cells, _ in rows for cell in cells)
        kept = [
            r
            for r in runs
            if r.block or not (holds(area, r.box) and all(word in held for word in r.text.split()))
        ]
        parts = (rows[part] for part in stacked([cells for cells, _ in rows]))
        return [
            *kept,
            *(
                Run("", union(box for _, box in own), 1.0, block=_block(own, layer))
                for own in parts
            ),
        ]

    # With no grid, liteparse merges records of figures, leaves out headers, or finds only a part.
    aligned = [
        [(cells, union(run.box for run in own)) for cells, own in rows]
        for column in columns_of(layer.runs)
        for rows in aligned_tables(column, mended)
    ]
    runs, found = layer.runs, [each for each in layer.parsed.blocks or () if each.kind == "table"]
    boxes = [box_of(table.bbox) for table in found]
    larger = [
        area
        for area in (union(box for _, box in rows) for rows in aligned)
        if area_of(area) > _LARGER * sum(area_of(box) for box in boxes if holds(area, box))
    ]
    trusted = [table for table in found if _is_trusted(table, strokes, larger)]
    for table in trusted:
        runs = with_table(runs, _rows(table, layer, strokes, mended), may_overlap=True)
    for rows in aligned:
        runs = with_table(runs, rows)
    for table in (table for table in found if table not in trusted):
        runs = with_table(runs, _rows(table, layer, strokes, mended))
    return runs


def _is_trusted(table: Any, strokes: Sequence[Box], larger: Sequence[Box]) -> bool:
    """Tell whether it has a grid or is of text, and is no mere part of a table of figures."""
    left, top, right, bottom = box = box_of(table.bbox)
    if any(holds(other, box) for other in larger):
        return False
    cells = [cell.text for row in table.rows for cell in row[1:] if cell.text]
    is_of_text = 3 * sum(not re.search(r"[^\W\d]{2}", cell) for cell in cells) < len(cells)
    upright = (each for each in strokes if each[3] - each[1] > each[2] - each[0] + 4)
    return is_of_text or any(holds((left + 4, top, right - 4, bottom), each) for each in upright)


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
            cells = block.cells and replace(
                block.cells, rows=[header.split(CELL_SEPARATOR), *block.cells.rows]
            )
            block = replace(block, text=f"{header}\n{block.text}", regions=regions, cells=cells)
        else:
            header = first
        yield block


def _rows(
    table: Any, layer: TextLayer, strokes: Sequence[Box], mended: Callable[[Run], Run]
) -> list[Row]:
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
    words = [word for word in layer.words if holds((left, top, right, bottom), word.box)]
    rules = [box[1] for box in strokes if box[0] < left + 4 and right - 4 < box[2]]
    rows = []
    # A cell's box may cover only its first line, so a row reaches down to the next.
    for cells, box, end in zip(found, boxes, [*(box[1] for box in boxes[1:]), bottom], strict=True):
        own = [word for word in words if box[1] <= word.middle < end]
        area = union([box, *(word.box for word in own)])
        places = (box_of(cell.bbox) if cell.bbox else area for cell in cells)
        texts = [
            mended(Run(c.text, place, 1.0)).text for c, place in zip(cells, places, strict=True)
        ]
        # liteparse takes a row with no label for the rest of the one above, despite a rule.
        cuts = sorted(rule for rule in rules if area[1] + 4 < rule < area[3] - 4)
        bands = [[w for w in own if a <= w.middle < b] for a, b in pairwise([top, *cuts, bottom])]
        if len(bands := [*filter(None, bands)]) > 1:
            for band in bands:
                texts = [
                    " ".join(mended(e).text for e in stack) for stack in _by_column(band, cells)
                ]
                rows.append((texts, union(word.box for word in band)))
        else:
            rows += _unstacked(cells, own) or [(texts, area)]
    return rows


def _is_record(cells: Sequence[str], header: Sequence[str]) -> bool:
    return _is_numeric(cells) or (len(cells) == len(header) and any(map(is_figure, cells)))


def _is_numeric(cells: Iterable[str]) -> bool:
    filled = [is_figure(cell) for cell in cells if cell]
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
    table = table_of(
        [[cell and _LEADER.sub(" ", cell).strip() for cell in cells] for cells, _ in rows]
    )
    boxes, records = [box for _, box in rows], len(table.rows) - 1
    boxes[: len(boxes) - records] = [union(boxes[: len(boxes) - records])]
    text, regions = "", []
    for line, box in zip(map(table_row, table.rows), boxes, strict=True):
        regions.append(Region(len(text), len(text) + len(line), layer.frame.fractions(box)))
        text += line + "\n"
    return Block(text.rstrip(), BlockKind.TABLE, 0, layer.number, tuple(regions), cells=table)
