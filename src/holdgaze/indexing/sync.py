"""Making the index match files and folders."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from holdgaze.core.errors import InputError
from holdgaze.core.paths import places_of
from holdgaze.core.progress import Progress
from holdgaze.core.records import FileReport
from holdgaze.core.settings import Settings
from holdgaze.core.tracing import stage
from holdgaze.indexing import moving, titles
from holdgaze.indexing.reconcile import Reconciler
from holdgaze.indexing.walk import Paths, absolute, on_disk, path_text
from holdgaze.indexing.writer import writing
from holdgaze.readers.own import OwnReaders
from holdgaze.store import FileRecord, Store, sources

NOTHING_TO_INDEX = "There is nothing to index. Name a file or a folder."


@stage("sync")
def sync(
    store: Store, paths: Paths, settings: Settings, progress: Progress, own: OwnReaders
) -> list[FileReport]:
    """Sync what lies under `paths`, or under all earlier ones. Nothing else is touched."""
    moving.follow_the_index(store)
    known, given = store.files(), [*map(absolute, paths)]
    require_known_or_present(given, {*known, *sources.noted(store)})
    roots = given or earlier_roots(store, known.values())
    if not (roots or known):
        raise InputError(NOTHING_TO_INDEX)
    with writing(store, settings) as (store, manifest):
        present = (path_text(root) for root in roots if os.path.lexists(root))
        sources.note(store, {*sources.every(store), *present})
        run = Reconciler(store, manifest, settings, own)
        run.sync(roots, progress)
        run.finish()
    if settings.picture_embedder:  # those of unchanged files may have been left for later
        titles.catch_up(store)
    return run.reports


def earlier_roots(store: Store, records: Iterable[FileRecord]) -> list[Path]:
    """List the roots. One that gave no files is not missed when it is gone."""
    empty = (root for root in sources.noted(store) if os.path.lexists(on_disk(root)))
    return sorted(map(on_disk, {*empty, *(record.root for record in records if record.root)}))


def require_known_or_present(roots: Iterable[Path], known: Collection[str]) -> None:
    for root in (each for each in roots if not os.path.lexists(each)):
        if not any(path_text(root) in places_of(path) for path in known):
            raise InputError(f"{root} does not exist. Check the path.")
