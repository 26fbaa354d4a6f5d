"""Bringing an older index's rows up to the present format. Nothing is read or embedded again."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa

from holdgaze.store import layout

_BATCH = 1024


def _add_graph(batch: pa.RecordBatch) -> dict[str, Any]:
    rows = batch.select(["path", "title", "text"]).to_pylist()
    graph = [{} if row["text"] is None else layout.graph_columns(**row) for row in rows]
    return {name: [row.get(name) for row in graph] for name in ("subject", "entities")}


# By the format that each leads to: the columns that it adds or changes. Other new ones are null.
_MIGRATIONS: dict[int, Callable[[pa.RecordBatch], dict[str, Any]]] = {2: _add_graph}


def upgraded(table: Any) -> pa.RecordBatchReader:
    """The table's rows, to be written in one commit, so that a kill leaves the old or the new."""
    manifest = layout.manifest_of(table.schema)
    schema = layout.schema(replace(manifest, format=layout.FORMAT))
    old = table.search().to_batches(_BATCH)

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in old:
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            for format in range(manifest.format + 1, layout.FORMAT + 1):
                columns |= _MIGRATIONS[format](pa.RecordBatch.from_pydict(columns))
            nulls = {each.name: pa.nulls(len(batch), each.type) for each in schema}
            yield pa.RecordBatch.from_pydict(nulls | columns, schema)

    return pa.RecordBatchReader.from_batches(schema, batches())
