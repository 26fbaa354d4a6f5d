"""The files behind a server. A caller can add to one folder, and sync those already indexed."""

import filecmp
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from holdgaze import readers
from holdgaze.api.index import Index
from holdgaze.core.errors import HoldgazeError, InputError, NotFoundError
from holdgaze.core.records import FileReport
from holdgaze.core.settings import uploads_folder
from holdgaze.core.stopping import stop_if_asked
from holdgaze.indexing.trial import why_unread
from holdgaze.indexing.walk import path_text, places_of

_NAME_BYTES = 255
_UNFIT = re.compile(r"[\x00-\x1f\x7f/\\]|^[.\s]")


class ConflictError(InputError):
    """It would overwrite a file."""


class Library:
    def __init__(self, index: Index) -> None:
        self._index = index
        self.uploads_folder = uploads_folder(index.settings)
        self.progress: tuple[str, int, int] | None = None

    @property
    def uploads(self) -> Path:
        if self.uploads_folder is None:
            raise InputError(
                "With an index in S3, set `uploads` to a folder that all servers share."
            )
        return self.uploads_folder

    def files(self) -> list[FileReport]:
        return self._index._files()

    def sync(self) -> list[FileReport]:
        """A folder that is missing doesn't hold up the others."""
        roots = self.roots()
        present = [root for root in roots if root.exists()]
        reason = "It does not exist. Its files stay in the index until they are removed."
        missing = [FileReport(path_text(e), "failed", 0, reason) for e in roots if e not in present]
        return missing + (self.sync_some(*present) if present or not roots else [])

    def roots(self) -> list[Path]:
        """With the uploads, which outlast an index that was deleted."""
        folder = self.uploads_folder
        has_uploads = folder and folder.is_dir() and any(folder.glob("[!.]*"))
        return sorted({*self._index._roots(), *([folder] if folder and has_uploads else [])})

    def sync_some(self, *paths: Path | str) -> list[FileReport]:
        def note(doing: str, done: int, total: int) -> None:
            stop_if_asked()
            self.progress = doing, done, total

        try:
            note("Starting", 0, 0)
            return self._index.sync(*paths, progress=note)
        finally:
            self.progress = None

    @contextmanager
    def draft(self, name: str) -> Iterator[Path]:
        """Where an upload is written: a hidden folder, which sync passes over."""
        name = _checked(name)
        if readers.reader_for(Path(name)) is None:
            raise InputError(str(readers.refusal(Path(name))))
        try:
            self.uploads.mkdir(parents=True, exist_ok=True)
            scratch = TemporaryDirectory(prefix=".upload-", dir=self.uploads)
        except OSError as error:
            raise HoldgazeError(
                f"{self.uploads} can't be written ({error.strerror}). Change the uploads setting."
            ) from error
        with scratch as folder:
            yield Path(folder, name)

    def add(self, draft: Path, *, replace: bool, folder: str = "") -> list[FileReport]:
        """A file that gives no passage is not kept, nor does it replace one that did."""
        file = self.uploads.joinpath(*map(_checked, filter(None, folder.split("/"))), draft.name)
        if file.is_dir() or any(each.is_file() for each in file.parents):
            raise InputError(
                "A file and a folder among the uploads would have one name. Rename it."
            )
        was_there = file.exists()
        if was_there and not filecmp.cmp(draft, file, shallow=False):
            if not replace:
                raise ConflictError(f"Another {file.name} has been uploaded. Rename or replace it.")
            # It is tried first and then swapped in one step, so a kill leaves one of them in place.
            if reason := why_unread(draft, self._index.settings):
                raise InputError(f"{reason} The earlier file is kept.")
        file.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(file)
        reports = {each.path: each for each in self.sync_some(self.uploads)}
        path = path_text(file)
        report = reports.get(path, FileReport(path, "skipped", 0, "An ignore rule leaves it out."))
        own = [each for each in reports.values() if path in places_of(each.path)]
        if not any(each.passages for each in own):
            if not was_there:
                file.unlink()
                self.sync_some(self.uploads)
            reasons = (each.reason for each in (report, *own))
            raise InputError(next(filter(None, reasons), "It has no text."))
        return [report, *(each for each in own if each is not report)]

    def remove(self, path: str) -> list[FileReport]:
        """An upload is deleted, or the next sync would bring it back. No other file is touched."""
        store = self._index._store
        is_added = store.manifest() and store.file(path)
        if self.uploads_folder and "/" not in path and not is_added:
            path = f"{path_text(self.uploads_folder)}/{unicodedata.normalize('NFC', path)}"
        if not (
            store.manifest() and (store.file(path) or path in map(path_text, self._index._roots()))
        ):
            raise NotFoundError(
                "It is not in the index. Give an upload's name, or an indexed file's or folder's "
                "whole path."
            )
        reports = self._index.remove(path)
        files = [Path(report.path) for report in reports]
        uploads = [file for file in files if self.uploads_folder in file.parents and file.is_file()]
        if uploads and not Path(path).is_relative_to(self.uploads):  # they only lay in that folder
            kept = {report.path for report in self.sync_some(self.uploads)}
            return [report for report in reports if report.path not in kept]
        for file in uploads:
            file.unlink()
        return reports

    def follow(self, changed: Collection[Path]) -> None:
        """Sync those that are still roots: one may have been removed since its change was seen."""
        if roots := [root for root in self.roots() if root in changed and root.exists()]:
            self.sync_some(*roots)


def _checked(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    if _UNFIT.search(name) or len(name.encode()) > _NAME_BYTES or Path(name).name != name:
        raise InputError("Give a short file name, with no folder and no leading dot.")
    return name
