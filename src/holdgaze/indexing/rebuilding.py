"""Reading everything again, into a table that takes the old one's place once it is whole."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from holdgaze.core.errors import InputError
from holdgaze.core.progress import Progress
from holdgaze.core.records import FileReport
from holdgaze.core.settings import Settings
from holdgaze.core.tracing import stage
from holdgaze.indexing import adding, moving
from holdgaze.indexing.embedding import new_manifest
from holdgaze.indexing.reconcile import Reconciler
from holdgaze.indexing.sync import NOTHING_TO_INDEX, earlier_roots, require_known_or_present
from holdgaze.indexing.walk import Paths, absolute, path_text
from holdgaze.indexing.writer import Writer
from holdgaze.readers.own import OwnReaders
from holdgaze.store import Content, DamagedError, FileRecord, Store, salvage, sources

_MENDED = (
    "The index is mended, from the newest version that could be read. "
    "A program's latest changes may be lost: make them again."
)


@stage("rebuild")
def rebuild(
    store: Store, paths: Paths, settings: Settings, progress: Progress, own: OwnReaders
) -> list[FileReport]:
    given = [*map(absolute, paths)]
    require_known_or_present(given, sources.noted(store))
    if not (given or store.location.tables() or sources.noted(store)):
        raise InputError(NOTHING_TO_INDEX)
    with store.rebuilding():
        with suppress(DamagedError):
            moving.follow_the_index(store)
        old, noted = salvage.remains(store), sources.noted(store)
        records = {each.record.path: each.record for each in old.files}
        roots = [*dict.fromkeys([*given, *earlier_roots(store, records.values())])]
        if not (roots or records):
            raise InputError("The index doesn't say what was in it. Name its files and folders.")
        for record in records.values():
            _require_reader(record, own)
        manifest = new_manifest(settings, old.manifest)
        unread = (_unread(each, is_kept=bool(old.store)) for each in records.values() if each.root)
        with store.successor(manifest, unread) as new:
            run = Reconciler(new, manifest, settings, own)
            run.sync(roots, progress)
            if old.store:
                _copy(old.store, run.writer, run.stale)
            run.finish()
            added = [each for each in old.files if each.record.added_as]
            reports = run.reports + adding.read_again(new, added, settings, own)
            sources.note(new, {*map(path_text, roots)} - noted | sources.noted(store))
            # With no lock, others may have written. Once it is published, they are refused.
            shared = old.store if store.location.is_shared else None
            seen = _catch_up(shared, run.writer, records) if shared else records
            new.publish()
            if shared:
                _catch_up(shared, run.writer, seen)
    if not old.store:
        reports.append(FileReport(str(store.location), "partial", 0, _MENDED))
    return reports


def _unread(old: FileRecord, *, is_kept: bool) -> Content:
    """Make a stand-in that says how the file was cut, and what there is to keep of it."""
    record = replace(old, stamp="", digest="", status="failed")
    return Content(record if is_kept else replace(record, passages=0, members=None, recording=None))


def _copy(old: Store, writer: Writer, paths: Collection[str]) -> None:
    """Take these files from the old table. They are embedded again, by the new models."""
    for content in old.copies(sorted(paths)):
        entries = [replace(e, vectors={}, is_embedded=not e.vectors) for e in content.entries]
        writer.add(content._replace(entries=entries))


def _catch_up(old: Store, writer: Writer, seen: Mapping[str, FileRecord]) -> dict[str, FileRecord]:
    """Repeat what was written to the old table since it held `seen`, and give what it holds now."""
    now = old.files()
    _copy(old, writer, [path for path in now if now[path] != seen.get(path)])
    writer.finish(sorted(seen.keys() - now.keys()))
    return now


def _require_reader(record: FileRecord, own: OwnReaders) -> None:
    suffix = record.added_as or Path(record.path).suffix.lower()
    if record.recipe.get("reader") == "own" and suffix not in own:
        raise InputError(
            f"{record.path} needs your own reader. Rebuild from your program, or remove it."
        )
