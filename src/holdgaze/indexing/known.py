"""What the index knew when a run began, with each archive's or mail's members."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from holdgaze import readers
from holdgaze.core.paths import places_of
from holdgaze.indexing import changes
from holdgaze.indexing.recipe import Recipes
from holdgaze.store import FileRecord


class Known:
    """`own` are the suffixes for which the user has given a reader."""

    def __init__(
        self,
        records: Sequence[FileRecord],
        stale: Collection[str],
        recipes: Recipes,
        own: Collection[str],
    ) -> None:
        self._stale, self._recipes, self._own = stale, recipes, own
        self._records = {each.path: each for each in records}
        self._members: dict[str | None, list[FileRecord]] = defaultdict(list)
        for each in records:
            self._members[each.inside].append(each)

    def get(self, path: str) -> FileRecord | None:
        return self._records.get(path)

    def members(self, path: str) -> Sequence[FileRecord]:
        return self._members.get(path, ())

    def with_members(self, record: FileRecord) -> Iterator[FileRecord]:
        yield record
        for member in self.members(record.path):
            yield from self.with_members(member)

    def under(self, places: Iterable[str]) -> Iterator[FileRecord]:
        """Without members, which go with their holders."""
        wanted = set(places)
        for path, record in self._records.items():
            if record.inside not in self._records and not wanted.isdisjoint(places_of(path)):
                yield record

    def needs_own_reader(self, record: FileRecord) -> bool:
        return any(
            each.recipe.get("reader") == "own"
            and PurePosixPath(each.path).suffix.lower() not in self._own
            for each in self.with_members(record)
        )

    def is_up_to_date(self, record: FileRecord) -> bool:
        """If its content is the same. A member may have been removed, or have a better reader."""
        return all(
            not self._recipes.is_outdated(each)
            and not (each.inside and each.path in self._stale)
            and not readers.is_track_file(Path(each.path))  # whose video may have gone
            and len(self.members(each.path)) == (each.members or 0)
            for each in self.with_members(record)
        )

    def is_same_member(self, before: FileRecord, file: Path, now: FileRecord) -> bool:
        """By its content, since it is written afresh each time and so has no stamp."""
        return (
            before.digest == now.digest
            and before.attachments == changes.attachment_digests(file, before.attachments)
            # Any but a message has its holder's metadata.
            and (now.recipe["reader"] == "mail" or now.metadata.items() <= before.metadata.items())
            and self.is_up_to_date(before)
        )
