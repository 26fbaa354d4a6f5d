"""What a recording holds besides passages: the things that were followed through it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

# Left, top, right, bottom, in fractions of the page or frame as it is displayed.
Box: TypeAlias = tuple[float, float, float, float]
_STILL = 0.9  # the overlap of two boxes in one place


class Detection(NamedTuple):
    """A thing in one frame."""

    label: str
    score: float
    box: Box


class Sighting(NamedTuple):
    seconds: float  # from the start of the recording
    box: Box


@dataclass(frozen=True)
class Track:
    """One thing, from when it comes into view until it leaves."""

    number: int
    label: str  # its class, which an imported track may have only as a number
    sightings: tuple[Sighting, ...]  # in order. While it stands still, only the first and last

    @property
    def start_s(self) -> float:
        return self.sightings[0].seconds

    @property
    def end_s(self) -> float:
        return self.sightings[-1].seconds


@dataclass(frozen=True)
class Recording:
    """A video whose tracks are stored. With none, it shows that there was nothing to count."""

    seconds: float
    started: str | None  # ISO 8601, from its metadata
    tracked_by: str  # a detector, or a file of tracks
    labels: list[str]  # all the classes that it could have found


def area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def shared_area(one: Box, other: Box) -> float:
    left, top = map(max, one[:2], other[:2])
    right, bottom = map(min, one[2:], other[2:])
    return area((left, top, right, bottom))


def overlap(one: Box, other: Box) -> float:
    """Intersection over union."""
    shared = shared_area(one, other)
    return shared / (area(one) + area(other) - shared or 1)


def centre(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def has_moved(sightings: Sequence[Sighting]) -> bool:
    """By over half its own size, which a box's jitter never is."""
    xs, ys = zip(*(centre(each.box) for each in sightings), strict=True)
    left, top, right, bottom = max((each.box for each in sightings), key=area)
    return bool(2 * (max(xs) - min(xs)) > right - left or 2 * (max(ys) - min(ys)) > bottom - top)


def extend(sightings: list[Sighting], sighting: Sighting) -> None:
    """Add a sighting. A car that is parked all day takes two, not one for each frame."""
    if len(sightings) > 1 and all(
        overlap(sightings[-2].box, each.box) > _STILL for each in (sightings[-1], sighting)
    ):
        sightings.pop()
    sightings.append(sighting)
