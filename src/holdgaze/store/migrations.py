"""Bringing an older index's rows up to the present format. Nothing is read or embedded again."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice
from typing import Any

import pyarrow as pa
from pyarrow import compute

from holdgaze.store import layout, recovery
from holdgaze.store.lance import one_of
from holdgaze.store.parquet import stored_table

_BATCH, _FILES = 1024, 64


def _add_graph(batch: pa.RecordBatch) -> dict[str, Any]:
    rows = batch.select(["path", "title", "text"]).to_pylist()
    graph = [{} if row["text"] is None else layout.graph_columns(**row) for row in rows]
    return {name: [row.get(name) for row in graph] for name in ("subject", "entities")}


def _add_tables(table: Any) -> list[dict[str, Any]]:
    """The rows of the tables, and those of the files whose records change."""
    marked = table.search().where("text LIKE '% | %' OR span[1] = 4").select(["file_id"])
    owners = sorted(set(marked.to_arrow()["file_id"].to_pylist()))
    rows: list[dict[str, Any]] = []
    for start in range(0, len(owners), _FILES):
        search = table.search().where(one_of("file_id", owners[start : start + _FILES]))
        stored = search.select(["id", "file_id", "file", "title", "text", "span"]).to_list()
        stored.sort(key=lambda row: (row["file_id"], len(row["id"]), row["id"]))
        for _, (file, *passages) in groupby(stored, lambda row: row["file_id"]):
            if (old := layout.to_record(file)).recipe.get("reader") in recovery.READERS:
                record, tables = recovery.recovered(old, passages)
                new = layout.Content(record, tables=[*map(stored_table, tables)])
                rows += islice(layout.to_rows(new), record == old, None)
    return rows


def upgraded(table: Any) -> pa.RecordBatchReader:
    """The table's rows, to be written in one commit, so that a kill leaves the old or the new."""
    manifest = layout.manifest_of(table.schema)
    schema = layout.schema(replace(manifest, format=layout.FORMAT))
    new = _add_tables(table) if manifest.format < 3 else []
    replaced = pa.array([row["id"] for row in new], pa.string())
    old = table.search().to_batches(_BATCH)

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in old:
            batch = batch.filter(compute.invert(compute.is_in(batch["id"], replaced)))
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            columns |= _add_graph(batch) if manifest.format < 2 else {}
            nulls = {each.name: pa.nulls(len(batch), each.type) for each in schema}
            yield pa.RecordBatch.from_pydict(nulls | columns, schema)
        yield pa.RecordBatch.from_pylist(new, schema)

    return pa.RecordBatchReader.from_batches(schema, batches())
