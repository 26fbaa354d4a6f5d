"""Which of an index's documents a user may read."""

from collections.abc import Iterable
from dataclasses import dataclass

from holdgaze.core.filters import Condition, Metadata
from holdgaze.core.paths import places_of


@dataclass(frozen=True)
class Rights:
    under: tuple[str, ...] = ()  # with none, any folder
    where: tuple[Condition, ...] = ()
    uploads: tuple[str, ...] = ()  # folders that are private, unless `under` names a place in one
    own_folder: str = ""  # the name of theirs, inside those

    def permits(self, path: str, fields: Metadata) -> bool:
        """Judge a document by the `fields` that its own content can't set."""
        places = places_of(path)
        if self.own_folder and any(f"{each}/{self.own_folder}" in places for each in self.uploads):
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
        named = [each for each in self.under if each in places]
        if private := {*self.uploads}.intersection(places):
            return any(private.issubset(places_of(each)) for each in named)
        return bool(named or not self.under)
