"""Bringing an older index's rows up to the present format. Nothing is read or embedded again."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice
from typing import Any

import pyarrow as pa
from pyarrow import compute

from holdgaze.core.dating import CLOSING_PASSAGES, OPENING_PASSAGES, title_and_date
from holdgaze.core.records import Passage
from holdgaze.store import layout, recovery
from holdgaze.store.lance import one_of
from holdgaze.store.parquet import stored_table

_BATCH, _FILES = 1024, 64
_TEXT = ["id", "title", "text"]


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


def _add_titles_and_dates(table: Any, changed: dict[str, dict[str, Any]]) -> None:
    """Give each file's row what its stored text says. Its properties wait for the next sync."""
    names = [name for name in ("id", "file", "recording", "source") if name in table.schema.names]
    for batch in table.search().where("file IS NOT NULL").select(names).to_batches(_BATCH):
        rows = [changed.get(row["id"], row) for row in batch.to_pylist()]
        ends = {row["id"]: _ends(row["id"], layout.to_record(row).passages) for row in rows}
        search = table.search().where(one_of("id", [id for ids in ends.values() for id in ids]))
        stored = {row["id"]: Passage(**row) for row in search.select(_TEXT).to_list()}
        for row in rows:
            values = json.loads(row["file"])
            passages = [stored[id] for id in ends[row["id"]] if id in stored]
            title, day = title_and_date(passages, values.get("recipe", {}).get("reader"))
            if title or day:
                file = json.dumps(values | {"title": title, "stated_date": day})
                changed[row["id"]] = row | {"file_id": row["id"], "file": file}


def _ends(owner: str, count: int) -> list[str]:
    """List the ids of a file's first and last passages, with room for figures among them."""
    places = {*range(count)[: 2 * OPENING_PASSAGES], *range(count)[-2 * CLOSING_PASSAGES :]}
    return [f"{owner}-{at}" for at in sorted(places)]


def upgraded(table: Any) -> pa.RecordBatchReader:
    """The table's rows, to be written in one commit, so that a kill leaves the old or the new."""
    manifest = layout.manifest_of(table.schema)
    schema = layout.schema(replace(manifest, format=layout.FORMAT))
    new = {row["id"]: row for row in (_add_tables(table) if manifest.format < 3 else [])}
    _add_titles_and_dates(table, new)
    replaced = pa.array([*new], pa.string())
    old = table.search().to_batches(_BATCH)

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in old:
            batch = batch.filter(compute.invert(compute.is_in(batch["id"], replaced)))
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            columns |= _add_graph(batch) if manifest.format < 2 else {}
            nulls = {each.name: pa.nulls(len(batch), each.type) for each in schema}
            yield pa.RecordBatch.from_pydict(nulls | columns, schema)
        yield pa.RecordBatch.from_pylist([*new.values()], schema)

    return pa.RecordBatchReader.from_batches(schema, batches())
