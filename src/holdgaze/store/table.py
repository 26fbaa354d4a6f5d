"""Reading and writing the index's table."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

import pyarrow as pa

from holdgaze.core.adapters import QUERY_ENCODER, Card
from holdgaze.core.errors import HoldgazeError, InputError, first_line
from holdgaze.core.tables import StoredTable, Table
from holdgaze.core.tracks import Track
from holdgaze.core.words import fold, terms
from holdgaze.store import commits, generations, indexes, layout, upkeep
from holdgaze.store.faults import DamagedError
from holdgaze.store.lance import lancedb, one_of
from holdgaze.store.layout import (
    Content,
    Entry,
    FileRecord,
    Manifest,
    Mentions,
    Vector,
    VectorKind,
    file_id,
)
from holdgaze.store.location import locate
from holdgaze.store.migrations import upgraded

_Read = TypeVar("_Read")
PASSAGES = "text IS NOT NULL"
# LanceDB caches what it reads of each version, up to 7 GB, until the table is opened afresh.
_VERSIONS_CACHED = 32
_TRACKS_AT_ONCE, _FILES_AT_ONCE = 256, 200
_log = logging.getLogger(__name__)


class Store:
    """An index's table. Nothing is created until the first write.

    It stays with one table, so a search that has it is not disturbed by a rebuild.
    """

    is_narrowed = False

    def __init__(
        self, index: Path | str, adapter: Path | None = None, name: str | None = None
    ) -> None:
        """An adapter may bring a tuned query encoder. The index itself is not changed by that."""
        self.adapter = adapter
        self.location = locate(index)
        self._name = name  # of its table. Until that is opened, None for whichever is the index
        self._opened: Any = None
        self._first_version: int | None = None
        self._remembered: dict[object, tuple[int, Any]] = {}  # with the version that it is of

    def through(self, adapter: Path) -> "Store":
        return Store(self.location.path or str(self.location), adapter, self._name)

    def current(self) -> "Store":
        """Give this one, unless a rebuild has replaced it or its cache is mostly out of date."""
        name = generations.current(self.location)
        if self._name not in (None, name):
            return self._other(name)
        if self._opened is None:
            return self
        version = self.version
        self._first_version = self._first_version or version
        return self if version - self._first_version < _VERSIONS_CACHED else self._other(name)

    def require_current(self) -> None:
        """Refuse a write that a rebuild may have missed, which only a lock would rule out."""
        if self.location.is_shared and self._name not in (None, generations.current(self.location)):
            raise HoldgazeError(f"The index at {self.location} was rebuilt meanwhile. Try again.")

    @contextmanager
    def successor(self, manifest: Manifest, files: Iterable[Content]) -> Iterator["Store"]:
        """Make a table that no search sees until it is published, and that goes if it never is."""
        name = generations.new_name()
        try:
            (new := self._other(name)).create(manifest, files)
            yield new
        finally:
            if generations.current(self.location) != name:
                self.location.drop(name)

    def publish(self) -> None:
        generations.point_to(self.location, self._name or generations.FIRST)
        generations.drop_unused(self.location)

    def _other(self, name: str) -> "Store":
        other = Store(self.location.path or str(self.location), self.adapter, name)
        other.location = self.location  # with the lock that is held
        return other

    @property
    def _table(self) -> Any:
        """None until the index exists."""
        if self._opened is None:
            name = self._name or generations.current(self.location)
            was_made = generations.was_made(self.location)
            # Another thread may be making it, so None is never assigned.
            if (table := self.location.open(name)) is None:
                if was_made:
                    raise DamagedError(self.location, "its table is missing")
                return None
            self._name, self._opened = name, table
            if self._needs_upgrade():
                # If it can't be written, or another process is writing, it is searched as it is.
                with suppress(HoldgazeError), self.location.turn(wait=False):
                    self._upgrade()
        return self._opened

    def _needs_upgrade(self) -> bool:
        """A kill may also have come between making the table and making its indexes."""
        with self.location.explained():
            is_old = layout.manifest_of(self._opened.schema).format < layout.FORMAT
            return is_old or bool(indexes.unindexed_words(self._opened))

    def _upgrade(self) -> None:
        if not self._needs_upgrade():
            return
        try:
            if layout.manifest_of(self._opened.schema).format < layout.FORMAT:
                self._write_table(upgraded(self._opened), "overwrite")
            indexes.index_words(self._opened)
            indexes.index_the_rest(self._opened)
        except (OSError, RuntimeError) as error:
            raise HoldgazeError(
                f"The index at {self.location} can't be upgraded ({first_line(error)}). "
                "It needs to be writable, with room for a second copy."
            ) from error

    def manifest(self) -> Manifest | None:
        with self.location.explained():
            return None if self._table is None else layout.manifest_of(self._table.schema)

    def required_manifest(self) -> Manifest:
        if (manifest := self.manifest()) is None:
            raise InputError(
                f"There is no index at {self.location}. Make one with: holdgaze index PATH"
            )
        if not (self.adapter and (tuned_to := Card.read(self.adapter).passage_encoder)):
            return manifest
        if tuned_to != manifest.passage_encoder:
            raise InputError(
                f"The adapter {self.adapter} searches vectors from {tuned_to}, and the index has "
                f"those of {manifest.passage_encoder}. Train it on this index."
            )
        return replace(manifest, query_encoder=str(self.adapter.expanduser() / QUERY_ENCODER))

    @property
    def version(self) -> int:
        with self.location.explained():
            return int(self._table.version)

    def _rows(self, search: Any) -> list[dict[str, Any]]:
        return self._read(lambda: list(search.to_list()))

    def _read(self, read: Callable[[], _Read]) -> _Read:
        """Read a second time if need be, since an erasure may delete the version in use."""
        with suppress(DamagedError), self.location.explained():
            return read()
        with self.location.explained():
            return read()

    def _where(self, condition: str, columns: Sequence[str] | None = None) -> list[dict[str, Any]]:
        search = self._table.search().where(condition)
        return self._rows(search.select([*{"id", *columns}]) if columns else search)

    def once(self, what: object, read: Callable[[], _Read]) -> _Read:
        """Keep, until the index changes, what takes a whole column to read."""
        version, known = self.version, self._remembered.get(what)
        if known is None or known[0] != version:
            known = self._remembered[what] = version, self._read(read)
        return cast(_Read, known[1])

    def files(self) -> dict[str, FileRecord]:
        if self.manifest() is None:
            return {}
        return self.once("files", lambda: {r.path: r for r in self._records("file IS NOT NULL")})

    def folded_paths(self) -> list[tuple[str, str]]:
        """List each file's path, and the same with no case or accents."""

        def read() -> list[tuple[str, str]]:
            # A file's own row has its path only inside JSON, so that of its first passage serves.
            paths = (row["path"] for row in self._where(f"{PASSAGES} AND id LIKE '%-0'", ["path"]))
            return [(p, p.lower() if p.isascii() else fold(p)) for p in paths]

        return self.once("paths", read)

    def file(self, path: str) -> FileRecord | None:
        return next(iter(self.files_at([path])), None)

    def files_at(self, paths: Collection[str]) -> list[FileRecord]:
        return self._records(one_of("id", map(file_id, paths))) if paths else []

    def recordings(self) -> list[FileRecord]:
        """The videos whose tracks are stored."""
        return self._records("recording IS NOT NULL") if self._has("recording") else []

    def tables(self) -> list[Table]:
        def read() -> list[Table]:
            rows = self._where("typed_table IS NOT NULL", ["typed_table"])
            found = map(layout.to_table, rows)
            return sorted(found, key=lambda table: (table.path, len(table.id), table.id))

        return self.once("tables", read) if self._has("typed_table") else []

    def stored_tables(self, path: str) -> list[StoredTable]:
        owned = f"{one_of('file_id', [file_id(path)])} AND typed_table IS NOT NULL"
        rows = self._where(owned, ["id", "typed_table", "table_rows"])
        rows.sort(key=_in_order)
        return [StoredTable(layout.to_table(row), row["table_rows"]) for row in rows]

    def table_rows(self, id: str) -> bytes:
        return self._blob("table_rows", id)

    def source(self, path: str) -> bytes:
        """What was given to `add`."""
        return self._blob("source", file_id(path))

    def _blob(self, column: str, id: str) -> bytes:
        if not (rows := self._where(one_of("id", [id]), [column])):
            raise HoldgazeError("The index changed meanwhile. Try again.")
        return bytes(rows[0][column])

    def _records(self, condition: str) -> list[FileRecord]:
        columns = list(filter(self._has, ["file", "recording"]))
        rows = self._where(condition, columns)
        return sorted(map(layout.to_record, rows), key=lambda record: record.path)

    def _has(self, column: str) -> bool:
        """An older index that couldn't be upgraded lacks some."""
        return self._table is not None and column in self._table.schema.names

    def tracks(self, path: str) -> Iterator[Track]:
        """A video's, a batch in memory at a time."""
        rows = self._where(f"{one_of('file_id', [file_id(path)])} AND track IS NOT NULL", ["id"])
        ids = [row["id"] for row in sorted(rows, key=_in_order)]
        for start in range(0, len(ids), _TRACKS_AT_ONCE):
            some = one_of("id", ids[start : start + _TRACKS_AT_ONCE])
            rows = self._where(some, ["id", "track", "label", "sightings"])
            yield from map(layout.to_track, sorted(rows, key=_in_order))

    def count(self, kind: VectorKind | None = None) -> int:
        """How many passages there are, or how many have this kind of vector."""
        if self._table is None:
            return 0
        condition = self._among(f"{kind}_vector IS NOT NULL" if kind else PASSAGES)
        return self.once(kind, lambda: int(self._table.count_rows(condition)))

    def contents(self, paths: Collection[str]) -> Iterator[tuple[FileRecord, list[Entry]]]:
        """Each stored file's record, and its passages in order."""
        if not paths:
            return
        owners = one_of("file_id", map(file_id, paths))
        rows = self._where(f"{owners} AND (file IS NOT NULL OR {PASSAGES})")
        rows.sort(key=lambda row: (row["file_id"], _in_order(row)))
        for _, (record, *passages) in groupby(rows, lambda row: row["file_id"]):
            yield (
                layout.to_record(record),
                [layout.to_entry(row) for row in passages],
            )

    def copies(self, paths: Sequence[str]) -> Iterator[Content]:
        """Give each stored file with all that came from it, ready to be committed again."""
        for start in range(0, len(paths), _FILES_AT_ONCE):
            with_tables = {table.path for table in self.tables()}
            for record, entries in self.contents(paths[start : start + _FILES_AT_ONCE]):
                yield Content(
                    record,
                    entries,
                    [*self.tracks(record.path)] if record.recording else [],
                    self.stored_tables(record.path) if record.path in with_tables else [],
                    self.source(record.path) if record.added_as else None,
                )

    def entries(self, ids: Iterable[str]) -> list[Entry]:
        return [*map(layout.to_entry, self._where(one_of("id", ids)))]

    def match(self, query: str, limit: int, paths: Collection[str] = ()) -> dict[str, float]:
        """Give BM25 scores by passage id, best first: of all passages, or of those in `paths`."""
        rows = self._matches("keywords", terms(query), limit, ["id"], paths)
        return {row["id"]: row["_score"] for row in rows}

    def holding(self, words: Sequence[str], *, with_text: bool) -> list[tuple[str, str, str]]:
        """List the id, path and text of every passage that has all the words, in files' order."""
        if not (words and self.count()):
            return []
        queries = lancedb().query
        query = queries.MatchQuery(
            " ".join(words), "keywords", operator=queries.FullTextOperator.AND
        )
        search = self._table.search(query, query_type="fts").limit(self._table.count_rows())
        rows = self._rows(search.select(["id", "path", "_score", *(["text"] if with_text else [])]))
        rows.sort(key=_in_order)
        return [(row["id"], row["path"], row.get("text", "")) for row in rows]

    def linked(
        self, column: Literal["subject", "entities"], keys: Collection[str], limit: int
    ) -> list[Mentions]:
        """The passages that are about these entities, or name them. Rare entities come first."""
        if column in indexes.unindexed_words(self._table):
            return []
        rows = self._matches(column, sorted(keys), limit, Mentions._fields)
        return [Mentions(row["id"], row["subject"], row["entities"].split()) for row in rows]

    def _matches(
        self,
        column: str,
        words: Sequence[str],
        limit: int,
        wanted: Sequence[str],
        paths: Collection[str] = (),
    ) -> Any:
        if not (words and self.count()):
            return []

        def search(store: Store) -> Any:
            own = store._word_search(lancedb().query.MatchQuery(" ".join(words), column))
            if paths:
                own = own.where(one_of("file_id", map(file_id, paths)), prefilter=True)
            return own.select([*wanted, "_score"])

        return self._best(search, limit)

    def nearest(self, kind: VectorKind, vector: Vector, limit: int) -> list[str]:
        """Passage ids, nearest first."""
        if not self.count(kind):
            return []

        def search(store: Store) -> Any:
            own = self._table.search(vector, vector_column_name=f"{kind}_vector")
            return store._vector_search(own).distance_type("dot").select(["id", "_distance"])

        return [row["id"] for row in self._best(search, limit)]

    # A subset of the index overrides these four, and `_rows`.

    def _best(self, search: Callable[["Store"], Any], limit: int) -> list[dict[str, Any]]:
        return self._rows(search(self).limit(limit))

    def _among(self, condition: str) -> str:
        return condition

    def _word_search(self, query: Any) -> Any:
        return self._table.search(query, query_type="fts")

    def _vector_search(self, search: Any) -> Any:
        return search.nprobes(indexes.PROBES)

    @contextmanager
    def writing(self, *, wait: bool = True) -> Iterator["Store"]:
        """In a folder, this waits for any other writer, which may have been a rebuild."""
        with self.location.turn(wait=wait):
            store = self.current()
            if store._table is not None:
                store._upgrade()
                generations.drop_unused(self.location)
            yield store
            store.require_current()

    @contextmanager
    def rebuilding(self) -> Iterator[None]:
        """The turn to write, whatever state the index is in."""
        with self.location.turn():
            generations.secure_pointer(self.location)
            yield

    def check(self) -> None:
        """Raise DamagedError unless its data and its indexes can be read."""
        # Opened afresh, since what was read before is cached.
        name = self._name or generations.FIRST
        self._read(lambda: indexes.read_through(self.location.open(name)))

    def create(
        self, manifest: Manifest, files: Iterable[Content] = (), *, afresh: bool = True
    ) -> None:
        """With these files' records and no passages. Only `afresh` replaces another's table."""
        rows = [row for file in files for row in layout.to_rows(file)]
        data = pa.Table.from_pylist(rows, layout.schema(manifest))
        try:
            self._write_table(data, "overwrite" if afresh else "create")
            indexes.index_words(self._opened)
            if self._name == generations.FIRST:
                upkeep.note_clean(self.location)
        except (OSError, RuntimeError, ValueError):
            if afresh or not self.location.is_shared or self._table is None:
                raise

    def _write_table(self, data: Any, mode: str) -> None:
        self._name = self._name or generations.FIRST
        self._opened = self.location.connect().create_table(
            self._name, data, schema=data.schema, mode=mode, on_bad_vectors="null"
        )

    def commit(self, files: Sequence[Content], removed: Sequence[str] = ()) -> None:
        """Replace these files' rows and drop those of the `removed` paths, all or nothing."""
        with self.location.undoing(self._name or generations.FIRST):
            commits.commit(self._table, self.location, files, removed)

    def compact(self) -> None:
        with self._upkeep():
            upkeep.compact(self._table, self.location)

    def tidy(self, tolerated_rows: int = 0) -> None:
        """Compact the table, and erase removed text, if either is due."""
        with self._upkeep():
            upkeep.tidy(self._table, self.location, tolerated_rows)

    @contextmanager
    def _upkeep(self) -> Iterator[None]:
        """Only warn of a full disk or a lost race: what was committed stands, and this can wait."""
        try:
            with self.location.explained(), self.location.undoing(self._name or generations.FIRST):
                yield
        except DamagedError:
            raise
        except HoldgazeError as error:
            _log.warning("The index's clean-up is put off. %s", error)


def _in_order(row: dict[str, Any]) -> tuple[int, str]:
    """Sort one file's rows of a kind by the number that ends their ids."""
    return len(row["id"]), row["id"]
