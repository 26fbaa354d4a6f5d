"""A query's result as text: a table of several rows, or the values of one."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from typing import Any

from babel import Locale, UnknownLocaleError
from babel.numbers import format_decimal
from sqlglot import exp

from holdgaze.tools.tables.sandbox import MOST_ROWS, Result
from holdgaze.tools.tables.schema import ROW_ID, Relation

_GROUPED_FROM = 10_000  # below that it may be a year
_SIGNIFICANT = 4  # digits at least, of a quotient
_CELL_CHARACTERS = 2000
_KEEP_THE_UNIT = (exp.Alias, exp.Paren, exp.Round, exp.Sum, exp.Avg, exp.Median, exp.Min, exp.Max)


def shown(
    result: Result, query: exp.Query, relations: Sequence[Relation], language: str
) -> tuple[list[str], list[list[str]]]:
    """The columns' names, and each row's values with their units."""
    columns = {name: each for relation in relations for name, each in relation.columns.items()}
    selected = query.selects if len(query.selects) == len(result.names) else ()
    sources = [*map(_source, selected)] or result.names
    units = [columns[name].unit if name in columns else "" for name in sources]
    names = [
        (columns[name].name or name) if name in columns else _readable(name)
        for name in result.names
    ]
    kept = [at for at, name in enumerate(result.names) if name != ROW_ID] or [0]
    rows = [
        [_value(row[at], units[at], language) for at in kept] for row in result.rows[:MOST_ROWS]
    ]
    return [names[at] for at in kept], rows


def markdown(names: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [names, ["---"] * len(names), *rows]
    escaped = ([cell.replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in escaped)


def _source(selected: exp.Expr) -> str:
    """The column whose unit it has, if any."""
    while isinstance(selected, _KEEP_THE_UNIT):
        selected = selected.this
    return selected.name.lower() if isinstance(selected, exp.Column) else ""


def _readable(name: str) -> str:
    if "(SELECT " in name:  # DuckDB names a column with no alias by its SQL
        return "result"
    return name.replace("count_star()", "count").replace("_", " ").replace('"', "")


def _value(value: Any, unit: str, language: str) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return " ".join(str(value).split())[:_CELL_CHARACTERS]
    number = Decimal(str(value))
    if not number.is_finite():
        return str(value)
    if isinstance(value, float):
        number = (
            round(number, max(2, _SIGNIFICANT - 1 - number.adjusted()))
            if abs(value) < 1e15
            else number
        )
    text = f"{number:f}"
    decimals = 0 if isinstance(value, float) else len(text.partition(".")[2]) * (number % 1 != 0)
    with suppress(UnknownLocaleError):
        is_sign = len(unit) == 1 and unicodedata.category(unit) == "Sc"
        leads = is_sign and Locale(language).currency_formats["standard"].pattern.startswith("¤")
        text = format_decimal(
            number,
            f"#,##0.{'0' * decimals}".rstrip("."),
            language,
            decimal_quantization=False,
            group_separator=abs(number) >= _GROUPED_FROM or bool(unit),
        )
        if leads:
            return f"-{unit}{text[1:]}" if number < 0 else unit + text
    return text if " or " in unit else f"{text} {unit}".strip()
