"""Merged cells, and statements that give a figure's currency sign or bracket a cell of its own."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, zip_longest

import regex

WIDEST_SPAN = 100
_SAMPLE_ROWS = 200
_AMOUNT = r"\(?[-−]?(?:\.?\d[\d,.' ]*|[-–—]+)"
_CODES = "CHF|EUR|GBP|USD|SEK|NOK|DKK|RMB"
_OPENING = regex.compile(rf"(?:\p{{Lu}}{{0,2}}\p{{Sc}}|{_CODES}) ?\(?\t(?:{_AMOUNT}\)?|(?i:n/?a))")
_CLOSING = regex.compile(rf"\p{{Sc}}? ?{_AMOUNT}[%)]?\t(?:\)? ?%|%?\))|{_AMOUNT}\)?\t€")
_SIGN = regex.compile(rf"\p{{Lu}}{{0,2}}[\p{{Sc}}%()]{{1,2}}|{_CODES}")


class _Covered(str):
    __slots__ = ()


# An empty place that the merged cell to its left covers. Only `is` tells it from any other.
COVERED = _Covered()


def with_columns_joined(rows: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
    """Join the columns that a reader sees as one, and drop those that only keep others apart."""
    sample = (cell for row in rows[:_SAMPLE_ROWS] for cell in row)
    if not any(cell is COVERED or _SIGN.fullmatch(cell.strip()) for cell in sample):
        return rows
    columns = _joined([*zip_longest(*rows, fillvalue="")], is_one_figure)
    columns = _joined(columns, lambda left, right: right is COVERED and left is not COVERED)
    return [*zip(*(column for column in columns if "".join(column).strip()), strict=True)]


def with_spans_repeated(rows: Sequence[Sequence[str]]) -> list[Sequence[str]]:
    """Write a merged cell in each place that it covers, unless it is its row's label."""

    def repeated(row: Sequence[str]) -> list[str]:
        rest: Iterable[str] = accumulate(
            row[1:], lambda left, cell: left if cell is COVERED else cell
        )
        return [*row[:1], *rest]

    return [repeated(row) if any(cell is COVERED for cell in row) else row for row in rows]


def is_one_figure(left: str, right: str) -> bool:
    pair = f"{left.strip()}\t{right.strip()}"
    return bool(_OPENING.fullmatch(pair) or _CLOSING.fullmatch(pair))


def _joined(
    columns: Sequence[Sequence[str]], are_tied: Callable[[str, str], bool]
) -> list[Sequence[str]]:
    """Join neighbours that some row ties together, if no row has a value of its own in each."""

    def one_cell(left: str, right: str) -> str | None:
        if not (left.strip() and right.strip()) or left == right:
            return right if right.strip() else left
        return (
            (" " if left[-1].isalpha() else "").join([left.strip(), right.strip()])
            if is_one_figure(left, right)
            else None
        )

    joined = [*columns[:1]]
    for column in columns[1:]:
        if any(map(are_tied, joined[-1], column)):
            cells = [*map(one_cell, joined[-1], column)]
            if None not in cells:
                joined[-1] = [cell for cell in cells if cell is not None]
                continue
        joined.append(column)
    return joined
