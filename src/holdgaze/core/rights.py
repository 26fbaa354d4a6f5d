"""Which of an index's documents a user may read."""

from collections.abc import Iterable
from dataclasses import dataclass

from holdgaze.core.filters import Condition, Metadata
from holdgaze.core.paths import places_of


@dataclass(frozen=True)
class Rights:
    under: tuple[str, ...] = ()  # with none, any folder
    where: tuple[Condition, ...] = ()
    uploads: str | None = None  # everyone's. They are private, unless `under` names some of them
    own_uploads: str | None = None

    def permits(self, path: str, fields: Metadata) -> bool:
        """Judge a document by the `fields` that its own content can't set."""
        places = places_of(path)
        if self.own_uploads in places:
            return True
        # A missing field passes no filter. With `level!=secret`, the unlabelled would get through.
        return self._reaches(places) and all(
            condition.key in fields and condition.holds(fields) for condition in self.where
        )

    def covers(self, other: "Rights") -> bool:
        """Tell whether these permit all that the other do, whatever the index holds."""
        places: Iterable[list[str]] = map(places_of, other.under)
        has_folders = all(map(self._reaches, places)) if other.under else not self.under
        return has_folders and set(self.where) <= set(other.where)

    def _reaches(self, places: list[str]) -> bool:
        if self.uploads in places:
            return any(self.uploads in places_of(each) for each in self.under if each in places)
        return not self.under or any(each in places for each in self.under)
