"""One run of sync: what each file needs, and doing it."""

import operator
from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import compress
from pathlib import Path

from holdgaze import readers
from holdgaze.core.progress import Progress
from holdgaze.core.records import Document, FileReport
from holdgaze.core.settings import Settings
from holdgaze.indexing import changes
from holdgaze.indexing.cluster import prepare_on_cluster
from holdgaze.indexing.preparing import Prepared, content_of, prepare
from holdgaze.indexing.recipe import Recipes
from holdgaze.indexing.walk import Found, is_under, path_text, walk
from holdgaze.indexing.writer import Writer
from holdgaze.readers.own import OwnReaders
from holdgaze.store import Content, FileRecord, Manifest, Store

_TWINS_AT_ONCE = 200


def report(record: FileRecord, before: FileRecord | None) -> FileReport:
    """What happened to a file, given its record now and its record before."""
    if record.status != "added":
        return FileReport(record.path, record.status, record.passages, record.reason)
    if before is None:
        return FileReport(record.path, "added", record.passages, record.reason)
    same = _content(record) == _content(before)
    if same:
        return FileReport(record.path, "unchanged", record.passages)
    return FileReport(record.path, "updated", record.passages, record.reason)


class Reconciler:
    def __init__(
        self, store: Store, manifest: Manifest, settings: Settings, own: OwnReaders
    ) -> None:
        self._own = own
        self._store = store
        self._settings = settings
        self._manifest = manifest
        self._writer = Writer(store, manifest)
        self._known = {path: each for path, each in store.files().items() if not each.added_as}
        self._recipes = Recipes(settings, self._known.values(), manifest, own)
        # Files whose stored passages can serve another path with the same content.
        self._by_digest = {
            record.digest: record for record in self._known.values() if record.passages
        }
        self._reports: dict[str, FileReport] = {}

    def run(self, roots: Sequence[Path], progress: Progress) -> list[FileReport]:
        found = {
            each.path: each
            for root in roots
            for each in walk(root, self._settings.ignore, self._store.location.path)
        }
        changed = []
        for done, each in enumerate(found.values()):
            progress("Checking", done, len(found))
            if record := self._examine(each):
                changed.append((each.file, record))
        to_read = self._copy_twins(changed)
        with closing(self._prepare(to_read)) as prepared:
            for done in range(len(to_read)):
                progress("Indexing", done, len(to_read))
                self._add_document(next(prepared))
        gone = []
        for path in self._missing(roots, found):
            if changes.is_unmounted(Path(path), self._known[path].device):
                reason = "Its drive is not mounted, so its passages were kept."
                self._reports[path] = FileReport(path, "failed", self._known[path].passages, reason)
            else:
                gone.append(path)
                self._reports[path] = FileReport(path, "removed")
        self._writer.finish(gone)
        return sorted(self._reports.values(), key=lambda each: each.path)

    def _prepare(self, files: Sequence[tuple[Path, FileRecord]]) -> Generator[Prepared, None, None]:
        """A user's own reader is not sent to a cluster."""
        settings = self._settings
        is_sent = [bool(settings.cluster) and each.recipe["reader"] != "own" for _, each in files]
        if settings.cluster:
            yield from prepare_on_cluster([*compress(files, is_sent)], settings, self._manifest)
        here = [*compress(files, map(operator.not_, is_sent))]
        yield from prepare(here, settings, self._manifest, self._own)

    def _examine(self, found: Found) -> FileRecord | None:
        """The start of the file's record if its content is needed; else it is dealt with here."""
        file, root, before = found.file, path_text(found.root), self._known.get(found.path)
        record = FileRecord(found.path, root, recipe=self._recipes.for_file(file, root, before))
        is_own = record.recipe["reader"] == "own"
        if before and before.recipe.get("reader") == "own" and not is_own:
            is_same = before.stamp == changes.stamp(file, before.attachments)
            reason = (
                "It needs your own reader, so it was left as it was. Sync it from your program."
            )
            kept = FileReport(found.path, "failed", before.passages, reason)
            self._reports[found.path] = report(before, before) if is_same else kept
            return None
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
            elif refusal := None if is_own and file.is_file() else readers.refusal(file):
                record = replace(record, status="skipped", reason=refusal)
            else:
                status = file.stat()
                return replace(
                    record,
                    digest=changes.digest(file),
                    modified=status.st_mtime,
                    device=status.st_dev,
                )
        except OSError as error:
            record = replace(
                record, status="failed", reason=f"It can't be opened: {error.strerror}."
            )
        self._add(Content(record))
        return None

    def _copy_twins(
        self, changed: Sequence[tuple[Path, FileRecord]]
    ) -> list[tuple[Path, FileRecord]]:
        """Give moved, copied and touched files their content's passages. Return the others."""
        rest = []
        with_tables = {table.path for table in self._store.tables()} if changed else set()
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
                attachments = _renamed(twin, file) if twin else {}
                if (
                    twin
                    and twin.recipe == record.recipe
                    and attachments == changes.attachment_digests(file, attachments)
                ):
                    read = replace(
                        record,
                        status=twin.status,
                        reason=twin.reason,
                        passages=twin.passages,
                        recording=twin.recording,
                        metadata=twin.metadata,
                    )
                    tracks = list(self._store.tracks(twin.path)) if twin.recording else []
                    tables = (
                        self._store.stored_tables(twin.path) if twin.path in with_tables else []
                    )
                    read = _with_attachments(read, file, attachments)
                    self._add(Content(read, entries, tracks, tables))
                else:
                    rest.append((file, record))
        return rest

    def _add_document(self, prepared: Prepared) -> None:
        content = content_of(prepared)
        if isinstance(document := prepared.document, Document):
            record = _with_attachments(content.record, prepared.file, document.attachments)
            content = content._replace(record=record)
        self._add(content)

    def _add(self, content: Content) -> None:
        record, before = content.record, self._known.get(content.record.path)
        if record != before:
            is_new = not all(entry.is_embedded for entry in content.entries)
            self._writer.add(content, replacing=before if is_new else None)
        self._reports[record.path] = report(record, before)

    def _missing(self, roots: Sequence[Path], found: Mapping[str, Found]) -> list[str]:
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


def _renamed(twin: FileRecord, file: Path) -> dict[str, str]:
    """The twin's attachments, as `file` would name them. A video's tracks go by its own name."""
    if twin.recipe["reader"] != "recording":
        return twin.attachments
    stem = Path(twin.path).stem
    return {file.stem + name.removeprefix(stem): each for name, each in twin.attachments.items()}


def _with_attachments(record: FileRecord, file: Path, attachments: Collection[str]) -> FileRecord:
    # The file's own stamp stays the one from before it was read, so an edit since then is noticed.
    stamps = [record.stamp, *changes.stamp(file, attachments).split()[1:]]
    return replace(
        record, stamp=" ".join(stamps), attachments=changes.attachment_digests(file, attachments)
    )


def _content(record: FileRecord) -> tuple[object, ...]:
    return record.digest, record.attachments, record.recipe, record.status, record.metadata
