"""Writing to an index's table, and keeping it quick to search."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from holdgaze.store import generations, indexes, layout
from holdgaze.store.lance import one_of
from holdgaze.store.layout import Content, file_id


def commit(
    table: Any, files: Sequence[Content], removed: Sequence[str], *, is_shared: bool
) -> None:
    paths = [*removed, *(file.record.path for file in files)]
    owners = one_of("file_id", map(file_id, paths))
    if not files:
        table.delete(owners)
        return
    schema = table.schema
    rows = (row for file in files for row in layout.to_rows(file))
    batches = iter(lambda: list(islice(rows, layout.BATCH_ROWS)), [])
    data = pa.RecordBatchReader.from_batches(
        schema, (layout.to_batch(batch, schema) for batch in batches)
    )
    # A merge holds all its rows in memory. Only a lock makes sure that none is there yet.
    if not (is_shared or table.count_rows(owners)):
        table.add(data, on_bad_vectors="null")
        return
    (
        table.merge_insert("id")
        .when_matched_update_all()
        .when_not_matched_insert_all()
        .when_not_matched_by_source_delete(owners)
        # LanceDB counts a missing vector, which most rows have one of, as a bad one.
        .execute(data.read_all(), on_bad_vectors="null")
    )


def compact(table: Any, *, is_shared: bool) -> None:
    """Merge small commits, which slow every query, and bring the indexes up to date."""
    pa.default_memory_pool().release_unused()  # building the keyword index needs the room
    try:
        indexes.rebuild_outgrown(table)
        table.optimize(cleanup_older_than=generations.age_to_keep(table))
        indexes.index_the_rest(table)
    except RuntimeError as error:  # the writer that won will do it
        if not (is_shared and "conflict" in str(error).lower()):
            raise
