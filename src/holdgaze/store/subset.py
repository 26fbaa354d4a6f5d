"""A part of an index, which is searched as if it were an index of its own."""

from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import PurePosixPath
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

from cachetools import LRUCache

from holdgaze.core.errors import InputError
from holdgaze.core.filters import BUILT_IN, Condition, Metadata, is_iso_date
from holdgaze.store import indexes
from holdgaze.store.lance import lancedb, literals, one_of
from holdgaze.store.layout import FileRecord, file_id
from holdgaze.store.table import PASSAGES, Store

# Up to so many passages get a keyword index of their own, in memory, so that BM25 weighs a word by
# how rare it is among them. In a larger part, the whole index's statistics stand in.
_OWN_STATISTICS = 5000
_KEPT = 8
_subsets: WeakKeyDictionary[Store, LRUCache[Any, Store]] = WeakKeyDictionary()
_lock = Lock()


def narrowed(store: Store, under: Sequence[str] = (), where: Sequence[Condition] = ()) -> Store:
    """The documents that are, or lie in, one of the `under` paths, and pass all of `where`."""
    if not (under or where) or store.manifest() is None:
        return store
    key = store.version, tuple(under), tuple(where)
    with _lock:
        kept = _subsets.setdefault(store, LRUCache(_KEPT))
        if key not in kept:
            kept[key] = _Subset(store, under, where)
        return kept[key]


class _Subset(Store):
    is_narrowed = True

    def __init__(self, whole: Store, under: Sequence[str], where: Sequence[Condition]) -> None:
        super().__init__(whole.location.path or str(whole.location), whole.adapter, whole._name)
        self._opened, everything, places = whole._table, whole.files(), set(under)
        _require_keys(where, everything.values())
        self._files = {
            path: record
            for path, record in everything.items()
            if not places or path in places or not places.isdisjoint(_folders(path))
            if _passes(record, where)
        }
        if not where and not places.issubset(everything):  # a folder's files may be many
            self._passages = f"array_has_any(folders, [{literals(map(file_id, under))}])"
        elif len(self._files) > len(everything) / 2:
            others = map(file_id, everything.keys() - self._files.keys())
            self._passages = f"NOT {one_of('file_id', others)}"
        else:
            self._passages = one_of("file_id", map(file_id, self._files))
        self._passages = whole._among(self._passages)
        self._size = sum(record.passages for record in self._files.values())

    def files(self) -> dict[str, FileRecord]:
        return self._files

    def _holds(self, path: str) -> bool:
        return path in self._files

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


def _folders(path: str) -> list[str]:
    return [*map(str, PurePosixPath(path).parents)]


def _passes(record: FileRecord, where: Sequence[Condition]) -> bool:
    fields = _fields(record) if where else {}
    return all(condition.holds(fields) for condition in where)


def _fields(record: FileRecord) -> Metadata:
    own = {key.lower(): value for key, value in record.metadata.items()}
    suffix = record.added_as or PurePosixPath(record.path).suffix
    named = own.get("type", [])  # front matter often has one, such as `policy`
    given = own.get("date")  # with its time of day, if it has one
    return own | {
        "type": [suffix, *(named if isinstance(named, list) else [named])],
        "modified": record.modified and datetime.fromtimestamp(record.modified).isoformat(),
        "path": record.path,
        "date": given if is_iso_date(given) or isinstance(given, list) else record.date or given,
    }


def _require_keys(where: Sequence[Condition], records: Collection[FileRecord]) -> None:
    keys = {*BUILT_IN, *(key.lower() for record in records if where for key in record.metadata)}
    for condition in where:
        if condition.key not in keys:
            known = ", ".join([*BUILT_IN, *sorted(keys.difference(BUILT_IN))[:20]])
            raise InputError(f"No document has `{condition.key:.60}`. Filter by one of: {known}.")
