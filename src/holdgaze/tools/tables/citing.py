"""The files, the sheets and the rows that a query's result is from."""

from collections.abc import Iterator, Sequence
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

_QUOTED_ROWS, _MOST_RUNS, _NAMED_TOTALS = 3, 1000, 3
_SEARCHED = 10
_BY_PART = f"""
WITH runs AS (
    SELECT *, number - row_number() OVER (PARTITION BY part ORDER BY number) AS run {{rows}}
)
SELECT part, sum(size), list([first, last] ORDER BY first)[:{_MOST_RUNS}],
    flatten(list(lines ORDER BY first))[:{_QUOTED_ROWS}]
FROM (
    SELECT part, min(number) AS first, max(number) AS last, count(*) AS size,
        min_by(line, number, {_QUOTED_ROWS}) AS lines
    FROM runs GROUP BY part, run
) GROUP BY part ORDER BY part
"""


def citations(
    relations: Sequence[Relation], query: exp.Query, database: Sandbox, store: Store
) -> list[tuple[Table, Citation]]:
    """Each quotes the first few rows, and is placed at the passage that holds the very first."""
    cited = [each for relation in relations for each in _of(relation, query, database, store)]
    placed = with_origins(store, [replace(each, n=n) for n, (_, each) in enumerate(cited, 1)])
    return [(table, cast(Citation, each)) for (table, _), each in zip(cited, placed, strict=True)]


def _of(
    relation: Relation, query: exp.Query, database: Sandbox, store: Store
) -> Iterator[tuple[Table, Citation]]:
    every = f'FROM "{relation.source}"'
    passed = f"{every} WHERE {ROW_ID} IN ({' UNION '.join(sql.row_queries(query, relation))})"
    try:
        parts = database.run(_BY_PART.format(rows=passed), most_rows=len(relation.parts)).rows
    except QueryLimitError:
        raise
    except QueryError:  # a subquery that can't run alone
        parts = []
    # To find none, every row was looked at.
    parts = parts or database.run(_BY_PART.format(rows=every), most_rows=len(relation.parts)).rows
    for part, count, runs, lines in parts:
        table, quote = relation.parts[part], "\n".join(lines)
        passage = _passage_with(lines[0], table, store)
        start, text = passage.text.find(lines[0]), f"{table.header}\n{quote}".lstrip("\n")
        regions = tuple(each for each in passage.regions if each.start <= start < each.end)
        citation = Citation(
            **values_of(replace(passage, text=text, regions=regions, span=None, line_numbers=())),
            score=1.0,
            n=0,
            quote=quote,
            support=1.0,
            sheet=table.sheet,
            rows=[(first, last) for first, last in runs],
            row_count=int(count),
        )
        yield table, citation


def _passage_with(line: str, table: Table, store: Store) -> Passage:
    ids = [*narrowed(store, [table.path]).match(line, _SEARCHED), f"{file_id(table.path)}-0"]
    passages = sorted((each.passage for each in store.entries(ids)), key=lambda p: ids.index(p.id))
    return max(passages, key=lambda each: (line in each.text, table.header in each.text))


def doubts(relations: Sequence[Relation], cited: Sequence[Table], query: exp.Query) -> list[str]:
    """About the columns that the query uses, and the rows that it never saw."""
    used = {column.name.lower() for column in query.find_all(exp.Column)}
    notes = [
        f'Column "{column.name}": {column.doubt}'
        for relation in relations
        for name, column in relation.columns.items()
        if column.doubt and name in used
    ]
    if totals := [each for table in cited for each in table.totals]:
        named = (f"row {n} ({line[:80]})" for n, line in totals[-_NAMED_TOTALS:])
        more = f", and {rest:,} more" if (rest := len(totals) - _NAMED_TOTALS) > 0 else ""
        notes.append(f"Left out as totals: {', '.join(named)}{more}.")
    return notes
