"""Tables as SQL and the LLM see them. Every name is cut down to letters, digits and underscores."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import regex
from sqlglot import exp
from sqlglot.dialects import DuckDB

from holdgaze.core.columns import Column
from holdgaze.core.records import TITLE_SEPARATOR
from holdgaze.core.tables import Table
from holdgaze.core.words import fold, stems
from holdgaze.tools.tables.unions import parts_with, united

ROW_ID = "row_id"
_NAME_CHARACTERS = 32
_SIGNS = str.maketrans({"%": " percent ", "#": " number "})
_RESERVED = {*DuckDB.Generator.RESERVED_KEYWORDS, ROW_ID}
_RESERVED |= {"left", "right", "full", "like", "is", "at", "by", "join", "cross", "natural"}
_MOST_DESCRIBED, _MOST_NAMED = 20, 80  # columns
_ORDERED = 200  # rows. In a longer table their order is rarely meant, and only misleads an LLM
_EXAMPLE_CHARACTERS = 90  # of one column
_TYPE_NAMES = {"VARCHAR": "TEXT", "BIGINT": "INT", "DOUBLE": "REAL", "DECIMAL": "REAL"}


@dataclass(frozen=True)
class Relation:
    name: str
    table: Table
    parts: Sequence[Table]  # the stored tables that it is made of: mostly that one alone
    columns: Mapping[str, Column]  # by their names in SQL

    @property
    def source(self) -> str:
        return f"{self.name} source"  # no query of the LLM's may name it


def relations(chosen: Sequence[Table], among: Sequence[Table] = ()) -> list[Relation]:
    """Each chosen table, as one with any of `among` that go on from it."""
    groups: list[Sequence[Table]] = []
    for table in chosen:
        if not any(table in group for group in groups):
            groups.append(parts_with(table, among or [table]))
    tables = [*map(united, groups)]
    names = _identifiers((_name(table, tables) for table in tables), "t")
    return [
        Relation(name, table, parts, dict(zip(own, table.columns, strict=True)))
        for name, table, parts in zip(names, tables, groups, strict=True)
        for own in [_identifiers((column.name for column in table.columns), "column")]
    ]


def _name(table: Table, tables: Sequence[Table]) -> str:
    """Its file's, unless another table is from there too."""
    others = [each for each in tables if each is not table and each.path == table.path]
    caption = table.caption.rpartition(TITLE_SEPARATOR)[2]
    own = table.sheet if all(each.sheet != table.sheet for each in others) else caption
    return (others and own) or PurePosixPath(table.path).stem


def _identifiers(names: Iterable[str], prefix: str) -> list[str]:
    taken: list[str] = []
    for name in names:
        words = regex.findall(r"[\p{L}\p{N}\p{M}]+", fold(name).translate(_SIGNS))
        plain = "_".join(words)[:_NAME_CHARACTERS].strip("_") or prefix
        plain = (
            f"{prefix}_{plain}" if not plain[0].isalpha() else plain + "_" * (plain in _RESERVED)
        )
        numbered = (f"{plain}_{n}" if n > 1 else plain for n in range(1, len(taken) + 2))
        taken.append(next(each for each in numbered if each not in taken))
    return taken


def literal(text: str) -> str:
    return exp.Literal.string(" ".join(text.split())).sql("duckdb")


def title(table: Table) -> str:
    return ", ".join(filter(None, [PurePosixPath(table.path).name, table.sheet, table.caption]))


def described(relation: Relation, question: str) -> str:
    """With real values. Of a wide table, the columns that the question names come first."""
    asked, columns, rows = stems(question), relation.columns, relation.table.row_count
    ranked = sorted(columns, key=lambda name: not asked & stems(columns[name].name))
    lines = [
        f"{name} {_TYPE_NAMES.get(column.type, column.type)},"
        + f" -- {_values(column)}" * (name in ranked[:_MOST_DESCRIBED])
        for name, column in columns.items()
        if name in ranked[:_MOST_NAMED]
    ]
    about = " ".join(f"{relation.table.sheet or ''} {relation.table.caption}".split())[:200]
    return "\n".join(
        [
            f"CREATE TABLE {relation.name} (" + f" -- {literal(about)}" * bool(about),
            *lines,
            *([f"{ROW_ID} INT -- order of the rows, 1 to {rows}"] if rows <= _ORDERED else []),
            ");",
        ]
    )


def _values(column: Column) -> str:
    if column.type != "VARCHAR":
        shown = f"{' to '.join(dict.fromkeys(column.examples))} {column.unit}".strip()
    else:
        texts = [*map(literal, column.examples)]
        while len(texts) > 1 and len("".join(texts)) > _EXAMPLE_CHARACTERS:
            texts.pop()
        shown = ", ".join(texts) + ", …" * (len(texts) < column.distinct)
    return shown + ", NULL" * bool(column.empty)
