"""Replacing files' rows in one commit, which writes only the rows that differ."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from holdgaze.store import layout, upkeep
from holdgaze.store.lance import one_of
from holdgaze.store.layout import VECTOR_KINDS, Content, file_id
from holdgaze.store.location import Bucket, Folder


def commit(
    table: Any, location: Folder | Bucket, files: Sequence[Content], removed: Sequence[str]
) -> None:
    owners = [file_id(file.record.path) for file in files]
    owned, dropped = one_of("file_id", owners), one_of("file_id", map(file_id, removed))
    rows = _as_arrow(files, table.schema)
    is_replacing = bool(removed) or table.count_rows(owned) > 0
    if location.is_shared:  # with no lock, what is stored may change before the commit
        if is_replacing:
            upkeep.note_removal(location)
        _merge(table, rows.read_all(), f"{owned} OR {dropped}")
    elif is_replacing:
        new = rows.read_all()
        stored = _digests(table.search().where(owned).to_batches(layout.BATCH_ROWS))
        wanted = _digests(new.to_batches())
        gone = stored.keys() - wanted.keys()
        changed = {id for id in wanted if wanted[id] != stored.get(id)}
        if removed or gone or changed.intersection(stored).difference(owners):  # or only records
            upkeep.note_removal(location)
        new = new.filter(pa.array([id in changed for id in new["id"].to_pylist()], pa.bool_()))
        _merge(table, new, f"{one_of('id', gone)} OR {dropped}" if removed or gone else None)
    elif files:  # a merge would hold all its rows in memory
        table.add(rows, on_bad_vectors="null")


def _as_arrow(files: Sequence[Content], schema: pa.Schema) -> pa.RecordBatchReader:
    rows = (row for file in files for row in layout.to_rows(file))
    batches = iter(lambda: list(islice(rows, layout.BATCH_ROWS)), [])
    return pa.RecordBatchReader.from_batches(
        schema, (layout.to_batch(batch, schema) for batch in batches)
    )


def _digests(batches: Iterable[pa.RecordBatch]) -> dict[str, bytes]:
    """Hash each row, by id. A vector follows from the row's text, so only its presence counts."""
    digests = {}
    for batch in batches:
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        columns |= {f"{kind}_vector": columns[f"{kind}_vector"].is_valid() for kind in VECTOR_KINDS}
        for row in pa.record_batch(columns).to_pylist():
            digests[row["id"]] = hashlib.sha256(ascii(row).encode()).digest()
    return digests


def _merge(table: Any, rows: pa.Table, dropping: str | None) -> None:
    """Write the rows, and delete any others that meet the condition `dropping`."""
    if not len(rows):
        if dropping:
            table.delete(dropping)
        return
    merge = table.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
    if dropping:
        merge = merge.when_not_matched_by_source_delete(dropping)
    # LanceDB counts a missing vector, which most rows have one of, as a bad one.
    merge.execute(rows, on_bad_vectors="null")
