"""Making the index match files and folders."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from holdgaze.core.errors import InputError
from holdgaze.core.progress import Progress
from holdgaze.core.records import FileReport
from holdgaze.core.settings import Settings
from holdgaze.indexing import adding
from holdgaze.indexing.embedding import new_manifest, require_same_embedders
from holdgaze.indexing.reconcile import Reconciler
from holdgaze.indexing.walk import absolute, is_under, path_text
from holdgaze.readers.own import OwnReaders
from holdgaze.store import Content, FileRecord, Store


def sync(
    store: Store,
    paths: Iterable[str | os.PathLike[str]],
    settings: Settings,
    *,
    rebuild: bool,
    progress: Progress,
    own: OwnReaders | None = None,
) -> list[FileReport]:
    """Only what lies under `paths` is touched: a folder on an unmounted drive is kept."""
    roots = [absolute(path) for path in paths]
    if is_whole := rebuild or not roots:
        roots += sorted({Path(record.root) for record in store.files().values() if record.root})
    if not (roots or store.files()):
        raise InputError("There is nothing to index. Name a file or a folder.")
    for root in roots:
        if not root.exists():
            indexed = any(is_under(path, path_text(root)) for path in store.files())
            fix = f"Put it back, or run: holdgaze remove {root}" if indexed else "Check the path."
            raise InputError(f"{root} does not exist. {fix}")
    for record in store.files().values() if rebuild else ():
        suffix = record.added_as or Path(record.path).suffix.lower()
        if record.recipe.get("reader") == "own" and suffix not in (own or ()):
            raise InputError(
                f"{record.path} needs your own reader. Rebuild from your program, or remove it."
            )
    manifest = store.manifest()
    if manifest is None or rebuild:
        manifest = new_manifest(settings, manifest)

    with store.writing():
        if rebuild or store.manifest() is None:
            # The records stay, so a rebuild that is interrupted still knows its folders.
            unread = [_awaiting_rebuild(store, record) for record in store.files().values()]
            store.create(manifest, unread, afresh=rebuild)
        manifest = store.manifest() or manifest  # another writer may have come first
        require_same_embedders(manifest, settings)
        reports = Reconciler(store, manifest, settings, own or {}).run(roots, progress)
        added = (each for each in store.files().values() if each.added_as) if is_whole else ()
        if unfinished := [each for each in added if each.status == "failed"]:
            reports += adding.read_again(store, unfinished, settings, own or {})
        return reports


def remove(store: Store, paths: Iterable[str | os.PathLike[str]]) -> list[FileReport]:
    with store.writing():
        known = store.files()
        places = [indexed_place(known, path) for path in paths]
        # An id names itself alone, though another may go on from it, as URLs do.
        named, folders = set(places), [place for place in places if place not in known]
        doomed = [p for p in known if p in named or any(is_under(p, each) for each in folders)]
        store.commit([], doomed)
        store.compact()
    return [FileReport(path, "removed") for path in doomed]


def indexed_place(known: Mapping[str, FileRecord], path: str | os.PathLike[str]) -> str:
    """The stored form of `path`, which may also be given from inside an indexed folder."""
    if (id := os.fspath(path)) in known:
        return id
    roots = sorted({record.root for record in known.values() if record.root})
    real = absolute(path)
    for options in (
        [Path(path).expanduser().absolute()],
        [real],
        [Path(root, path) for root in roots],
        [Path(path)] if Path(path).parts else [],  # `tickets` holds the id `tickets/17`
    ):
        places = [
            place
            for place in map(path_text, options)
            if any(is_under(each, place) for each in known)
        ]
        if len(places) > 1:
            raise InputError(f"{path} could be {' or '.join(places)}. Give the whole path.")
        if places:
            return places[0]
    raise InputError(f"{path} is not in the index. `holdgaze status` lists what is.")


def _awaiting_rebuild(store: Store, record: FileRecord) -> Content:
    reason = "A rebuild was interrupted. Index it again."
    kept = record if record.added_as else FileRecord(record.path, record.root, recipe=record.recipe)
    unread = replace(kept, status="failed", reason=reason, passages=0, recording=None)
    return Content(unread, source=store.source(record.path) if record.added_as else None)
