"""A stored video, together with what the settings say of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import PurePosixPath

from holdgaze.core.filters import matches_path
from holdgaze.core.settings import Settings
from holdgaze.core.tracks import Recording
from holdgaze.core.words import player_time
from holdgaze.search.tracks import Polygon
from holdgaze.store import FileRecord

_CUT = timedelta(seconds=2)


class UnanswerableError(Exception):
    """A question is about the tracks, and they can't answer it. The message says why."""


@dataclass(frozen=True)
class Video:
    path: str
    recording: Recording
    start: datetime | None  # on the clock that questions go by
    zones: Mapping[str, Polygon]
    classes: Mapping[str, str]

    @classmethod
    def of(cls, record: FileRecord, settings: Settings) -> "Video":
        """Of the patterns that match it, a later one overrides an earlier."""
        assert record.recording
        own = [each for pattern, each in settings.videos.items() if _matches(record.path, pattern)]
        start = next((each.start for each in reversed(own) if each.start), None)
        if start is None and record.recording.started:
            start = datetime.fromisoformat(record.recording.started)
            if start.utcoffset() == timedelta(0):  # which says nothing of where the camera stood
                start = start.astimezone()
        return cls(
            record.path,
            record.recording,
            start and start.replace(tzinfo=None),
            {name: zone for each in own for name, zone in each.zones.items()},
            {code.lower(): name.lower() for each in own for code, name in each.classes.items()},
        )

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def labels(self) -> set[str]:
        return {*map(self.label, self.recording.labels), *self.classes.values()}

    @property
    def end(self) -> datetime | None:
        return self.at(self.recording.seconds) if self.start else None

    def at(self, seconds: float) -> datetime:
        """By the clock. Videos with no start sort before the rest."""
        return (self.start or datetime(1, 1, 3)) + timedelta(seconds=seconds)

    def follows(self, other: "Video") -> bool:
        """Whether it is the same camera's next file."""
        if not (self.start and other.end):
            return False
        is_beside = PurePosixPath(self.path).parent == PurePosixPath(other.path).parent
        return is_beside and abs(self.start - other.end) <= _CUT

    def label(self, stored: str) -> str:
        return self.classes.get(stored, stored)

    def moment(self, seconds: float) -> str:
        """As a player shows it, and by the clock if that is known."""
        position = player_time(seconds)
        if self.start is None:
            return position
        return f"{position} ({self.at(round(seconds)):%H:%M:%S})"


def _matches(path: str, pattern: str) -> bool:
    return PurePosixPath(path).stem.lower() == pattern.lower() or matches_path(path, pattern)
