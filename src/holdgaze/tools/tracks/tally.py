"""Running a query over the stored tracks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeAlias

from holdgaze.core.tracks import Track, centre, has_moved, overlap
from holdgaze.search.tracks import busiest, visits
from holdgaze.store import Store
from holdgaze.tools.tracks.cameras import UnanswerableError, Video
from holdgaze.tools.tracks.classes import is_code, plural
from holdgaze.tools.tracks.periods import Period
from holdgaze.tools.tracks.question import DIRECTIONS, Query

Thing: TypeAlias = tuple[str, int]  # the video and the track in which it was first seen

# What is there this near a recording's start or end was not seen to enter or to leave.
_MARGIN, _LAST_LOOK = 0.5, 1.0  # seconds
_SAME_PLACE = 0.5  # the overlap of a box at one file's end and a box at the next one's start


@dataclass(frozen=True)
class Row:
    """A visit that the query matched."""

    video: Video
    track: Track
    thing: Thing
    start_s: float
    end_s: float
    asked: tuple[float, float]  # the part of it that the question is about


@dataclass(frozen=True)
class Tally:
    query: Query
    period: Period
    videos: Sequence[Video]  # those that were counted in
    rows: Sequence[Row]
    notes: Sequence[str]


def tally(store: Store, query: Query) -> Tally:
    videos, notes = _able(query)
    period = _period(query, videos)
    if period.by_clock and (unknown := [each.name for each in videos if not each.start]):
        notes.append(f"Left out {_listed(unknown)}, whose start time is not known.")
    videos = sorted(filter(period.windows, videos), key=lambda each: (each.at(0), each.path))
    if period.from_the_end:
        videos = videos[-1:]
    notes += _notes_on_coverage(period, videos)
    rows = [
        row
        for video, track, thing in _things(store, videos)
        if _is_asked_about(track, query, video)
        for row in _rows(video, track, thing, query, period)
    ]
    if query.kind == "peak":
        by_video = (list(own) for _, own in groupby(rows, lambda row: row.video.path))
        rows = max(map(_busiest, by_video), key=len, default=[])
    elif len({row.thing[0] for row in rows}) > 1:
        notes.append("A thing that two cameras saw counts twice.")
    rows.sort(key=lambda row: (row.video.at(moment(query, row)), row.track.number))
    if query.which:
        rows = rows[:1] if query.which == "first" else rows[-1:]
    return Tally(query, period, videos, rows, notes)


def moment(query: Query, row: Row) -> float:
    """When it did what was asked."""
    if query.event == "be":
        return row.asked[query.which == "last"]
    return row.end_s if query.event == "leave" else row.start_s


def _able(query: Query) -> tuple[list[Video], list[str]]:
    """The videos that have the zone, and in which such things were looked for."""
    videos = [each for each in query.videos if query.zone is None or query.zone in each.zones]
    if not videos:
        raise UnanswerableError(f"{query.videos[0].name} has no zone called {query.zone}.")
    if not query.labels:
        return videos, []
    for video in videos:
        if (codes := sorted(filter(is_code, video.labels))) and not query.labels & video.labels:
            raise UnanswerableError(
                f"{video.recording.tracked_by} gives its classes as numbers ({_listed(codes)}). "
                f'Name them in holdgaze.toml: under [videos."{video.name}"], write '
                f'classes = {{ {codes[0]} = "{query.things[0]}" }}. Or ask about objects.'
            )
    able = [each for each in videos if query.labels & each.labels]
    things = " or ".join(map(plural, query.things))
    if not able:
        raise UnanswerableError(
            f"{videos[0].recording.tracked_by} has no class for {things}. "
            'Ask "Which objects were seen?"'
        )
    others = [each.name for each in videos if each not in able]
    return able, [f"{things.capitalize()} were not tracked in {_listed(others)}."] * bool(others)


def _period(query: Query, videos: Sequence[Video]) -> Period:
    """The first reading of the question's time that cuts through a video, or else covers one."""

    def fit(period: Period) -> int:
        windows = [(each, video) for video in videos for each in period.windows(video)]
        cuts = (0 < at < video.recording.seconds for each, video in windows for at in each)
        # "Before 9" means the morning, though 21:00 would take in an afternoon's video too.
        is_fair = period is query.periods[0] or (period.start and period.end < math.inf)
        return 2 if any(cuts) else bool(windows and is_fair)

    if fit(best := max(query.periods, key=fit)):
        return best
    if best.by_clock and not any(each.start for each in videos):
        raise UnanswerableError(
            f"{videos[0].name} doesn't say when it was recorded. In holdgaze.toml, under "
            f'[videos."{videos[0].name}"], write a line like start = 2026-03-02T09:00:00. '
            "Or give the time in seconds."
        )
    spans = [
        f"{each.name} runs from {each.moment(0)} to {each.moment(each.recording.seconds)}"
        + (f" on {each.start.date()}" if each.start else "")
        for each in videos
    ]
    raise UnanswerableError(f"Nothing was recorded {best}: {_listed(spans)}.")


def _notes_on_coverage(period: Period, videos: Sequence[Video]) -> list[str]:
    if not period.by_clock or period.start == period.end:
        return []
    windows = [(video, *window) for video in videos for window in period.windows(video)]
    if (days := len({video.at(start).date() for video, start, _ in windows})) > 1:
        return [f"This adds up {days} days. Name a date to count one."]
    filmed = sum(min(end, video.recording.seconds) - max(start, 0) for video, start, end in windows)
    asked = max(end - start for _, start, end in windows)
    if filmed < asked - 1 and period.start and period.end < math.inf:
        return [f"Only {filmed / 60:.3g} of those {asked / 60:.4g} minutes were recorded."]
    return []


def _things(store: Store, videos: Sequence[Video]) -> Iterator[tuple[Video, Track, Thing]]:
    """A camera cuts its recording into files. What stands across a cut is one thing."""
    at_the_end: dict[str, list[tuple[Track, Thing]]] = {}
    for video in videos:
        earlier = [each for each in videos if each.path in at_the_end and video.follows(each)]
        staying = [pair for each in earlier for pair in at_the_end[each.path]]
        at_the_end[video.path] = []
        for track in store.tracks(video.path):
            same = (
                thing
                for before, thing in (staying if track.start_s <= _MARGIN else ())
                if before.label == track.label
                and overlap(before.sightings[-1].box, track.sightings[0].box) > _SAME_PLACE
            )
            thing = next(same, (video.path, track.number))
            if track.end_s >= video.recording.seconds - _LAST_LOOK:
                at_the_end[video.path].append((track, thing))
            yield video, track, thing


def _rows(video: Video, track: Track, thing: Thing, query: Query, period: Period) -> Iterator[Row]:
    windows = period.windows(video)
    for visit in visits(track, video.zones[query.zone] if query.zone else None):
        arrives, leaves = visit
        for start, end in windows:
            asked = max(start, arrives), min(end, leaves)
            # "At 9:15" is an instant to be somewhere, and a minute in which to arrive.
            closing = end + (60 if period.by_clock else 1) * (start == end)
            if query.event == "enter":
                matches = start <= arrives < closing and arrives > _MARGIN
            elif query.event == "leave":
                is_seen = leaves < video.recording.seconds - _LAST_LOOK
                matches = start <= leaves < closing and is_seen
            else:
                matches = asked[0] <= asked[1]
            if matches:
                yield Row(video, track, thing, *visit, asked if query.event == "be" else visit)
                break


def _is_asked_about(track: Track, query: Query, video: Video) -> bool:
    if query.labels and video.label(track.label) not in query.labels:
        return False
    if query.direction:
        (x0, y0), (x1, y1) = (centre(track.sightings[at].box) for at in (0, -1))
        x, y = DIRECTIONS[query.direction]
        along = (x1 - x0) * x + (y1 - y0) * y
        return has_moved(track.sightings) and along > max(abs(x1 - x0), abs(y1 - y0)) / 2
    return query.moving is None or query.moving == has_moved(track.sightings)


def _busiest(rows: Sequence[Row]) -> list[Row]:
    """Those of one video that are there together."""
    seconds, present = busiest([row.asked for row in rows])
    return [replace(rows[at], asked=(seconds, seconds)) for at in present]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
