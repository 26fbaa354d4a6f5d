"""Making the index match files and folders."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from holdgaze import readers
from holdgaze.errors import InputError
from holdgaze.indexing import changes
from holdgaze.indexing.embedding import new_manifest, require_same_embedders
from holdgaze.indexing.reading import read_all
from holdgaze.indexing.recipe import Recipes
from holdgaze.indexing.walk import Found, absolute, is_under, path_text, walk
from holdgaze.indexing.writer import Writer
from holdgaze.progress import Progress
from holdgaze.records import Document, FileReport, Unread
from holdgaze.settings import Settings
from holdgaze.store import Entry, FileRecord, Manifest, Store

_TWINS_AT_ONCE = 200


def sync(
    store: Store,
    paths: Iterable[str | os.PathLike[str]],
    settings: Settings,
    *,
    rebuild: bool,
    progress: Progress,
) -> list[FileReport]:
    """Only what lies under `paths` is touched: a folder on an unmounted drive is kept."""
    roots = [absolute(path) for path in paths]
    if rebuild:
        roots += sorted({Path(record.root) for record in store.files().values()})
    if not roots:
        raise InputError("There is nothing to index. Name a file or a folder.")
    for root in roots:
        if not root.exists():
            indexed = any(is_under(path, path_text(root)) for path in store.files())
            fix = f"Mount it, or run: holdgaze remove {root}" if indexed else "Check the path."
            raise InputError(f"{root} does not exist. {fix}")
    manifest = store.manifest()
    if manifest is None or rebuild:
        manifest = new_manifest(settings, manifest)

    with store.writing():
        if rebuild or store.manifest() is None:
            # The records stay, so a rebuild that is interrupted still knows its folders.
            unread = [_awaiting_rebuild(record) for record in store.files().values()]
            store.create(manifest, unread)
        manifest = store.manifest() or manifest  # another writer may have come first
        require_same_embedders(manifest, settings)
        return _Sync(store, manifest, settings).run(roots, progress)


def remove(store: Store, paths: Iterable[str | os.PathLike[str]]) -> list[FileReport]:
    with store.writing():
        known = store.files()
        places = [indexed_place(known, path) for path in paths]
        doomed = [each for each in known if any(is_under(each, place) for place in places)]
        store.commit([], doomed)
        store.compact()
    return [FileReport(path, "removed") for path in doomed]


def indexed_place(known: Mapping[str, FileRecord], path: str | os.PathLike[str]) -> str:
    """The stored form of `path`, which may also be given from inside an indexed folder."""
    roots = sorted({record.root for record in known.values()})
    for options in ([absolute(path)], [Path(root, path) for root in roots]):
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


def report(record: FileRecord, before: FileRecord | None) -> FileReport:
    """What happened to a file, given its record now and its record before."""
    if record.status != "added":
        return FileReport(record.path, record.status, record.passages, record.reason)
    if before is None:
        return FileReport(record.path, "added", record.passages)
    same = _content(record) == _content(before)
    return FileReport(record.path, "unchanged" if same else "updated", record.passages)


class _Sync:
    def __init__(self, store: Store, manifest: Manifest, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._writer = Writer(store, manifest)
        self._known = store.files()
        self._recipes = Recipes(settings, self._known.values(), manifest.passage_encoder)
        # Files whose stored passages can serve another path with the same content.
        self._by_digest = {
            record.digest: record for record in self._known.values() if record.passages
        }
        self._reports: dict[str, FileReport] = {}

    def run(self, roots: Sequence[Path], progress: Progress) -> list[FileReport]:
        index_folder = self._store.folder.resolve()
        found = {
            each.path: each
            for root in roots
            for each in walk(root, self._settings.ignore, index_folder)
        }
        changed = []
        for done, each in enumerate(found.values()):
            progress("Checking", done, len(found))
            if record := self._examine(each):
                changed.append((each.file, record))
        to_read = self._copy_twins(changed)
        with closing(
            read_all([file for file, _ in to_read], self._settings.read_timeout)
        ) as documents:
            for done, (file, record) in enumerate(to_read):
                progress("Indexing", done, len(to_read))
                self._add_document(file, record, next(documents))
        gone = self._gone(roots, found)
        self._writer.finish(gone)
        return [
            *(self._reports[path] for path in found),
            *(FileReport(path, "removed") for path in gone),
        ]

    def _examine(self, found: Found) -> FileRecord | None:
        """The start of the file's record if its content is needed; else it is dealt with here."""
        file, root, before = found.file, path_text(found.root), self._known.get(found.path)
        record = FileRecord(found.path, root, recipe=self._recipes.for_file(file, root, before))
        if (
            before
            and before.status != "failed"  # the cause may have been outside the file
            and before.recipe == record.recipe
            and before.stamp == changes.stamp(file, before.attachments)
        ):
            self._reports[found.path] = report(before, before)
            return None
        record = replace(record, stamp=changes.stamp(file, ()))
        try:
            if found.error:
                record = replace(record, status="failed", reason=found.error)
            elif reason := readers.refusal(file):
                record = replace(record, status="skipped", reason=reason)
            else:
                return replace(record, digest=changes.digest(file), modified=file.stat().st_mtime)
        except OSError as error:
            record = replace(
                record, status="failed", reason=f"It can't be opened: {error.strerror}."
            )
        self._add(record)
        return None

    def _copy_twins(
        self, changed: Sequence[tuple[Path, FileRecord]]
    ) -> list[tuple[Path, FileRecord]]:
        """Give moved, copied and touched files their content's passages. Return the others."""
        rest = []
        for start in range(0, len(changed), _TWINS_AT_ONCE):
            batch = changed[start : start + _TWINS_AT_ONCE]
            twins = (self._by_digest.get(record.digest) for _, record in batch)
            # Read afresh, since this run may have replaced a twin by now.
            stored = {
                twin.digest: (twin, entries)
                for twin, entries in self._store.contents({twin.path for twin in twins if twin})
            }
            for file, record in batch:
                twin, entries = stored.get(record.digest, (None, []))
                if (
                    twin
                    and twin.recipe == record.recipe
                    and twin.attachments == changes.attachment_digests(file, twin.attachments)
                ):
                    read = replace(
                        record, status=twin.status, reason=twin.reason, passages=twin.passages
                    )
                    self._add(_with_attachments(read, file, twin.attachments), entries)
                else:
                    rest.append((file, record))
        return rest

    def _add_document(self, file: Path, record: FileRecord, document: Document | Unread) -> None:
        if isinstance(document, Unread):
            self._add(replace(record, status=document.status, reason=document.reason))
            return
        entries = self._recipes.cut(document, record.recipe)
        record = _with_attachments(
            replace(record, passages=len(entries)), file, document.attachments
        )
        if not entries:
            record = replace(
                record, status="skipped", reason=document.unread or "It holds no text."
            )
        elif document.unread:
            record = replace(record, status="partial", reason=document.unread)
        self._add(record, entries)

    def _add(self, record: FileRecord, entries: Sequence[Entry] = ()) -> None:
        before = self._known.get(record.path)
        if record != before:
            self._writer.add(record, entries)
        self._reports[record.path] = report(record, before)

    def _gone(self, roots: Sequence[Path], found: Mapping[str, Found]) -> list[str]:
        """A folder that can't be listed may still hold its files, so theirs stay."""
        synced = [path_text(root) for root in roots]
        unlisted = [path for path, each in found.items() if each.error]
        return [
            path
            for path in self._known
            if path not in found
            and any(is_under(path, root) for root in synced)
            and not any(is_under(path, folder) for folder in unlisted)
        ]


def _with_attachments(record: FileRecord, file: Path, attachments: Collection[str]) -> FileRecord:
    # The file's own stamp stays the one from before it was read, so an edit since then is noticed.
    stamps = [record.stamp, *changes.stamp(file, attachments).split()[1:]]
    return replace(
        record, stamp=" ".join(stamps), attachments=changes.attachment_digests(file, attachments)
    )


def _content(record: FileRecord) -> tuple[object, ...]:
    return record.digest, record.attachments, record.recipe, record.status


def _awaiting_rebuild(record: FileRecord) -> FileRecord:
    reason = "A rebuild was interrupted. Index it again."
    return FileRecord(
        record.path, record.root, recipe=record.recipe, status="failed", reason=reason
    )
