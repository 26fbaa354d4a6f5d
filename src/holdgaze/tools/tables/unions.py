"""Tables that are parts of one, such as a sheet for each month."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import PurePosixPath

from holdgaze.core.columns import Column
from holdgaze.core.tables import Table

_MOST_PARTS = 120
_EXAMPLES = 12


def parts_with(table: Table, tables: Sequence[Table]) -> list[Table]:
    """Those with its columns in its file; or in any, if no two cover the same dates.

    Otherwise another file may be a copy or a later edition, whose rows would count twice.
    """
    alike = [each for each in tables if each is table or _is_alike(table, each)]
    parts = alike if _follow_in_time(alike) else [each for each in alike if each.path == table.path]
    return parts if len(parts) <= _MOST_PARTS else [table]


def _is_alike(one: Table, other: Table) -> bool:
    if not one.header or one.header.casefold() != other.header.casefold():
        return False
    own, theirs = (
        {c.name.casefold(): _kind(c) for c in t.columns if c.distinct} for t in (one, other)
    )
    is_named_once = len({each.name.casefold() for each in other.columns}) == len(other.columns)
    return is_named_once and all(own[name] == theirs[name] for name in own.keys() & theirs)


def _kind(column: Column) -> str:
    return "number" if column.is_number else "text" if column.type == "VARCHAR" else "date"


def _follow_in_time(tables: Sequence[Table]) -> bool:
    dates = [next((c for c in table.columns if _kind(c) == "date"), None) for table in tables]
    spans = sorted(tuple(column.examples) for column in dates if column)
    return len(spans) == len(tables) and all(one[1] < other[0] for one, other in pairwise(spans))


def labels(parts: Sequence[Table]) -> tuple[str, list[str]]:
    """The name and the values of the column that says which part a row is from."""
    options = {
        "sheet": [each.sheet or "" for each in parts],
        "file": [PurePosixPath(each.path).stem for each in parts],
        "caption": [each.caption for each in parts],
    }
    return max(options.items(), key=lambda option: len(set(option[1])))


def united(parts: Sequence[Table]) -> Table:
    """As one table, whose last column is that of `labels`."""
    if len(parts) == 1:
        return parts[0]
    by_name: dict[str, list[Column]] = {}
    for column in (each for part in parts for each in part.columns if each.distinct):
        by_name.setdefault(column.name.casefold(), []).append(column)
    name, values = labels(parts)
    label = Column(name, examples=values[:_EXAMPLES], distinct=len(set(values)))
    columns, rows = [*map(_merged, by_name.values()), label], sum(each.row_count for each in parts)
    return replace(parts[0], caption="", sheet=None, columns=columns, row_count=rows)


def _merged(columns: Sequence[Column]) -> Column:
    first = columns[0]
    examples = [*dict.fromkeys(each for column in columns for each in column.examples)]
    distinct = max(len(examples), *(each.distinct for each in columns))
    if first.type != "VARCHAR":
        examples.sort(key=float if first.is_number else str)
        examples = [examples[0], examples[-1]]
    units = sorted({each.unit for each in columns} - {""})
    doubts = [each.doubt for each in columns if each.doubt][:1]
    doubts += [f"It mixes {' and '.join(units)}, which were not converted."] * (len(units) > 1)
    return replace(
        first,
        unit=" or ".join(units),
        doubt=" ".join(doubts),
        examples=examples[:_EXAMPLES],
        distinct=distinct,
        empty=sum(each.empty for each in columns),
    )
