"""What a rebuild needs to know of the old index, which may be damaged."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from holdgaze.store import generations, layout, sources
from holdgaze.store.faults import DamagedError, explained
from holdgaze.store.layout import Content, Manifest
from holdgaze.store.table import Store

_ROWS_AT_ONCE = 1024
_PROBES = 16  # rows that are tried before a damaged stretch is given up


class Remains(NamedTuple):
    manifest: Manifest | None
    files: list[Content]  # each only a record and, if it was given to `add`, its source
    store: Store | None  # None if it is damaged


def remains(store: Store) -> Remains:
    with suppress(DamagedError):
        store = store.current()
        files = store.files().values()
        kept = [Content(e, source=store.source(e.path) if e.added_as else None) for e in files]
        return Remains(store.manifest(), kept, store)
    manifest = sources.noted_manifest(store)
    rows: list[dict[str, Any]] = []
    with suppress(DamagedError):
        if (table := store.location.open(generations.current(store.location))) is not None:
            manifest = layout.manifest_of(table.schema)
            # What can be read of the newest version comes last, and so wins.
            newest = [row for some in _stretches(table) for row in _readable(table, some)]
            rows = [*_newest_whole_version(table), *newest]
    saved = (Content(layout.to_record(row), source=row.get("source")) for row in rows)
    return Remains(manifest, [*{each.record.path: each for each in saved}.values()], None)


def _newest_whole_version(table: Any) -> list[dict[str, Any]]:
    """Read its files' rows. A copy that was made during a write lacks only the last versions."""
    for version in reversed(range(1, table.version + 1)):
        with suppress(DamagedError), explained(table.name):
            table.checkout(version)
            return [row for some in _stretches(table) for row in _file_rows(table, some)]
    return []


def _stretches(table: Any) -> list[range]:
    count = table.count_rows()
    return [range(at, min(at + _ROWS_AT_ONCE, count)) for at in range(0, count, _ROWS_AT_ONCE)]


def _file_rows(table: Any, offsets: range) -> list[dict[str, Any]]:
    columns = [name for name in ("file", "source") if name in table.schema.names]
    return [row for row in table.take_offsets([*offsets]).select(columns).to_list() if row["file"]]


def _readable(table: Any, offsets: range) -> Iterator[dict[str, Any]]:
    """Read the files' rows. Damage spoils a stretch, so it is looked for by halves."""

    def read(some: range) -> list[dict[str, Any]] | None:
        with suppress(DamagedError), explained(table.name):
            return _file_rows(table, some)
        return None

    probes = (range(at, at + 1) for at in offsets[:: max(len(offsets) // _PROBES, 1)])
    if (rows := read(offsets)) is not None:
        yield from rows
    elif len(offsets) > 1 and any(read(probe) is not None for probe in probes):
        yield from _readable(table, offsets[: len(offsets) // 2])
        yield from _readable(table, offsets[len(offsets) // 2 :])
