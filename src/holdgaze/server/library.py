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
from holdgaze.errors import HoldgazeError, InputError, NotFoundError
from holdgaze.indexing.walk import path_text
from holdgaze.records import FileReport

_NAME_BYTES = 255
_UNFIT = re.compile(r"[\x00-\x1f\x7f/\\]|^[.\s]")


class ConflictError(InputError):
    """It would overwrite a file."""


class Library:
    def __init__(self, index: Index) -> None:
        self._index, self._store = index, index._store
        folder = self._store.folder
        # Not inside the index, which can be deleted and built again with nothing lost.
        beside = folder.with_name(f"{folder.name.lstrip('.')}-uploads")
        self.uploads = (index.settings.uploads or beside).expanduser().resolve()
        self.progress: tuple[str, int, int] | None = None

    def files(self) -> list[FileReport]:
        return self._index.status().files if self._store.manifest() else []

    def sync(self, *paths: Path) -> list[FileReport]:
        def note(doing: str, done: int, total: int) -> None:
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
            with TemporaryDirectory(prefix=".upload-", dir=self.uploads) as folder:
                yield Path(folder, name)
        except OSError as error:
            raise HoldgazeError(
                f"{self.uploads} can't be written ({error.strerror}). Change the uploads setting."
            ) from error

    def add(self, draft: Path, *, replace: bool) -> FileReport:
        file = self.uploads / draft.name
        if file.exists() and not replace and not filecmp.cmp(draft, file, shallow=False):
            raise ConflictError(f"Another {file.name} has been uploaded. Rename or replace it.")
        draft.replace(file)
        path = path_text(file)
        reports = {report.path: report for report in self.sync(self.uploads)}
        return reports.get(path) or FileReport(path, "skipped", 0, "An ignore rule leaves it out.")

    def remove(self, path: str) -> FileReport:
        """An upload is deleted, or the next sync would bring it back. No other file is touched."""
        if not (self._store.manifest() and self._store.file(path)):
            raise NotFoundError("That file is not in the index.")
        (report,) = self._index.remove(path)
        if self.is_upload(path):
            Path(path).unlink(missing_ok=True)
        return report

    def is_upload(self, path: str) -> bool:
        return Path(path).parent == self.uploads
