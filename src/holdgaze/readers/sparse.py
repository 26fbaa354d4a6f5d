"""From the cells that a sheet has, wherever they lie, to rows whose size follows their number."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

SparseRow: TypeAlias = tuple[int, Mapping[int, str]]  # its number, and its cells by column, from 1
_WIDEST_GAP = 8  # empty columns
_MOST_PLACES_PER_CELL = 200  # a year's calendar with a name and one mark in each row has up to 183


class Row(NamedTuple):
    number: int  # as the spreadsheet shows it
    cells: Sequence[str]


class _Held(NamedTuple):
    number: int
    columns: tuple[int, ...]
    cells: list[str]


def laid_out(rows: Iterable[SparseRow]) -> list[Row]:
    """Put the cells in their columns, leaving out empty rows and narrowing wide gaps."""
    held, used = _held(rows)
    places = _places(used)
    widths = [
        max((places[column] + 1 for column in row.columns if column in places), default=0)
        for row in held
    ]
    if sum(widths) > _MOST_PLACES_PER_CELL * sum(len(row.cells) for row in held):
        return _listed(held)
    for row, width in zip(held, widths, strict=True):
        cells = [""] * width
        for column, cell in zip(row.columns, row.cells, strict=True):
            if column in places:
                cells[places[column]] = cell
        row.cells[:] = cells  # in place, or a long sheet would be in memory twice
    return [Row(row.number, row.cells) for row in held]


def _held(rows: Iterable[SparseRow]) -> tuple[list[_Held], set[int]]:
    """Collect the rows that have any text, and the columns that do."""
    # Most cells repeat another, and most rows have another's columns. They then share memory.
    texts: dict[str, str] = {}
    shapes: dict[tuple[int, ...], tuple[int, ...]] = {}
    held, used = [], set()
    for number, cells in rows:
        if filled := [column for column, cell in cells.items() if cell.strip()]:
            used.update(filled)
            columns = tuple(cells)
            shared = [
                texts.setdefault(cell, cell) if type(cell) is str else cell
                for cell in cells.values()
            ]
            held.append(_Held(number, shapes.setdefault(columns, columns), shared))
    return held, used


def _places(used: set[int]) -> dict[int, int]:
    """Give a place, from 0, to each column that is used or closely follows one that is."""
    ends = [0, *sorted(used), max(used, default=0) + _WIDEST_GAP + 1]
    kept = (
        column
        for start, end in pairwise(ends)
        for column in range(max(start, 1), min(end, start + _WIDEST_GAP + 1))
    )
    return {column: place for place, column in enumerate(kept)}


def _listed(rows: Sequence[_Held]) -> list[Row]:
    """Write cells that are too scattered for a table as one column, each with its heading."""
    headings = dict(zip(rows[0].columns, rows[0].cells, strict=True))
    listed = [Row(rows[0].number - 1, ["Cells"])]
    for row in rows:
        above = {} if row is rows[0] else headings
        cells = (
            f"{above[column]}: {cell}" if above.get(column) else cell
            for column, cell in sorted(zip(row.columns, row.cells, strict=True))
            if cell.strip()
        )
        listed.append(Row(row.number, ["; ".join(cells)]))
    return listed
