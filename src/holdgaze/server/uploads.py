"""The folder of uploads: the only place where a caller can write a file, or delete one."""

import filecmp
import hashlib
import os
import re
import shutil
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from holdgaze import readers
from holdgaze.core.errors import InputError
from holdgaze.core.writing import writing_to
from holdgaze.indexing.changes import digest

_NAME_BYTES = 255
_UNFIT = re.compile(r"[\x00-\x1f\x7f/\\]|^[.\s]")
_DRAFT = ".upload-"  # hidden, so that a sync passes it over
_ABANDONED_SECONDS = 24 * 3600


class ConflictError(InputError):
    """It would overwrite a file."""


class Uploads:
    """Each file that we store gets a receipt, of its name and content.

    No file without one is deleted or replaced.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self._receipts = folder, folder / ".receipts"

    def adopt(self, list_files: Callable[[], Iterable[Path]]) -> None:
        """Give receipts, all at once, to the uploads from before there were any."""
        if self._receipts.exists():
            return
        with suppress(OSError):
            (draft := self.folder / f"{_DRAFT}receipts").mkdir(exist_ok=True)
            for file in filter(self._is_inside, list_files()):
                (draft / self._receipt(file).name).touch()
            draft.rename(self._receipts)

    def has_files(self) -> bool:
        return any(self.folder.glob("[!.]*"))

    def holds(self, file: Path) -> bool:
        """Tell whether we stored it, as it is now."""
        return self._is_inside(file) and self._receipt(file).exists()

    @contextmanager
    def draft(self, name: str) -> Iterator[Path]:
        """Give the file that an upload is written to, until it is known to be readable."""
        name = _checked(name)
        if readers.reader_for(Path(name)) is None:
            raise InputError(str(readers.refusal(Path(name))))
        with ExitStack() as stack:
            with writing_to(self.folder):
                self.folder.mkdir(0o700, parents=True, exist_ok=True)
                self._receipts.mkdir(exist_ok=True)
                self._delete_abandoned_drafts()
                scratch = stack.enter_context(TemporaryDirectory(prefix=_DRAFT, dir=self.folder))
            yield Path(scratch, name)

    def place_for(self, draft: Path, folder: str, *, replace: bool) -> Path:
        """Choose where the draft goes, and refuse if something there must not be overwritten."""
        file = self.folder.joinpath(*map(_checked, filter(None, folder.split("/"))), draft.name)
        if file.is_dir() or any(each.is_file() for each in file.parents):
            raise InputError(
                "A file and a folder among the uploads would have one name. Rename it."
            )
        if file.resolve() != file:
            raise InputError("That place among the uploads is a link. Choose another name.")
        if file.exists() and not filecmp.cmp(draft, file, shallow=False):
            if not self.holds(file):
                raise InputError(f"{file} is not as it was uploaded, so it stays. Rename yours.")
            if not replace:
                raise ConflictError(f"Another {file.name} has been uploaded. Rename or replace it.")
        return file

    @contextmanager
    def storing(self, draft: Path, file: Path) -> Iterator[None]:
        """Write the receipt first, so that a kill can't leave an upload that has none."""
        is_ours = not file.exists() or self.holds(file)
        receipts = {
            self._receipt(file, each) for each in (draft, file) if is_ours and each.exists()
        }
        try:
            with writing_to(self.folder):
                for receipt in receipts:
                    receipt.touch()
            yield
        finally:
            for receipt in receipts - {file.exists() and self._receipt(file)}:
                receipt.unlink(missing_ok=True)

    def delete(self, file: Path) -> None:
        if self.holds(file):
            with writing_to(file.parent):
                receipt = self._receipt(file)
                file.unlink()
                receipt.unlink()

    def _is_inside(self, file: Path) -> bool:
        """Tell whether it is a file of the folder itself, and not one that a link leads to."""
        return self.folder in file.parents and file.resolve() == file and file.is_file()

    def _receipt(self, file: Path, content: Path | None = None) -> Path:
        about = f"{digest(content or file)} {file.relative_to(self.folder).as_posix()}"
        return self._receipts / hashlib.sha256(os.fsencode(about)).hexdigest()

    def _delete_abandoned_drafts(self) -> None:
        for draft in self.folder.glob(f"{_DRAFT}*"):
            with suppress(OSError):
                if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(draft)


def _checked(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    if _UNFIT.search(name) or len(name.encode()) > _NAME_BYTES or Path(name).name != name:
        raise InputError("Give a short file name, with no folder and no leading dot.")
    return name
