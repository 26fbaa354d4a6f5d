"""What a rebuild needs to know of the old index, which may be damaged."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from holdgaze.store import generations, layout, sources
from holdgaze.store.faults import DamagedError, explained
from holdgaze.store.layout import Content, Manifest
from holdgaze.store.table import Store

_ROWS_AT_ONCE = 1024


class Remains(NamedTuple):
    manifest: Manifest | None
    files: list[Content]  # each only a record and, if it was given to `add`, its source
    is_whole: bool


def remains(store: Store) -> Remains:
    with suppress(DamagedError):
        store = store.current()
        files = store.files().values()
        kept = [Content(e, source=store.source(e.path) if e.added_as else None) for e in files]
        return Remains(store.manifest(), kept, is_whole=True)
    manifest = sources.noted_manifest(store)
    rows: list[dict[str, Any]] = []
    with suppress(DamagedError):
        if (table := store.location.open(generations.current(store.location))) is not None:
            manifest = layout.manifest_of(table.schema)
            count = table.count_rows()
            for start in range(0, count, _ROWS_AT_ONCE):
                rows += _readable(table, range(start, min(start + _ROWS_AT_ONCE, count)))
    kept = [Content(layout.to_record(row), source=row.get("source")) for row in rows]
    return Remains(manifest, kept, is_whole=False)


def _readable(table: Any, offsets: range) -> Iterator[dict[str, Any]]:
    """The files' rows. Damage spoils a stretch, so it is looked for by halves."""

    def read(some: Iterable[int]) -> list[dict[str, Any]] | None:
        columns = [name for name in ("file", "source") if name in table.schema.names]
        with suppress(DamagedError), explained(table.name):
            return list(table.take_offsets([*some]).select(columns).to_list())
        return None

    if (rows := read(offsets)) is not None:
        yield from (row for row in rows if row["file"])
    elif len(offsets) > 1 and any(read([at]) for at in offsets[:: max(len(offsets) // 16, 1)]):
        yield from _readable(table, offsets[: len(offsets) // 2])
        yield from _readable(table, offsets[len(offsets) // 2 :])
