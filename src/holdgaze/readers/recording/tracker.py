"""Joining each frame's detections into tracks.

As in ByteTrack (Zhang et al. 2022), only a sure detection starts a track, and a doubtful one may
continue it. At a few frames a second a thing's boxes needn't overlap, so they are widened first, as
in C-BIoU (Yang et al. 2023). A change of class breaks no track: `naming` settles that at its end.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from heapq import nlargest

import numpy as np
from scipy.optimize import linear_sum_assignment

from holdgaze.core.pictures import Picture, shrink
from holdgaze.core.tracks import (
    Box,
    Detection,
    Sighting,
    Track,
    area,
    centre,
    extend,
    overlap,
    shared_area,
)

_SURE = 0.9
_SURE_DETECTIONS = 3  # make a track. Fewer are a flicker
_WIDENING = 0.4  # of a box's size, on each side
_LEAST_FIT = 0.2
_ANOTHER_CLASS = 0.7  # a factor on the fit
# How long a thing may go unseen. One that is lost at the frame's edge has probably left.
_PATIENCE, _PATIENCE_AT_EDGE = 5.0, 1.0
_EDGE = 0.02
_VIEWS = 3
_VIEW_SIDE = 448


class Trail:
    """A track in the making."""

    def __init__(self) -> None:
        self.sightings: list[Sighting] = []
        self.votes: Counter[str] = Counter()
        self.sure_detections = 0
        self._views: list[tuple[float, Picture]] = []
        self._velocity = np.zeros(2)

    @property
    def views(self) -> list[Picture]:
        """Its largest appearances."""
        return [view for _, view in self._views]

    def add(self, seconds: float, detection: Detection, frame: Picture) -> None:
        box = detection.box
        if self.sightings:
            last = self.sightings[-1]
            moved = np.subtract(centre(box), centre(last.box))
            self._velocity = (self._velocity + moved / max(seconds - last.seconds, 1e-3)) / 2
        extend(self.sightings, Sighting(seconds, box))
        self.votes[detection.label] += 1
        self.sure_detections += detection.score >= _SURE
        if len(self._views) < _VIEWS or area(box) > self._views[-1][0]:
            left, top, right, bottom = np.clip(_widened(box, 0.1), 0, 1) * (frame.size * 2)
            view = shrink(frame.crop((left, top, right + 1, bottom + 1)), _VIEW_SIDE)
            self._views = nlargest(_VIEWS, [*self._views, (area(box), view)], lambda each: each[0])

    def stay(self, seconds: float) -> None:
        self._velocity = np.zeros(2)
        extend(self.sightings, Sighting(seconds, self.sightings[-1].box))

    def fit(self, seconds: float, detection: Detection) -> float:
        last = self.sightings[-1]
        x, y = self._velocity * min(seconds - last.seconds, 1)
        left, top, right, bottom = last.box
        seen = _widened(detection.box, _WIDENING)
        moving = overlap(_widened((left + x, top + y, right + x, bottom + y), _WIDENING), seen)
        stopped = overlap(_widened(last.box, _WIDENING), seen)
        return max(moving, 0.8 * stopped) * (1 if self.votes[detection.label] else _ANOTHER_CLASS)

    def is_lost(self, seconds: float) -> bool:
        last = self.sightings[-1]
        x, y = self._velocity
        left, top, right, bottom = last.box
        leaving = [left < _EDGE, right > 1 - _EDGE] if abs(x) > abs(y) else []
        leaving += [top < _EDGE, bottom > 1 - _EDGE] if abs(y) > abs(x) else []
        is_doubtful = self.sure_detections < _SURE_DETECTIONS
        has_left = any(leaving) and np.hypot(x, y) > _EDGE
        return seconds - last.seconds > (
            _PATIENCE_AT_EDGE if has_left or is_doubtful else _PATIENCE
        )


class Tracker:
    def __init__(self, name: Callable[[Trail], str]) -> None:
        self._name = name
        self._trails: list[Trail] = []
        self._in_view: list[Trail] = []
        self._finished: list[tuple[tuple[Sighting, ...], str]] = []

    def see(self, seconds: float, detections: Sequence[Detection] | None, frame: Picture) -> None:
        """`detections` is None if nothing has changed since the frame before."""
        if detections is None:
            for trail in self._in_view:
                trail.stay(seconds)
            return
        distinct = _distinct(detections)
        sure = [each for each in distinct if each.score >= _SURE]
        matched = _match(seconds, self._trails, sure)
        rest = [trail for trail in self._trails if trail not in matched]
        matched |= _match(seconds, rest, [each for each in distinct if each.score < _SURE])
        new = {Trail(): each for each in sure if each not in matched.values()}
        for trail, detection in (matched | new).items():
            trail.add(seconds, detection, frame)
        self._in_view = [*matched, *new]
        self._trails += new
        self._end([trail for trail in self._trails if trail.is_lost(seconds)])

    def tracks(self) -> tuple[Track, ...]:
        """All of them, numbered as they appear. Call it once, after the last frame."""
        self._end(list(self._trails))
        return tuple(
            Track(number, label, sightings)
            for number, (sightings, label) in enumerate(sorted(self._finished), 1)
        )

    def _end(self, trails: Sequence[Trail]) -> None:
        for trail in trails:
            self._trails.remove(trail)
            if trail.sure_detections >= _SURE_DETECTIONS:
                self._finished.append((tuple(trail.sightings), self._name(trail)))


def _match(
    seconds: float, trails: Sequence[Trail], detections: Sequence[Detection]
) -> dict[Trail, Detection]:
    if not (trails and detections):
        return {}
    fits = np.array([[trail.fit(seconds, each) for each in detections] for trail in trails])
    fits[fits < _LEAST_FIT] = 0
    pairs = zip(*linear_sum_assignment(fits, maximize=True), strict=True)
    return {trails[row]: detections[column] for row, column in pairs if fits[row, column]}


def _distinct(detections: Sequence[Detection]) -> list[Detection]:
    """Without a second box on one thing, or on a part of it."""
    kept: list[Detection] = []
    for each in sorted(detections, key=lambda each: -each.score):
        if not any(_repeats(each, better) for better in kept):
            kept.append(each)
    return kept


def _repeats(detection: Detection, better: Detection) -> bool:
    smaller = min(area(detection.box), area(better.box))
    is_nested = shared_area(detection.box, better.box) > 0.9 * smaller
    # A child in front of a parent is nested too, but then the detector is sure of both.
    is_part = is_nested and detection.label == better.label and detection.score < 0.98
    return is_part or overlap(detection.box, better.box) > 0.7


def _widened(box: Box, share: float) -> Box:
    left, top, right, bottom = box
    x, y = (right - left) * share, (bottom - top) * share
    return left - x, top - y, right + x, bottom + y
