"""Giving moved, copied and touched files the passages that their content has already."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from holdgaze.indexing import changes
from holdgaze.indexing.recipe import Recipes
from holdgaze.store import Content, FileRecord, Store

_AT_ONCE = 200


class Twins:
    def __init__(self, store: Store, known: Iterable[FileRecord], recipes: Recipes) -> None:
        self._store, self._recipes = store, recipes
        # One that holds files is read again, for the sake of those.
        self._paths = {e.digest: e.path for e in known if e.passages and e.members is None}

    def copies(self, files: Sequence[tuple[Path, FileRecord]]) -> Iterator[Content | None]:
        """For each file. None where it has to be read."""
        for start in range(0, len(files), _AT_ONCE):
            batch = files[start : start + _AT_ONCE]
            paths = {self._paths.get(record.digest, "") for _, record in batch} - {""}
            # Read afresh, since this run may have replaced a twin by now.
            stored = {twin.digest: (twin, entries) for twin, entries in self._store.contents(paths)}
            with_tables = {table.path for table in self._store.tables()} if stored else set()
            for file, record in batch:
                twin, entries = stored.get(record.digest, (None, []))
                if not (twin and self._is_alike(twin, file, record)):
                    yield None
                    continue
                place = ("path", "root", "stamp", "modified", "device", "inside")
                copy = replace(twin, **{name: getattr(record, name) for name in place})
                yield Content(
                    changes.with_attachments(copy, file, _renamed(twin, file)),
                    entries,
                    list(self._store.tracks(twin.path)) if twin.recording else [],
                    self._store.stored_tables(twin.path) if twin.path in with_tables else [],
                )

    def _is_alike(self, twin: FileRecord, file: Path, record: FileRecord) -> bool:
        attachments = _renamed(twin, file)
        return (
            twin.recipe == record.recipe
            and twin.members is None
            and not self._recipes.is_outdated(twin)
            and attachments == changes.attachment_digests(file, attachments)
            # A member has its holder's metadata, and a reply's quotes depend on its folder.
            and (twin.metadata == record.metadata or not (twin.inside or record.inside))
            and (twin.recipe["reader"] != "mail" or twin.path == record.path)
        )


def _renamed(twin: FileRecord, file: Path) -> dict[str, str]:
    """The twin's attachments, as `file` would name them. A video's tracks go by its own name."""
    if twin.recipe["reader"] != "recording":
        return twin.attachments
    stem = Path(twin.path).stem
    return {file.stem + name.removeprefix(stem): each for name, each in twin.attachments.items()}
