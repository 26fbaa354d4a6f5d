"""The file, the sheet and the rows that a query's result is from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from sqlglot import exp

from holdgaze.core.records import Citation, Passage, values_of
from holdgaze.core.tables import Table
from holdgaze.search.origins import with_origins
from holdgaze.store import Store, file_id, narrowed
from holdgaze.tools.tables import sql
from holdgaze.tools.tables.sandbox import QueryError, QueryLimitError, Sandbox
from holdgaze.tools.tables.schema import ROW_ID, Relation

_QUOTED_ROWS = 3
_MOST_RUNS = 1000
_SEARCHED = 10
_RUNS = """
SELECT min(number), max(number), sum(count(*)) OVER () FROM (
    SELECT number, number - row_number() OVER (ORDER BY number) AS run {rows}
) GROUP BY run ORDER BY 1
"""


def citation(
    n: int, relation: Relation, query: exp.Query, database: Sandbox, store: Store
) -> Citation:
    """It quotes the first few rows, and is placed at the passage that holds the very first."""
    table, every = relation.table, f'FROM "{relation.source}"'
    rows = f"{every} WHERE {ROW_ID} IN ({' UNION '.join(sql.row_queries(query, relation))})"
    try:
        runs = database.run(_RUNS.format(rows=rows), most_rows=_MOST_RUNS).rows
    except QueryLimitError:
        raise
    except QueryError:  # a subquery that can't run alone
        runs = []
    if not runs:  # to find none, every row was looked at
        rows, runs = every, database.run(_RUNS.format(rows=every), most_rows=_MOST_RUNS).rows
    quoted = database.run(f"SELECT line {rows} ORDER BY number", most_rows=_QUOTED_ROWS).rows
    lines = [line for (line,) in quoted]
    passage = _passage_with(lines[0], table, store)
    start = passage.text.find(lines[0])
    regions = tuple(each for each in passage.regions if each.start <= start < each.end)
    quote = "\n".join(lines)
    text = f"{table.header}\n{quote}".lstrip("\n")
    cited = Citation(
        **values_of(replace(passage, text=text, regions=regions, span=None)),
        score=1.0,
        n=n,
        quote=quote,
        support=1.0,
        sheet=table.sheet,
        rows=[(first, last) for first, last, _ in runs],
        row_count=int(runs[0][2]),
    )
    return cast(Citation, with_origins(store, [cited])[0])


def _passage_with(line: str, table: Table, store: Store) -> Passage:
    ids = [*narrowed(store, [table.path]).match(line, _SEARCHED), f"{file_id(table.path)}-0"]
    passages = sorted((each.passage for each in store.entries(ids)), key=lambda p: ids.index(p.id))
    return max(passages, key=lambda each: (line in each.text, table.header in each.text))


def doubts(relations: Sequence[Relation], query: exp.Query) -> list[str]:
    """About the columns that the query uses."""
    used = {column.name.lower() for column in query.find_all(exp.Column)}
    notes = [
        f'Column "{column.name}": {column.doubt}'
        for relation in relations
        for name, column in relation.columns.items()
        if column.doubt and name in used
    ]
    for rows in filter(None, (each.table.left_out for each in relations)):
        listed = ", ".join(map(str, rows[:10])) + ", …" * (len(rows) > 10)
        notes.append(f"Not counted, since they are totals: row{'s' * (len(rows) > 1)} {listed}.")
    return notes
