"""A part of an index, which is searched as if it were an index of its own.

This is the one place where a user's rights are enforced. Every row that a store gives out
passes through `_own`, which drops those of any other file.
"""

import math
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import PurePosixPath
from threading import Lock
from typing import Any

from cachetools import LRUCache

from holdgaze.core.errors import InputError
from holdgaze.core.filters import BUILT_IN, Condition, Metadata, is_iso_date
from holdgaze.core.paths import places_of
from holdgaze.core.rights import Rights
from holdgaze.store import indexes, sources
from holdgaze.store.lance import lancedb, literals, one_of
from holdgaze.store.layout import FileRecord, file_id
from holdgaze.store.table import PASSAGES, Store

# Up to so many passages get a keyword index of their own, in memory, so that BM25 weighs a word by
# how rare it is among them. In a larger part, the whole index's statistics stand in.
_OWN_STATISTICS = 5000
_MIN_SIFTED_SHARE = 0.1
_KEPT = 64
_lock = Lock()


def narrowed(store: Store, under: Sequence[str] = (), where: Sequence[Condition] = ()) -> Store:
    """Give the documents that are, or lie in, one of the `under` paths, and pass all of `where`."""
    if not (under or where) or store.manifest() is None:
        return store

    def make() -> Store:
        everything, places = store.files(), set(under)
        _require_keys(where, everything.values())
        files = {
            path: record
            for path, record in everything.items()
            if not places or not places.isdisjoint(places_of(path))
            if _passes(record, where)
        }
        subset = _Subset(store, files, () if where or places.issubset(everything) else under)
        subset.is_narrowed = True
        return subset

    return _kept(store, (tuple(under), tuple(where)), make)


def permitted(store: Store, rights: Rights) -> Store:
    """Give the index as a user has it. Nothing in it tells of the other documents."""
    if store.manifest() is None:  # bound to no table, or it would open one that is made later
        return _Subset(store, {}, ())

    def make() -> Store:
        everything = store.files()
        own = replace(rights, uploads=(*rights.uploads, *sources.uploads(store)))

        def is_permitted(record: FileRecord) -> bool:
            # An archive sets its members' names and dates, so they go with it.
            while record.inside in everything:
                record = everything[record.inside]
            return own.permits(record.path, trusted_fields(record) if own.where else {})

        return _Subset(store, {p: r for p, r in everything.items() if is_permitted(r)}, ())

    return _kept(store, rights, make)


def trusted_fields(record: FileRecord) -> Metadata:
    """Give the fields that a document's own content can't set."""
    given = {key.lower(): record.metadata[key] for key in record.given_keys}
    return given | _file_fields(record, given)


def _kept(store: Store, key: Hashable, make: Callable[[], Store]) -> Store:
    with _lock:
        kept: LRUCache[Hashable, Store] = store.once("subsets", lambda: LRUCache(_KEPT))
        if key not in kept:
            kept[key] = make()
        return kept[key]


class _Subset(Store):
    def __init__(self, whole: Store, files: dict[str, FileRecord], folders: Sequence[str]) -> None:
        """`folders` hold just these files, if they are given. They make a shorter filter."""
        super().__init__(whole.location.path or str(whole.location), whole.adapter, whole._name)
        self._opened, everything = whole._opened, whole.files()
        self._files, self._file_ids = files, {*map(file_id, files)}
        if folders:
            ids = (file_id(str(PurePosixPath(each))) for each in folders)
            passages = f"array_has_any(folders, [{literals(ids)}])"
        elif len(files) > len(everything) / 2:
            passages = f"NOT {one_of('file_id', map(file_id, everything.keys() - files.keys()))}"
        else:
            passages = one_of("file_id", self._file_ids)
        self._passages = whole._among(passages)
        self._size = sum(record.passages for record in files.values())
        self._whole = whole
        self._share = self._size / max(sum(record.passages for record in everything.values()), 1)

    @property
    def _table(self) -> Any:
        return self._opened

    def current(self) -> Store:
        return self  # never a newer table, which would be whole

    def files(self) -> dict[str, FileRecord]:
        return self._files

    def _rows(self, search: Any) -> list[dict[str, Any]]:
        return self._own(super()._rows(search))

    def _own(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [row for row in rows if row["id"].partition("-")[0] in self._file_ids]

    def _best(self, search: Callable[[Store], Any], limit: int) -> list[dict[str, Any]]:
        """Take a large part's best from the whole's, if enough are there: its filter is slow."""
        if self._size > _OWN_STATISTICS and self._share >= _MIN_SIFTED_SHARE:
            depth = math.ceil(2 * limit / self._share)
            rows = self._whole._best(search, depth)
            if len(own := self._own(rows)) >= limit or len(rows) < depth:
                return own[:limit]
        return super()._best(search, limit)

    def _among(self, condition: str) -> str:
        return f"{condition} AND {self._passages}"

    def _word_search(self, query: Any) -> Any:
        if self._size <= _OWN_STATISTICS:
            return self._own_words.search(query, query_type="fts")
        return super()._word_search(query).where(self._passages, prefilter=True)

    def _vector_search(self, search: Any) -> Any:
        """Its passages may be in any partition, so all are probed."""
        search = search.where(self._passages, prefilter=True)
        return search.bypass_vector_index() if self._size < indexes.VECTOR_INDEX_FROM else search

    @cached_property
    def _own_words(self) -> Any:
        columns = [*filter(self._has, ["id", "file_id", *indexes.WORD_COLUMNS])]
        rows = self._read(
            self._table.search().where(self._among(PASSAGES)).select(columns).to_arrow
        )
        table = lancedb().connect("memory://").create_table("words", rows)
        indexes.index_words(table)
        return table


def _passes(record: FileRecord, where: Sequence[Condition]) -> bool:
    fields = _fields(record) if where else {}
    return all(condition.holds(fields) for condition in where)


def _fields(record: FileRecord) -> Metadata:
    own = {key.lower(): value for key, value in record.metadata.items()}
    given = own.get("date")  # with its time of day, if it has one
    date = given if is_iso_date(given) or isinstance(given, list) else record.date or given
    return own | _file_fields(record, own) | {"date": date}


def _file_fields(record: FileRecord, metadata: Metadata) -> dict[str, Any]:
    suffix = record.added_as or PurePosixPath(record.path).suffix
    named = metadata.get("type", [])  # front matter often has one, such as `policy`
    return {
        "type": [suffix, *(named if isinstance(named, list) else [named])],
        "modified": record.modified and datetime.fromtimestamp(record.modified).isoformat(),
        "path": record.path,
    }


def _require_keys(where: Sequence[Condition], records: Collection[FileRecord]) -> None:
    keys = {*BUILT_IN, *(key.lower() for record in records if where for key in record.metadata)}
    for condition in where:
        if condition.key not in keys:
            known = ", ".join([*BUILT_IN, *sorted(keys.difference(BUILT_IN))[:20]])
            raise InputError(f"No document has `{condition.key:.60}`. Filter by one of: {known}.")
