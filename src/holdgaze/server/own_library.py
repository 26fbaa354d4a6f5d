"""The library of a user who is no admin: the files in their scope, and their own uploads."""

import unicodedata
from pathlib import Path

from holdgaze.api.index import Index
from holdgaze.core.errors import ForbiddenError, NotFoundError
from holdgaze.core.paths import places_of
from holdgaze.core.records import FileReport
from holdgaze.indexing.walk import on_disk, path_text
from holdgaze.server.library import NOT_IN_THE_INDEX, Library


class OwnLibrary(Library):
    """It reads from the user's `index`, and has the `whole` library do the writing."""

    def __init__(self, whole: Library, index: Index, folder: str) -> None:
        self._whole, self._index, self._folder = whole, index, folder
        self._uploads, self.progress, self.watcher = whole._uploads, None, None
        self.uploads_folder = whole.uploads_folder and whole.uploads_folder / folder

    def roots(self) -> list[Path]:
        roots = {on_disk(each.root) for each in self._index._store.files().values() if each.root}
        return sorted(roots - {self._whole.uploads_folder})

    def sync(self, *paths: Path) -> list[FileReport]:
        raise ForbiddenError("Only an admin can sync. Ask one.")

    def add(self, draft: Path, *, replace: bool, folder: str = "") -> list[FileReport]:
        return self._whole.add(draft, replace=replace, folder=f"{self._folder}/{folder}")

    def remove(self, path: str) -> list[FileReport]:
        files, own = self._index._store.files(), self.uploads_folder
        if own and path not in files:
            path = f"{path_text(own)}/{unicodedata.normalize('NFC', path)}"
        if path not in files:
            raise NotFoundError(NOT_IN_THE_INDEX)
        if not (own and path_text(own) in places_of(path)):
            raise ForbiddenError("You can remove only your own uploads. Ask an admin.")
        return self._whole.remove(path)
