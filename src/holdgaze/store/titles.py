"""The vectors of headings, which may be added long after their passages."""

from collections.abc import Iterable

import pyarrow as pa

from holdgaze.core.records import Passage
from holdgaze.store.layout import Vector
from holdgaze.store.table import Store

_LACKING = (
    "title_vector IS NULL AND (text_vector IS NOT NULL OR picture_vector IS NOT NULL) "
    "AND (title != '' OR (text != '' AND span[1] = 0))"  # SQL counts from 1
)


def lacking(store: Store) -> list[Passage]:
    """Those with a heading, or that open a file, and have no vector for it."""

    def read() -> list[Passage]:
        rows = store._where(store._among(_LACKING), ["id", "title", "text", "span"])
        return [Passage(**row) for row in rows]

    return store.once("lacking titles", read)


def add(store: Store, vectors: Iterable[tuple[Passage, Vector]]) -> None:
    """It raises at once if the index is being written to, or can't be."""
    rows = [
        {"id": each.id, "title": each.title, "text": each.text, "title_vector": vector}
        for each, vector in vectors
    ]
    schema = pa.schema(map(store._table.schema.field, rows[0]))
    # A sync may have given the id to another passage meanwhile.
    is_the_same = "target.title = source.title AND target.text = source.text"
    with store.location.turn(wait=False):
        merge = store._table.merge_insert("id").when_matched_update_all(where=is_the_same)
        merge.execute(pa.Table.from_pylist(rows, schema))
