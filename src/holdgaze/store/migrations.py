"""Bringing an older index's rows up to the present format. Nothing is read or embedded again."""

import json
from collections.abc import Iterator, Sequence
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


def _with_titles_and_dates(table: Any, rows: Sequence[dict[str, Any]]) -> list[str | None]:
    """Give each row's `file`, with what its stored text says. Properties wait for the next sync."""
    records = {row["id"]: json.loads(row["file"]) for row in rows if row.get("file")}
    ends = {owner: _ends(owner, record.get("passages", 0)) for owner, record in records.items()}
    wanted = [id for ids in ends.values() for id in ids]
    found = table.search().where(one_of("id", wanted)).select(_TEXT).to_list() if wanted else []
    stored = {row["id"]: Passage(**row) for row in found}
    for owner, record in records.items():
        passages = [stored[id] for id in ends[owner] if id in stored]
        reader = record.get("recipe", {}).get("reader")
        record["title"], record["stated_date"] = title_and_date(passages, reader)
    return [json.dumps(records[row["id"]]) if row.get("file") else None for row in rows]


def _ends(owner: str, count: int) -> list[str]:
    """List the ids of a file's first and last passages, with room for figures among them."""
    places = {*range(count)[: 2 * OPENING_PASSAGES], *range(count)[-2 * CLOSING_PASSAGES :]}
    return [f"{owner}-{at}" for at in sorted(places)]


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
            files = _with_titles_and_dates(table, batch.select(["id", "file"]).to_pylist())
            columns["file"] = pa.array(files, pa.string())
            nulls = {each.name: pa.nulls(len(batch), each.type) for each in schema}
            yield pa.RecordBatch.from_pydict(nulls | columns, schema)
        dated = zip(new, _with_titles_and_dates(table, new), strict=True)
        yield pa.RecordBatch.from_pylist([row | {"file": file} for row, file in dated], schema)

    return pa.RecordBatchReader.from_batches(schema, batches())
