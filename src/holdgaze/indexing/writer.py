"""Embedding and committing files in batches, since a commit costs as much as many small files."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from holdgaze.core.settings import Settings
from holdgaze.indexing.embedding import (
    embed_each,
    embedded_from,
    new_manifest,
    require_same_embedders,
)
from holdgaze.store import Content, FileRecord, Manifest, Store

_BATCH_PASSAGES = 1024
_BATCH_PICTURES = 64
# A run that is killed loses about this much reading, and one batch of embedding.
_BATCH_SECONDS = 30
_DOUBLINGS = 4  # from the first batch to one of those sizes
_COMMITS_BETWEEN_COMPACTIONS = 50
_UNINDEXED_ROWS = 64


@contextmanager
def writing(store: Store, settings: Settings) -> Iterator[tuple[Store, Manifest]]:
    """The index, in this process's turn to write. It is made if there is none."""
    manifest = store.manifest() or new_manifest(settings)
    with store.writing() as store:
        if store.manifest() is None:
            store.create(manifest, afresh=False)
        manifest = store.manifest() or manifest  # another writer may have come first
        require_same_embedders(manifest, settings)
        yield store, manifest


class Writer:
    """A file is in one batch, whole, and a batch is one commit."""

    def __init__(
        self, store: Store, manifest: Manifest, *, with_titles: bool, in_one_commit: bool = False
    ) -> None:
        self._store, self._in_one_commit = store, in_one_commit
        self._manifest, self._with_titles = manifest, with_titles
        self._commits = 0
        self._start_batch()

    def _start_batch(self) -> None:
        self._batch: list[Content] = []
        self._removed: list[str] = []
        self._size = 0
        self._started = time.monotonic()

    def add(
        self, content: Content, replacing: FileRecord | None = None, removing: Iterable[str] = ()
    ) -> None:
        """A passage that the file had before keeps its vectors. `removing` shares its commit."""
        self._removed += removing
        if replacing and replacing.passages and replacing.status != "failed" and content.entries:
            stored = (each for _, own in self._store.contents([replacing.path]) for each in own)
            known = {embedded_from(each): each.vectors for each in stored if each.vectors}
            content = content._replace(
                entries=[
                    replace(each, vectors=vectors, is_embedded=True)
                    if (vectors := known.get(embedded_from(each)))
                    else each
                    for each in content.entries
                ]
            )
        self._batch.append(content)
        entries = content.entries
        pictures = sum(entry.passage.picture is not None for entry in entries)
        self._size += 1 + len(entries) + pictures * _BATCH_PASSAGES // _BATCH_PICTURES
        self.commit_if_due()

    def commit_if_due(self) -> None:
        """The first batches are small, so that their files can be searched while more are read."""
        share = 2.0 ** min(self._commits - _DOUBLINGS, 0)
        is_late = time.monotonic() - self._started > share * _BATCH_SECONDS
        is_due = is_late or self._size >= share * _BATCH_PASSAGES
        if self._batch and is_due and not self._in_one_commit:
            self.commit()
            if self._commits % _COMMITS_BETWEEN_COMPACTIONS == 0:
                self._store.compact()

    def finish(self, removed: Sequence[str] = ()) -> None:
        self.commit(removed)
        self._store.tidy()

    def finish_one(self) -> None:
        """For a caller that adds a document at a time: compacting costs far more than a commit."""
        self.commit()
        self._store.tidy(_UNINDEXED_ROWS)

    def commit(self, removed: Sequence[str] = ()) -> None:
        removed = [*self._removed, *removed]
        entries = [own.entries for own in self._batch]
        embedded = embed_each(self._manifest, entries, with_titles=self._with_titles)
        files = [
            own._replace(entries=each) for own, each in zip(self._batch, embedded, strict=True)
        ]
        if files or removed:
            self._store.commit(files, removed)
            self._commits += 1
        self._start_batch()
