"""What `extract` found in a file. The rows are the file's own, so they go when it changes."""

import json
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from holdgaze.store.lance import one_of
from holdgaze.store.layout import FileRecord, file_id
from holdgaze.store.table import Store

_UNINDEXED_ROWS = 256


def read(store: Store, path: str) -> dict[str, Any]:
    """Give a file's cells, by their keys."""
    if not store._has("cell"):
        return {}
    owned = f"{one_of('file_id', [file_id(path)])} AND cell IS NOT NULL"
    rows = store._where(owned, ["id", "cell"])
    return {row["id"].rpartition("-")[2]: json.loads(row["cell"]) for row in rows}


def keep(store: Store, record: FileRecord, cells: Mapping[str, Any]) -> None:
    """Keep them if the file is unchanged. It raises at once if the index is being written to."""
    owner = file_id(record.path)
    rows = [
        {"id": f"{owner}-cell-{key}", "file_id": owner, "cell": json.dumps(cell)}
        for key, cell in cells.items()
    ]
    with store.writing(wait=False) as store, store.location.explained():
        if store.file(record.path) == record:
            merge = store._table.merge_insert("id").when_not_matched_insert_all()
            merge.execute(pa.Table.from_pylist(rows, store._table.schema), on_bad_vectors="null")
            store.tidy(_UNINDEXED_ROWS)
