"""The files behind a server. A caller can add to one folder, and sync those already indexed."""

import filecmp
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from holdgaze.api.index import Index
from holdgaze.core.errors import HoldgazeError, InputError, NotFoundError
from holdgaze.core.paths import places_of
from holdgaze.core.progress import Progress
from holdgaze.core.records import FileReport
from holdgaze.core.settings import has_default_uploads, uploads_folder
from holdgaze.core.stopping import stop_if_asked
from holdgaze.indexing import placing, removing
from holdgaze.indexing.walk import Found, is_ignored, on_disk, path_text
from holdgaze.indexing.watching import Watcher
from holdgaze.server.uploads import Uploads
from holdgaze.store import sources

NOT_IN_THE_INDEX = (
    "It is not in the index. Give an upload's name, or an indexed file's or folder's whole path."
)


class Library:
    def __init__(self, index: Index) -> None:
        self._index = index
        self.uploads_folder = folder = uploads_folder(index.settings)
        self._uploads = folder and Uploads(folder)
        if self._uploads and has_default_uploads(index.settings):
            with suppress(HoldgazeError):  # a damaged index, which the routes report
                self._uploads.adopt(lambda: (on_disk(each.path) for each in self.files()))
        with suppress(HoldgazeError, OSError):  # an earlier release noted none
            if self._uploads and self._uploads.has_files() and index._store.manifest():
                sources.note_uploads(index._store, path_text(self._uploads.folder))
        self.progress: tuple[str, int, int] | None = None
        self.watcher: Watcher | None = None

    @property
    def uploads(self) -> Uploads:
        if not self._uploads:
            raise InputError(
                "With an index in S3, set `uploads` to a folder that all servers share."
            )
        return self._uploads

    def files(self) -> list[FileReport]:
        return self._index._files()

    def roots(self) -> list[Path]:
        """List them with the uploads, which outlast an index that was deleted."""
        has_uploads = self._uploads and self._uploads.has_files()
        return sorted({*self._index._roots(), *([self.uploads.folder] if has_uploads else [])})

    def sync(self, *paths: Path) -> list[FileReport]:
        with self._showing_progress() as progress:
            # As a list: with no paths at all, it would fetch the index's web sites too.
            return self._index.sync([*paths] or self.roots(), progress=progress)

    def follow(self, changed: Collection[Path]) -> list[FileReport]:
        """Sync those that are still roots: one may have been removed since its change was seen."""
        roots = [root for root in self.roots() if root in changed]
        return self.sync(*roots) if roots else []

    def add(self, draft: Path, *, replace: bool, folder: str = "") -> list[FileReport]:
        """Store and index an upload. If this raises, the disk and the index are as they were."""
        index, root = self._index, self.uploads.folder
        target = Found(self.uploads.place_for(draft, folder, replace=replace), root)
        is_replacing = target.file.exists()
        if is_replacing and filecmp.cmp(draft, target.file, shallow=False):
            reports = [each for each in self.sync(root) if target.path in places_of(each.path)]
            if any(each.passages for each in reports):
                return reports
        try:
            with self.uploads.storing(draft, target.file), self._showing_progress() as progress:
                reports = placing.place(index._store, draft, target, index.settings, progress)
        except HoldgazeError as error:
            if not (is_replacing and draft.exists()):
                raise
            with suppress(HoldgazeError):  # in case it was the move that failed, after the commit
                self.sync(root)
            error.args = (f"{error} The earlier file is kept.",)
            raise
        with suppress(HoldgazeError):  # it may link to the files beside it, or they to it
            self.sync(root)
        return reports

    def remove(self, path: str) -> list[FileReport]:
        """Take out a file or a root. An upload is deleted, or the next sync would bring it back."""
        store, roots = self._index._store, self.roots()
        if self._uploads and not (
            Path(path).is_absolute() or (store.manifest() and store.file(path))
        ):
            path = f"{path_text(self.uploads.folder)}/{unicodedata.normalize('NFC', path)}"
        place = on_disk(path)
        if not (store.manifest() and (store.file(path) or path in map(path_text, roots))):
            raise NotFoundError(NOT_IN_THE_INDEX)
        is_upload = self.uploads_folder in place.parents and place.is_file()
        if is_upload and not self.uploads.holds(place):
            raise InputError(f"{place} is not as it was uploaded, so it stays. Move it yourself.")
        if not (is_upload or place == self.uploads_folder):
            return self._remove_from_the_index(place, path, roots)
        reports = self._index.remove(path)
        for report in reports:
            self.uploads.delete(on_disk(report.path))
        return reports

    def _remove_from_the_index(self, place: Path, path: str, roots: list[Path]) -> list[FileReport]:
        """Leave a folder's files to any other root that would only bring them back."""
        others = [root for root in roots if root in place.parents]

        def other_root(stored: str) -> str | None:
            file, ignore = on_disk(stored), self._index.settings.ignore
            holding = (e for e in others if e in file.parents and not is_ignored(file, e, ignore))
            return next(map(path_text, holding), None) if place in roots else None

        return removing.remove(self._index._store, [path], self.uploads_folder, other_root)

    @contextmanager
    def _showing_progress(self) -> Iterator[Progress]:
        def note(doing: str, done: int, total: int) -> None:
            stop_if_asked()
            self.progress = doing, done, total

        try:
            note("Starting", 0, 0)
            yield note
        finally:
            self.progress = None
