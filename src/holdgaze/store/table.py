"""Reading and writing the index's table."""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock

from holdgaze.errors import InputError, first_line
from holdgaze.store import layout
from holdgaze.store.layout import Entry, FileRecord, Manifest, Vector, VectorKind, file_id
from holdgaze.words import terms

_TABLE = "passages"
# Below this many vectors, reading them all is exact and about as quick as an index.
VECTOR_INDEX_FROM = 20_000
# Old versions stay this long, for searches that are under way in other processes.
_GRACE = timedelta(minutes=10)


class Store:
    """An index's folder. Nothing is created until the first write."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.expanduser().absolute()
        self._opened: Any = None

    @property
    def _table(self) -> Any:
        """None until the index exists. Every read sees the latest commit, whoever made it."""
        if self._opened is None and any(
            (self.folder / f"{_TABLE}.lance").glob("_versions/*.manifest")
        ):
            try:
                self._opened = self._connect().open_table(_TABLE)
            except (OSError, RuntimeError, ValueError) as error:
                raise InputError(
                    f"The index at {self.folder} can't be opened ({first_line(error)}). "
                    "Delete that folder and index your files again."
                ) from error
        return self._opened

    def _connect(self) -> Any:
        return _lancedb().connect(self.folder, read_consistency_interval=timedelta(0))

    def manifest(self) -> Manifest | None:
        return None if self._table is None else layout.manifest_of(self._table.schema)

    def required_manifest(self) -> Manifest:
        if (manifest := self.manifest()) is None:
            raise InputError(
                f"There is no index at {self.folder}. Make one with: holdgaze index PATH"
            )
        return manifest

    def files(self) -> dict[str, FileRecord]:
        if self.manifest() is None:
            return {}
        rows = self._table.search().where("file IS NOT NULL").select(["file"]).to_arrow()
        records = (FileRecord(**json.loads(text)) for text in rows["file"].to_pylist())
        return {record.path: record for record in sorted(records, key=lambda record: record.path)}

    def file(self, path: str) -> FileRecord | None:
        rows = self._table.search().where(_one_of("id", [file_id(path)])).select(["file"]).to_list()
        return FileRecord(**json.loads(rows[0]["file"])) if rows else None

    def count(self, kind: VectorKind | None = None) -> int:
        """How many passages there are, or how many have this kind of vector."""
        if self._table is None:
            return 0
        return int(self._table.count_rows(f"{kind}_vector IS NOT NULL" if kind else "file IS NULL"))

    def contents(self, paths: Collection[str]) -> Iterator[tuple[FileRecord, list[Entry]]]:
        """Each stored file's record, and its passages in order."""
        if not paths:
            return
        rows = self._table.search().where(_one_of("file_id", map(file_id, paths))).to_list()
        rows.sort(key=lambda row: (row["file_id"], len(row["id"]), row["id"]))
        for _, (record, *passages) in groupby(rows, lambda row: row["file_id"]):
            yield (
                FileRecord(**json.loads(record["file"])),
                [layout.to_entry(row) for row in passages],
            )

    def entries(self, ids: Iterable[str]) -> list[Entry]:
        rows = self._table.search().where(_one_of("id", ids)).to_list()
        return [layout.to_entry(row) for row in rows]

    def match(self, query: str, limit: int, under: Sequence[str] = ()) -> dict[str, float]:
        """BM25 scores by passage id, best first. `under` holds paths of files or folders."""
        if not (words := terms(query)):
            return {}
        search = self._table.search(
            _lancedb().query.MatchQuery(" ".join(words), "keywords"), query_type="fts"
        )
        rows = _within(search, under).select(["id", "_score"]).limit(limit).to_list()
        return {row["id"]: row["_score"] for row in rows}

    def nearest(
        self, kind: VectorKind, vector: Vector, limit: int, under: Sequence[str] = ()
    ) -> list[str]:
        """Passage ids, nearest first."""
        search = self._table.search(vector, vector_column_name=f"{kind}_vector").distance_type(
            "dot"
        )
        rows = _within(search, under).select(["id", "_distance"]).limit(limit).to_list()
        return [row["id"] for row in rows]

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Wait for any other writer. The system frees the lock if its holder is killed."""
        lock = FileLock(self.folder / "write.lock")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except OSError as error:
            raise InputError(
                f"The index can't be written at {self.folder} ({error.strerror}). "
                "Choose another folder with --index."
            ) from error
        try:
            yield
        finally:
            lock.release()

    def create(self, manifest: Manifest, files: Iterable[FileRecord] = ()) -> None:
        """Start the table afresh, with these files' records and no passages."""
        schema = layout.schema(manifest)
        rows = [row for record in files for row in layout.to_rows(record, [])]
        self._opened = self._connect().create_table(
            _TABLE,
            pa.Table.from_pylist(rows, schema),
            schema=schema,
            mode="overwrite",
            on_bad_vectors="null",
        )
        self._index_keywords()

    def _index_keywords(self) -> None:
        # `terms` has already split and folded the words; the store only stems them.
        config = _lancedb().index.FTS(
            base_tokenizer="whitespace", stem=True, remove_stop_words=False, max_token_length=100
        )
        self._table.create_index("keywords", config=config)

    def commit(
        self, files: Sequence[tuple[FileRecord, Sequence[Entry]]], removed: Sequence[str] = ()
    ) -> None:
        """Replace these files' rows and drop those of the `removed` paths, all or nothing."""
        if "keywords" not in self._indexed():  # a kill came between the two steps of `create`
            self._index_keywords()
        owners = _one_of("file_id", map(file_id, [*removed, *(file.path for file, _ in files)]))
        if not files:
            self._table.delete(owners)
            return
        schema = self._table.schema
        rows = (row for record, entries in files for row in layout.to_rows(record, entries))
        batches = iter(lambda: list(islice(rows, 2048)), [])
        data = pa.Table.from_batches(pa.RecordBatch.from_pylist(batch, schema) for batch in batches)
        (
            self._table.merge_insert("id")
            .when_matched_update_all()
            .when_not_matched_insert_all()
            .when_not_matched_by_source_delete(owners)
            # LanceDB counts a missing vector, which most rows have one of, as a bad one.
            .execute(data, on_bad_vectors="null")
        )

    def compact(self) -> None:
        """Merge small commits, which slow every query, and bring the indexes up to date."""
        self._table.optimize(cleanup_older_than=_GRACE)
        indexed = self._indexed()
        for kind in layout.VECTOR_KINDS:
            if f"{kind}_vector" not in indexed and self.count(kind) >= VECTOR_INDEX_FROM:
                self._table.create_index(
                    f"{kind}_vector", config=_lancedb().index.IvfSq(distance_type="dot")
                )
        for column in {"id", "file_id"} - indexed:
            self._table.create_index(column, config=_lancedb().index.BTree())

    def needs_compacting(self) -> bool:
        return any(
            self._table.index_stats(index.name).num_unindexed_rows
            for index in self._table.list_indices()
        )

    def _indexed(self) -> set[str]:
        return {column for index in self._table.list_indices() for column in index.columns}


def _lancedb() -> Any:
    # It reads this as it loads, and would otherwise warn on standard error of each new table.
    os.environ.setdefault("LANCEDB_LOG", "error")
    import lancedb

    return lancedb


def _one_of(column: str, hashes: Iterable[str]) -> str:
    return f"{column} IN ({', '.join(f'{value!r}' for value in ['', *hashes])})"


def _within(search: Any, paths: Sequence[str]) -> Any:
    if not paths:
        return search
    return search.where(
        f"array_has_any(folders, {[file_id(path) for path in paths]})", prefilter=True
    )
