"""The files behind a server. A caller can add to one folder, and sync those already indexed."""

import filecmp
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from holdgaze import readers
from holdgaze.api import Index
from holdgaze.core.errors import HoldgazeError, InputError, NotFoundError
from holdgaze.core.records import FileReport
from holdgaze.core.settings import uploads_folder
from holdgaze.core.stopping import stop_if_asked
from holdgaze.indexing.walk import path_text

_NAME_BYTES = 255
_UNFIT = re.compile(r"[\x00-\x1f\x7f/\\]|^[.\s]")


class ConflictError(InputError):
    """It would overwrite a file."""


class Library:
    def __init__(self, index: Index) -> None:
        self._index, self._store = index, index._store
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
        return self._index.status().files if self._store.manifest() else []

    def sync(self) -> list[FileReport]:
        """A folder that is missing doesn't hold up the others."""
        roots = self._roots()
        present = [root for root in roots if Path(root).exists()]
        reason = "It does not exist. Its files stay in the index until they are removed."
        missing = [FileReport(root, "failed", 0, reason) for root in roots if root not in present]
        return missing + (self._sync(*present) if present or not roots else [])

    def _roots(self) -> list[str]:
        return sorted({record.root for record in self._store.files().values()} - {""})

    def _sync(self, *paths: Path | str) -> list[FileReport]:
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
        name = unicodedata.normalize("NFC", name)
        if _UNFIT.search(name) or len(name.encode()) > _NAME_BYTES or Path(name).name != name:
            raise InputError("Give a short file name, with no folder and no leading dot.")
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

    def add(self, draft: Path, *, replace: bool) -> FileReport:
        """A file that gives no passage is not kept, nor does it replace one that did."""
        file, earlier = self.uploads / draft.name, draft.with_name(".earlier")
        if file.exists() and not replace and not filecmp.cmp(draft, file, shallow=False):
            raise ConflictError(f"Another {file.name} has been uploaded. Rename or replace it.")
        if file.exists():
            file.replace(earlier)
        draft.replace(file)
        report = FileReport(path_text(file), "skipped", 0, "An ignore rule leaves it out.")
        try:
            report = {each.path: each for each in self._sync(self.uploads)}.get(report.path, report)
        finally:
            if not report.passages:
                earlier.replace(file) if earlier.exists() else file.unlink()
        if not report.passages:
            self._sync(self.uploads)
            kept = " The earlier file is kept." * file.exists()
            raise InputError(f"{report.reason or 'It has no text.'}{kept}")
        return report

    def remove(self, path: str) -> list[FileReport]:
        """An upload is deleted, or the next sync would bring it back. No other file is touched."""
        is_added = self._store.manifest() and self._store.file(path)
        if self.uploads_folder and "/" not in path and not is_added:
            path = f"{path_text(self.uploads_folder)}/{unicodedata.normalize('NFC', path)}"
        if not (self._store.manifest() and (self._store.file(path) or path in self._roots())):
            raise NotFoundError(
                "It is not in the index. Give an upload's name, or an indexed file's or folder's "
                "whole path."
            )
        reports = self._index.remove(path)
        for file in (Path(report.path) for report in reports):
            if file.parent == self.uploads_folder:
                file.unlink(missing_ok=True)
        return reports
