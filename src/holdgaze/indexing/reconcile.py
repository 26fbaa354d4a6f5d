"""One run of sync: what each file needs, and doing it."""

import logging
import operator
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import TypeAlias

from holdgaze import readers
from holdgaze.core.progress import Progress, no_progress
from holdgaze.core.records import READ_AGAIN, Document, FileReport, Unread
from holdgaze.core.settings import Settings
from holdgaze.indexing import changes
from holdgaze.indexing.absence import Absence
from holdgaze.indexing.cluster import prepare_on_cluster
from holdgaze.indexing.known import Known
from holdgaze.indexing.preparing import Prepared, content_of, prepare
from holdgaze.indexing.reading import Workers
from holdgaze.indexing.recipe import Recipes
from holdgaze.indexing.twins import Twins
from holdgaze.indexing.unpacking import Allowance, unpacked
from holdgaze.indexing.walk import Found, own_folders, path_text, walk
from holdgaze.indexing.worker import VANISHED
from holdgaze.indexing.writer import Writer
from holdgaze.readers.own import OwnReaders
from holdgaze.store import Content, FileRecord, Manifest, Store, sources

_log = logging.getLogger(__name__)
_CHOSEN = ("chunking", "contextual", "chunk_tokens", "options")  # of a recipe, by the user
_Files: TypeAlias = Sequence[tuple[Path, FileRecord]]


def report(record: FileRecord, before: FileRecord | None, stale: str | None = None) -> FileReport:
    """Say what happened to a file, given its record now, its record before and why it is stale."""
    if stale:
        return FileReport(record.path, "stale", record.passages, stale)
    if record.status != "added":
        return FileReport(record.path, record.status, record.passages, record.reason)
    if before is None:
        return FileReport(record.path, "added", record.passages, record.reason)
    same = _content(record) == _content(before)
    if same:
        return FileReport(record.path, "unchanged", record.passages)
    is_upgraded = record.digest == before.digest and record.recipe != before.recipe
    is_upgraded &= all(record.recipe.get(k) == before.recipe.get(k) for k in _CHOSEN)
    reason = record.reason or (READ_AGAIN if is_upgraded else None)
    return FileReport(record.path, "updated", record.passages, reason)


class Reconciler:
    """`known` are the records that the run may meet. By default, all but the added documents'."""

    def __init__(
        self,
        store: Store,
        manifest: Manifest,
        settings: Settings,
        own: OwnReaders,
        known: Sequence[FileRecord] | None = None,
        *,
        in_one_commit: bool = False,
    ) -> None:
        self._own = own
        self._store = store
        self._settings = settings
        self._manifest = manifest
        with_titles = bool(settings.picture_embedder)
        self.writer = Writer(store, manifest, with_titles=with_titles, in_one_commit=in_one_commit)
        self.workers = Workers(meanwhile=self.writer.commit_if_due)
        records = [each for each in store.files().values() if each.root] if known is None else known
        self._recipes = Recipes(settings, records, manifest, own)
        self._stale_before = sources.stale(store)
        self._known = Known(records, self._stale_before, self._recipes, own)
        self._twins = Twins(store, records, self._recipes)
        self._reports: dict[str, FileReport] = {}
        self._gone: list[str] = []
        self._progress: Progress = no_progress
        self._done = self._total = 0

    @property
    def reports(self) -> list[FileReport]:
        return sorted(self._reports.values(), key=lambda each: each.path)

    @property
    def stale(self) -> dict[str, str]:
        """Give the files that keep their earlier passages, each with the reason."""
        return {e.path: e.reason or "" for e in self._reports.values() if e.status == "stale"}

    def sync(self, roots: Sequence[Path], progress: Progress) -> None:
        """Read what has changed under the roots. `finish` then removes what is gone."""
        self._progress = progress
        ours = own_folders(self._settings, self._store.location.path)
        found = {
            each.path: each for root in roots for each in walk(root, self._settings.ignore, ours)
        }
        walked = [*map(path_text, roots)]
        known = [*self._known.under(walked)]
        absence = Absence(self._store, {*walked, *sources.every(self._store)}, found, known)
        unreachable = absence.unreachable()
        absence.note_drives(walked)
        videos = {each.file.with_suffix("") for each in found.values() if _is_recording(each.file)}
        changed = []
        for done, each in enumerate(found.values()):
            progress("Checking", done, len(found))
            if (
                readers.is_track_file(each.file)
                and each.file.with_suffix("").with_suffix("") in videos
            ):
                self._add_track_file(each)
            elif record := self._examine(each):
                changed.append((each.file, record))
        with closing(self.workers):
            self._index(changed, None, depth=0)
        for record in (each for each in known if each.path not in self._reports):
            if not (reason := unreachable.get(record.path)):
                self._gone += self._removed([record])
            elif record.status == "failed" and not _has_content(record):
                self._store_one(Content(replace(record, reason=reason)))
            else:
                self._keep(record, stale=reason)

    def read_as(self, draft: Path, target: Found, progress: Progress) -> None:
        """Read a file as the one whose place it is to take."""
        self._progress, root = progress, path_text(target.root)
        recipe = self._recipes.for_file(target.file, root, self._known.get(target.path))
        record = self._hashed(draft, FileRecord(target.path, root, recipe=recipe))
        if record and recipe["reader"] == "mail":  # which depends on its folder, so is read again
            record = replace(record, digest="")
        with closing(self.workers):
            self._index([(draft, record)] if record else [], None, depth=0)

    def finish(self) -> None:
        self.writer.commit(self._gone)
        self.note_stale()
        self._store.tidy()
        for file in self.reports:
            level = logging.DEBUG if file.status == "unchanged" else logging.INFO
            _log.log(level, "%s %r %s", file.status, file.path, file.reason or "")

    def note_stale(self) -> None:
        before = self._stale_before
        not_synced = {path: before[path] for path in before.keys() - self._reports.keys()}
        sources.note_stale(self._store, not_synced | self.stale)

    def add(
        self, file: Path, content: Content, allowance: Allowance | None = None, depth: int = 0
    ) -> None:
        """A file that was read, after any that it holds: until then it is not up to date."""
        if content.record.members is not None:
            allowance = allowance or Allowance()
            with unpacked(file, content.record, self._settings.ignore, allowance, depth) as inner:
                examined = [(own, self._examine_member(own, each)) for own, each in inner.members]
                self._index([(own, each) for own, each in examined if each], allowance, depth + 1)
            content = content._replace(record=inner.holder)
            if inner.has_failed:
                return self._store_unread(content)
        return self._store_one(content)

    def _index(self, changed: _Files, allowance: Allowance | None, depth: int) -> None:
        to_read = []
        for each, copy in zip(changed, self._twins.copies(changed), strict=True):
            if copy:
                self._store_one(copy)
            else:
                to_read.append(each)
        self._total += len(to_read)
        with closing(self._prepare(to_read, is_scratch=depth > 0)) as documents:
            for _ in to_read:
                self._progress("Indexing", self._done, self._total)
                prepared = next(documents)
                if isinstance(prepared.document, Unread):
                    self._store_unread(_as_read(prepared))
                else:
                    self.add(prepared.file, _as_read(prepared), allowance, depth)
                self._done += 1

    def _prepare(self, files: _Files, *, is_scratch: bool) -> Generator[Prepared, None, None]:
        """A cluster has neither a user's own reader nor this machine's scratch folder."""
        settings = self._settings
        is_spread = bool(settings.cluster) and not is_scratch
        is_sent = [is_spread and each.recipe["reader"] != "own" for _, each in files]
        if is_spread:
            yield from prepare_on_cluster([*compress(files, is_sent)], settings, self._manifest)
        here = [*compress(files, map(operator.not_, is_sent))]
        yield from prepare(here, settings, self._manifest, self.workers, self._own)

    def _examine(self, found: Found) -> FileRecord | None:
        """The start of the file's record if its content is needed; else it is dealt with here."""
        file, root, before = found.file, path_text(found.root), self._known.get(found.path)
        is_untouched = before and before.stamp == changes.stamp(file, before.attachments)
        if before and self._known.needs_own_reader(before):
            reason = "It needs your own reader. Sync it from your program."
            self._keep(before, stale=None if is_untouched else reason)
            return None
        if before and is_untouched and self._known.is_up_to_date(before):
            self._keep(before)
            return None
        recipe = self._recipes.for_file(file, root, before)
        stamp = changes.stamp(file, ())
        return self._hashed(
            file, FileRecord(found.path, root, stamp, recipe=recipe, reason=found.error)
        )

    def _examine_member(self, file: Path, record: FileRecord) -> FileRecord | None:
        before = self._known.get(record.path)
        recipe = self._recipes.for_file(file, record.root, before, is_foreign=True)
        if not (hashed := self._hashed(file, replace(record, recipe=recipe))):
            return None
        if before and self._known.is_same_member(before, file, hashed):
            self._keep(before)
            return None
        return hashed

    def _hashed(self, file: Path, record: FileRecord) -> FileRecord | None:
        """None if it can't be read, which is then recorded."""
        is_own = record.recipe["reader"] == "own"
        try:
            if record.reason:
                record = replace(record, status="failed")
            elif not file.exists():
                record = replace(record, status="failed", reason=VANISHED)
            elif refusal := None if is_own and file.is_file() else readers.refusal(file):
                record = replace(record, status="skipped", reason=refusal)
                if not file.stat().st_size:  # so all that it holds is known
                    self._store_one(Content(record))
                    return None
            else:
                return replace(record, modified=file.stat().st_mtime, digest=changes.digest(file))
        except OSError as error:
            reason = f"It can't be opened: {error.strerror}."
            record = replace(record, status="failed", reason=reason)
        self._store_unread(Content(record))
        return None

    def _store_unread(self, content: Content) -> None:
        """Record why a file was not read, unless that would replace an earlier reading."""
        before = self._known.get(content.record.path)
        if before and _has_content(before):
            self._keep(before, stale=content.record.reason)
        else:
            self._store_one(content)

    def _keep(self, record: FileRecord, stale: str | None = None) -> None:
        self._reports |= {e.path: report(e, e, stale) for e in self._known.with_members(record)}

    def _add_track_file(self, found: Found) -> None:
        reason = "It gives the tracks of the video beside it."
        stamp = changes.stamp(found.file, ())
        self._store_one(
            Content(FileRecord(found.path, path_text(found.root), stamp, reason=reason))
        )

    def _store_one(self, content: Content) -> None:
        """The members that it no longer has go in the same commit."""
        record, before = content.record, self._known.get(content.record.path)
        gone = [*self._removed(self._known.members(record.path))]
        if record != before or gone:
            is_new = not all(entry.is_embedded for entry in content.entries)
            self.writer.add(content, before if is_new else None, gone)
        self._reports[record.path] = report(record, before)

    def _removed(self, records: Iterable[FileRecord]) -> Iterator[str]:
        """The paths of those that this run has not met, and their members'. Each is reported."""
        for record in (each for each in records if each.path not in self._reports):
            for each in self._known.with_members(record):
                if each.path not in self._reports:  # as when a folder has taken an archive's name
                    self._reports[each.path] = FileReport(each.path, "removed")
                    yield each.path


def _as_read(prepared: Prepared) -> Content:
    content, file = content_of(prepared), prepared.file
    record = content.record
    if record.stamp and record.stamp != changes.stamp(file, ()):
        # What was read may not be what was hashed. With no digest it is read again, and not copied.
        record = replace(record, digest="")
    if isinstance(document := prepared.document, Document):
        record = changes.with_attachments(record, file, document.attachments)
    return content._replace(record=record)


def _has_content(record: FileRecord) -> bool:
    return bool(record.passages or record.members or record.recording)


def _is_recording(file: Path) -> bool:
    return readers.reader_for(file) == "recording" and readers.can_read_recordings()


def _content(record: FileRecord) -> tuple[object, ...]:
    return record.digest, record.attachments, record.recipe, record.status, record.metadata
