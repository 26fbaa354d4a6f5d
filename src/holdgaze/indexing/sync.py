"""Making the index match files and folders."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from holdgaze.core.errors import InputError
from holdgaze.core.progress import Progress
from holdgaze.core.records import FileReport
from holdgaze.core.settings import Settings
from holdgaze.core.tracing import stage
from holdgaze.indexing import adding, changes, titles
from holdgaze.indexing.embedding import new_manifest
from holdgaze.indexing.reconcile import Reconciler
from holdgaze.indexing.walk import absolute, path_text, places_of
from holdgaze.indexing.writer import writing
from holdgaze.readers.own import OwnReaders
from holdgaze.store import Content, FileRecord, Store, salvage, sources

_Paths = Iterable[str | os.PathLike[str]]


@stage("sync")
def sync(
    store: Store, paths: _Paths, settings: Settings, progress: Progress, own: OwnReaders
) -> list[FileReport]:
    """Only what lies under `paths` is touched: a folder on an unmounted drive is kept."""
    known = store.files()
    roots = [*map(absolute, paths)] or _earlier_roots(store, known.values())
    if not (roots or known):
        raise InputError("There is nothing to index. Name a file or a folder.")
    _require_present(roots, known)
    with writing(store, settings) as (store, manifest):
        sources.note(store, {*sources.every(store), *map(path_text, roots)})
        reports = Reconciler(store, manifest, settings, own).run(roots, progress)
    if settings.picture_embedder:  # those of unchanged files may have been left for later
        titles.catch_up(store)
    return reports


@stage("rebuild")
def rebuild(
    store: Store, paths: _Paths, settings: Settings, progress: Progress, own: OwnReaders
) -> list[FileReport]:
    """In a table of its own, which takes the old one's place once it is whole."""
    given = [*map(absolute, paths)]
    _require_present(given, ())
    if not (given or store.location.tables() or sources.noted(store)):
        raise InputError("There is nothing to index. Name a file or a folder.")
    with store.rebuilding():
        old = salvage.remains(store)
        records = [each.record for each in old.files]
        roots = [*dict.fromkeys([*given, *_earlier_roots(store, records)])]
        if not (roots or records):
            raise InputError("The index doesn't say what was in it. Name its files and folders.")
        _require_present(roots, [each.path for each in records])
        for record in records:
            _require_readable(record, own)
        manifest = new_manifest(settings, old.manifest)
        # The records tell how each file was cut.
        new = store.successor(manifest, (_unread(each) for each in records if each.root))
        reports = Reconciler(new, manifest, settings, own).run(roots, progress)
        if store.location.is_shared and old.is_whole:  # with no lock, more may have been added
            old = salvage.remains(store)
        reports += adding.read_again(
            new, [e for e in old.files if e.record.added_as], settings, own
        )
        new.publish()
        sources.note(new, map(path_text, roots))
    if not old.is_whole:
        reason = "The index is mended. What a program had added may be lost: add it again."
        reports.append(FileReport(str(store.location), "partial", 0, reason))
    return reports


def remove(store: Store, paths: _Paths) -> list[FileReport]:
    with store.writing() as store:
        known, roots = store.files(), sources.every(store)
        places = indexed_places(known, paths, roots)
        # An id names itself and its members alone, though another may go on from it, as URLs do.
        folders = set(places) - known.keys()
        doomed = {path for path in known if not folders.isdisjoint(places_of(path))}
        doomed.update(filter(known.__contains__, places))
        for path, record in known.items():  # which are in order, each after its holder
            doomed.update([path] * (record.inside in doomed))
        gone = set(places)
        store.commit([], sorted(doomed))
        sources.note(store, (each for each in roots if gone.isdisjoint(places_of(each))))
        store.compact()
    return [FileReport(path, "removed") for path in sorted(doomed)]


def indexed_places(
    known: Mapping[str, FileRecord], paths: _Paths, roots: Collection[str] = ()
) -> list[str]:
    """The stored form of each path, which may also be given from inside an indexed folder."""
    held = {place for path in (*known, *roots) for place in places_of(path)}
    folders = sorted({record.root for record in known.values() if record.root} - known.keys())

    def indexed(path: str | os.PathLike[str]) -> str:
        if (id := os.fspath(path)) in known:
            return id
        real = absolute(path)
        for options in (
            [Path(path).expanduser().absolute()],
            [real],
            (Path(folder, path) for folder in folders),
            [Path(path)] if Path(path).parts else [],  # `tickets` holds the id `tickets/17`
        ):
            places = [place for place in map(path_text, options) if place in held]
            if len(places) > 1:
                raise InputError(f"{path} could be {' or '.join(places)}. Give the whole path.")
            if places:
                return places[0]
        raise InputError(f"{path} is not in the index. `holdgaze status` lists what is.")

    return [*map(indexed, paths)]


def _earlier_roots(store: Store, records: Iterable[FileRecord]) -> list[Path]:
    """One that gave no files is not missed when it is gone."""
    empty = (root for root in sources.noted(store) if Path(root).exists())
    return sorted(map(Path, {*empty, *(record.root for record in records if record.root)}))


def _require_present(roots: Iterable[Path], known: Iterable[str]) -> None:
    for root in (each for each in roots if not each.exists()):
        is_indexed = any(path_text(root) in places_of(path) for path in known)
        fix = f"Put it back, or run: holdgaze remove {root}" if is_indexed else "Check the path."
        raise InputError(f"{root} does not exist. {fix}")


def _require_readable(record: FileRecord, own: OwnReaders) -> None:
    """Or the rebuild would lose it."""
    suffix = record.added_as or Path(record.path).suffix.lower()
    if record.recipe.get("reader") == "own" and suffix not in own:
        raise InputError(
            f"{record.path} needs your own reader. Rebuild from your program, or remove it."
        )
    file = Path(record.path)
    if record.device and not file.exists() and changes.is_unmounted(file, record.device):
        raise InputError(f"The drive of {record.root} is not mounted. Mount it, or remove that.")


def _unread(old: FileRecord) -> Content:
    return Content(
        FileRecord(old.path, old.root, recipe=old.recipe, status="failed", inside=old.inside)
    )
