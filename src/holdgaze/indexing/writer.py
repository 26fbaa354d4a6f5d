"""Embedding and committing files in batches, since a commit costs as much as many small files."""

import time
from collections.abc import Sequence

from holdgaze.core.tracks import Track
from holdgaze.indexing.embedding import embed_each
from holdgaze.store import Content, Entry, FileRecord, Manifest, Store

_BATCH_PASSAGES = 1024
_BATCH_PICTURES = 64
# A run that is killed loses about this much reading, and one batch of embedding.
_BATCH_SECONDS = 30
_COMMITS_BETWEEN_COMPACTIONS = 50


class Writer:
    """A file is in one batch, whole, and a batch is one commit."""

    def __init__(self, store: Store, manifest: Manifest) -> None:
        self._store = store
        self._manifest = manifest
        self._commits = 0
        self._start_batch()

    def _start_batch(self) -> None:
        self._fresh: list[Content] = []
        self._ready: list[Content] = []
        self._size = 0
        self._started = time.monotonic()

    def add(
        self, record: FileRecord, entries: Sequence[Entry] = (), tracks: Sequence[Track] = ()
    ) -> None:
        """Entries that already have their vectors are not embedded again."""
        is_embedded = any(entry.vectors for entry in entries)
        (self._ready if is_embedded else self._fresh).append(Content(record, entries, tracks))
        pictures = sum(entry.passage.picture is not None for entry in entries)
        self._size += 1 + len(entries) + pictures * _BATCH_PASSAGES // _BATCH_PICTURES
        if self._size >= _BATCH_PASSAGES or time.monotonic() - self._started > _BATCH_SECONDS:
            self._commit()
            if self._commits % _COMMITS_BETWEEN_COMPACTIONS == 0:
                self._store.compact()

    def finish(self, removed: Sequence[str] = ()) -> None:
        self._commit(removed)
        if self._commits or self._store.needs_compacting():  # as a killed run leaves it
            self._store.compact()

    def _commit(self, removed: Sequence[str] = ()) -> None:
        embedded = embed_each(self._manifest, [own.entries for own in self._fresh])
        files = self._ready + [
            own._replace(entries=entries)
            for own, entries in zip(self._fresh, embedded, strict=True)
        ]
        if files or removed:
            self._store.commit(files, removed)
            self._commits += 1
        self._start_batch()
