"""The user's own files, as a citation shows them. Only what is indexed is ever opened."""

from collections.abc import Callable
from functools import cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

from holdgaze import readers
from holdgaze.api.index import Index
from holdgaze.core.errors import NotFoundError
from holdgaze.core.paths import as_url
from holdgaze.core.pictures import Picture, load_pages
from holdgaze.core.records import Passage
from holdgaze.indexing import changes
from holdgaze.indexing.unpacking import extract
from holdgaze.store import FileRecord, file_id, neighbour_id

_KEPT_FILES = 8
_unpacking = Lock()


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="holdgaze-")


class Sources:
    def __init__(self, index: Index, on_request: Callable[[str], None] = lambda _: None) -> None:
        """`on_request` is told the path of each file that is asked for."""
        self._index, self._on_request = index, on_request

    def around(self, id: str, reach: int = 0) -> list[Passage]:
        """A passage, with so many of its file's passages on each side, in order."""
        ids = [neighbour_id(id, step) for step in range(-reach, reach + 1)]
        store = self._index._store
        entries = store.entries(filter(None, ids)) if store.manifest() else []
        found = {each.passage.id: each.passage for each in entries}
        if id not in found:
            raise NotFoundError("The index has no such passage. Search again.")
        self._on_request(found[id].path)
        return [found[each] for each in ids if each in found]

    def passages(self, path: str, start: int, count: int) -> tuple[int, list[Passage]]:
        """How many the file has, and so many of them in order."""
        self._on_request(path)
        store = self._index._store
        if not (record := store.file(path) if store.manifest() else None):
            raise NotFoundError("That file is no longer in the index.")
        ids = [f"{file_id(path)}-{at}" for at in range(start, min(start + count, record.passages))]
        found = {each.passage.id: each.passage for each in store.entries(ids)}
        return record.passages, [found[id] for id in ids if id in found]

    def condition(self, path: str) -> dict[str, Any]:
        """Its `pages` if it can be drawn, or the `fault` that keeps the file from being shown."""
        if as_url(path):  # the viewer links to it
            return {"fault": None, "pages": 0}
        try:
            file = self._file(path)
        except NotFoundError as error:
            return {"fault": str(error), "pages": 0}
        match readers.reader_for(Path(path)):
            case "pdf":
                from holdgaze.readers.pdf import count_pages

                return {"fault": None, "pages": count_pages(file)}
            case "picture":
                return {"fault": None, "pages": load_pages(file)[0]}
        return {"fault": None, "pages": 0}

    def file(self, path: str) -> Path:
        """As it was indexed, or a citation's boxes and times would point at something else."""
        self._on_request(path)
        return self._file(path)

    def _file(self, path: str) -> Path:
        store = self._index._store
        members: list[FileRecord] = []
        record = store.file(path) if store.manifest() else None
        while record and record.inside:
            members.insert(0, record)
            record = store.file(record.inside)
        if not (record and (record.passages or record.members)):
            raise NotFoundError("That file is not in the index.")
        return self._unpacked(self._on_disk(record), members) if members else self._on_disk(record)

    def _unpacked(self, outer: Path, members: list[FileRecord]) -> Path:
        """The last few stay, since a viewer asks for page after page."""
        with _unpacking:
            kept = sorted(Path(_scratch().name).iterdir(), key=lambda e: e.stat().st_mtime)
            file = Path(_scratch().name, members[-1].digest + Path(members[-1].path).suffix)
            if not file.exists():
                for old in kept[:-_KEPT_FILES]:
                    old.unlink()
                with TemporaryDirectory(prefix="holdgaze-") as folder:
                    extract(outer, members, Path(folder)).replace(file)
            file.touch()
            return file

    def _on_disk(self, record: FileRecord) -> Path:
        path = record.path
        if record.added_as:
            raise NotFoundError("That document is a web page or a program's, and has no file.")
        file = Path(path).resolve()
        if not file.is_relative_to(Path(record.root).resolve()):
            raise NotFoundError("That is a link to a file outside the indexed folders.")
        if not file.exists():
            raise NotFoundError("The file has been moved or deleted since it was indexed.")
        if not changes.is_unchanged(Path(path), record.stamp, record.digest, record.attachments):
            raise NotFoundError("The file has changed since it was indexed. Sync it.")
        return file

    def picture(self, path: str, page: int = 1, seconds: float = 0, side: int = 1600) -> Picture:
        """A PDF's page, a picture file, or a video's frame."""
        file, drawn = self.file(path), None
        match readers.reader_for(Path(path)):
            case "pdf":
                from holdgaze.readers.pdf import draw_page

                drawn = draw_page(file, page, side)
            case "picture":
                drawn = next(islice(load_pages(file)[1], page - 1, None), None)
            case "recording" if readers.can_read_recordings():
                from holdgaze.readers.recording.drawing import frame_at

                drawn = frame_at(file, seconds)
        if drawn is None:
            raise NotFoundError("That file has nothing to draw there.")
        return drawn
