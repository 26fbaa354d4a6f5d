"""Querying a video's tracks: who was where, and when."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from holdgaze.core.tracks import Box, Sighting, Track, area

Polygon: TypeAlias = Sequence[tuple[float, float]]
_FLICKER = 1.0  # seconds. A box that jitters over a zone's edge for less hasn't left it
_ON_THE_EDGE = 1e-3


def clearest(track: Track, start_s: float, end_s: float) -> Sighting:
    """The moment in this span when the thing looks largest."""
    inside = (each for each in track.sightings if start_s <= each.seconds <= end_s)
    middle = (start_s + end_s) / 2
    return max([Sighting(middle, _box_at(track, middle)), *inside], key=lambda each: area(each.box))


def _box_at(track: Track, seconds: float) -> Box:
    times = [each.seconds for each in track.sightings]
    sides = zip(*(each.box for each in track.sightings), strict=True)
    left, top, right, bottom = (round(float(np.interp(seconds, times, each)), 4) for each in sides)
    return left, top, right, bottom


def visits(track: Track, zone: Polygon | None) -> Iterator[tuple[float, float]]:
    """Its unbroken stays in view, or in a zone: where the middle of its box's bottom edge is."""
    if zone is None:
        yield track.start_s, track.end_s
        return
    stay: tuple[float, float] | None = None
    for start, end in _stays(track, zone):
        if stay and start - stay[1] > _FLICKER:
            yield stay
            stay = None
        stay = (stay[0] if stay else start), end
    if stay:
        yield stay


def busiest(stays: Sequence[tuple[float, float]]) -> tuple[float, list[int]]:
    """The middle of the first time when most of these spans overlap, and which they are."""
    # At one instant, arrivals sort before departures.
    changes = sorted(
        (seconds, leaves, at)
        for at, stay in enumerate(stays)
        for leaves, seconds in enumerate(stay)
    )
    present, most, moment = 0, 0, 0.0
    for (seconds, leaves, _), (following, _, _) in pairwise(changes):
        present += -1 if leaves else 1
        if present > most:
            most, moment = present, (seconds + following) / 2
    return moment, [at for at, (start, end) in enumerate(stays) if start <= moment <= end]


def _stays(track: Track, zone: Polygon) -> Iterator[tuple[float, float]]:
    """It goes straight between sightings, so a fast thing can't jump over a narrow zone."""
    corners = np.array(zone, float)
    sides = np.roll(corners, -1, axis=0) - corners
    times = [each.seconds for each in track.sightings]
    feet = np.array([((box[0] + box[2]) / 2, box[3]) for _, box in track.sightings])
    # A box that the frame cuts off stands on its very edge, as a zone may.
    feet = feet.clip(_ON_THE_EDGE, 1 - _ON_THE_EDGE)
    for at in range(max(len(times) - 1, 1)):
        following = min(at + 1, len(times) - 1)
        step, seconds = feet[following] - feet[at], times[following] - times[at]
        with np.errstate(all="ignore"):  # a step along a side never crosses it
            crossings = _cross(corners - feet[at], sides) / _cross(step, sides)
        shares = sorted({0.0, 1.0, *crossings[(crossings > 0) & (crossings < 1)].tolist()})
        for first, last in pairwise(shares):
            if _is_inside(feet[at] + step * (first + last) / 2, corners, sides):
                yield round(times[at] + first * seconds, 3), round(times[at] + last * seconds, 3)


def _is_inside(point: np.ndarray, corners: np.ndarray, sides: np.ndarray) -> bool:
    """Whether a ray to the right crosses the outline an odd number of times."""
    above = corners[:, 1] > point[1]
    straddles = above != np.roll(above, -1)
    is_to_the_right = _cross(corners - point, sides) * sides[:, 1] > 0
    return bool(np.count_nonzero(straddles & is_to_the_right) % 2)


def _cross(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.asarray(one[..., 0] * other[..., 1] - one[..., 1] * other[..., 0])
