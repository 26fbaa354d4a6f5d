"""Checking the LLM's SQL before it runs, and working out which rows it reads."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import cast

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import traverse_scope

from holdgaze.core.errors import first_line
from holdgaze.tools.tables.sandbox import QueryError
from holdgaze.tools.tables.schema import ROW_ID, Relation

DIALECT = "duckdb"
_FENCED = re.compile(r"```(?:sql)?(.*?)(?:```|\Z)", re.DOTALL | re.IGNORECASE)
# The sandbox shuts out files and the network. These would still tell of DuckDB itself.
_INTROSPECTION = re.compile(r"(?i)current_(?!date|time)|get(?:env|variable)|(?:duckdb|pg|pragma)_")
_APOSTROPHE = re.compile(r"(?<=[^\W\d])'(?=[a-zA-Z])")  # in 'O'Brien', left single
_A_SLIP = 0.8  # the likeness of a long name that was miscopied
KEYWORD = re.compile(r"(?i)\bselect\b")
_FIRST_WORD = re.compile(r"\b(?:SELECT|WITH)\b|^\s*(?i:select|with)\b")


def parsed(reply: str, relations: Sequence[Relation]) -> exp.Query:
    """The one SELECT in a reply, if it reads these tables and nothing else."""
    text = fenced[1] if (fenced := _FENCED.search(reply)) else reply
    if not (start := _FIRST_WORD.search(text)):
        raise QueryError("That is no SELECT.")
    text = _APOSTROPHE.sub("''", text[start.start() :]).replace("`", '"')
    try:
        query = sqlglot.parse(_first_statement(text), DIALECT)[0]
    except (SqlglotError, RecursionError) as error:
        raise QueryError(f"Syntax error: {first_line(error)}.") from error
    if not isinstance(query, exp.Query) or query.find(exp.Into, exp.DML, exp.DDL, exp.Command):
        raise QueryError("That is no SELECT.")
    offered = {each.name for each in relations}
    named = offered | {each.alias.lower() for each in query.find_all(exp.CTE)}
    read = list(query.find_all(exp.Table))
    for table in read:
        near = get_close_matches(table.name.lower(), named, 1, _A_SLIP)
        if near and len(offered) == 1 and table.name.isidentifier():
            table.set("this", exp.to_identifier(near[0]))
        if (
            table.db
            or not isinstance(table.this, exp.Identifier)
            or table.name.lower() not in named
        ):
            raise QueryError(f"There is no table {table.sql(DIALECT)}. Use {', '.join(offered)}.")
    if any(" source" in each.alias for each in query.find_all(exp.CTE)):
        raise QueryError("A name can't have a space.")
    for function in query.find_all(exp.Func):
        # To sqlglot AND is a function too, and it may start with a column's name.
        if not isinstance(function, exp.Binary) and _INTROSPECTION.match(function.sql(DIALECT)):
            raise QueryError(f"{function.sql(DIALECT)} is not allowed.")
    is_from_data = all(
        each.find(exp.Column, exp.Star, exp.Select, exp.Count) for each in query.selects
    )
    if offered.isdisjoint(table.name.lower() for table in read) or not (
        is_from_data or isinstance(query, exp.SetOperation)
    ):
        raise QueryError("Select columns of the table, not constants.")
    return cast(exp.Query, query.transform(_without_comments_or_case))


def _first_statement(text: str) -> str:
    found = re.match(r"""(?:'[^']*'|"[^"]*"|[^;])*""", text)
    return found[0] if found else text


def _without_comments_or_case(node: exp.Expr) -> exp.Expr:
    node.comments = None
    return exp.ILike(**node.args) if type(node) is exp.Like else node


def with_ties(query: exp.Query) -> exp.Query | None:
    """For "the most", the same query for every row that shares first place."""
    limit, order = query.args.get("limit"), query.args.get("order")
    is_first = limit and limit.expression.name == "1" and not query.args.get("offset")
    if not (isinstance(query, exp.Select) and is_first and order):
        return None
    rank = exp.Window(this=exp.Rank(), order=order.copy())
    tied = query.qualify(rank.eq(1))
    tied.set("limit", None)
    return tied


def compared_texts(query: exp.Query) -> Iterator[tuple[str, exp.Literal]]:
    """Each text that a column is asked to equal, with that column's name."""
    for test in query.find_all(exp.EQ, exp.In, exp.ILike):
        if isinstance(test.this, exp.Column):
            values = test.expressions if isinstance(test, exp.In) else [test.expression]
            texts = (each for each in values if isinstance(each, exp.Literal) and each.is_string)
            yield from ((test.this.name.lower(), each) for each in texts)


def compared_numbers(query: exp.Query) -> Iterator[tuple[str, exp.Literal]]:
    for test in query.find_all(exp.EQ):
        number = test.expression
        if (
            isinstance(test.this, exp.Column)
            and isinstance(number, exp.Literal)
            and number.is_number
        ):
            yield test.this.name.lower(), number


def row_queries(query: exp.Query, relation: Relation) -> Iterator[str]:
    """Wherever it reads the table, SQL for the ids of the rows that pass its conditions."""
    for scope in traverse_scope(query):
        select = scope.expression
        for alias, source in scope.sources.items():
            is_it = isinstance(source, exp.Table) and source.name.lower() == relation.name
            if not (is_it and isinstance(select, exp.Select)):
                continue
            rows = select.copy()
            if select.args.get("group") or any(each.find(exp.AggFunc) for each in select.selects):
                for clause in ("group", "having", "qualify", "order", "limit", "offset"):
                    rows.set(clause, None)
                rows.set("expressions", [])
            rows.set("distinct", None)
            rows = rows.select(exp.column(ROW_ID, alias, quoted=True).as_("source_row"))
            if select is not query and query.ctes and not select.ctes:
                rows.set("with_", query.args["with_"].copy())
            yield f"SELECT source_row FROM ({rows.sql(DIALECT)})"
