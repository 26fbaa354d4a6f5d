"""Running a query over the stored tracks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from holdgaze.answer.counting.cameras import UnanswerableError, Video
from holdgaze.answer.counting.periods import Period
from holdgaze.answer.counting.question import DIRECTIONS, Query, plural
from holdgaze.search.tracks import box_at, busiest, visits
from holdgaze.store import Store
from holdgaze.tracks import Sighting, Track, centre, has_moved

# What is there this near a recording's start or end was not seen to enter or to leave.
_MARGIN = 0.5  # seconds


@dataclass(frozen=True)
class Row:
    """A visit that the query matched."""

    video: Video
    number: int
    label: str
    start_s: float
    end_s: float
    shown: Sighting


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
    videos = [video for video in videos if period.windows(video)]
    notes += _notes_on_coverage(period, videos)
    rows = [row for video in videos for row in _rows(store, query, period, video)]
    if query.kind == "peak":
        by_video = (list(own) for _, own in groupby(rows, lambda row: row.video.path))
        rows = max((_busiest(store, own, period) for own in by_video), key=len, default=[])
    elif len({row.video.path for row in rows}) > 1:
        notes.append("A thing that is in two of the videos counts twice.")
    moment = "end_s" if query.event == "leave" else "start_s"
    rows.sort(
        key=lambda row: (
            (row.video.start.timestamp() if row.video.start else 0) + getattr(row, moment)
        )
    )
    if query.which:
        rows = rows[:1] if query.which == "first" else rows[-1:]
    return Tally(query, period, videos, rows, notes)


def _able(query: Query) -> tuple[list[Video], list[str]]:
    """The videos that have the zone, and in which such things were looked for."""
    videos = [each for each in query.videos if query.zone is None or query.zone in each.zones]
    if not videos:
        raise UnanswerableError(f"{query.videos[0].name} has no zone called {query.zone}.")
    if not query.labels:
        return videos, []
    for video in videos:
        codes = sorted(each for each in video.labels if each.lstrip("-").isdigit())
        if codes and not query.labels & video.labels:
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
            f"It has {_listed(sorted(videos[0].labels)) or 'none'}."
        )
    others = [each.name for each in videos if each not in able]
    return able, [f"{things.capitalize()} were not tracked in {_listed(others)}."] * bool(others)


def _period(query: Query, videos: Sequence[Video]) -> Period:
    """The first reading of the question's time that some video covers."""
    for period in query.periods:
        if any(period.windows(video) for video in videos):
            return period
    video, period = videos[0], query.periods[0]
    if period.by_clock and not any(each.start for each in videos):
        raise UnanswerableError(
            f"{video.name} doesn't say when it was recorded. In holdgaze.toml, under "
            f'[videos."{video.name}"], write a line like start = 2026-03-02T09:00:00. '
            "Or give the time in seconds."
        )
    spans = [
        f"{each.name} runs from {each.moment(0)} to {each.moment(each.recording.seconds)}"
        + (f" on {each.start.date()}" if each.start else "")
        for each in videos
    ]
    raise UnanswerableError(f"Nothing was recorded {period}: {_listed(spans)}.")


def _notes_on_coverage(period: Period, videos: Sequence[Video]) -> list[str]:
    if not period.by_clock or period.start == period.end:
        return []
    windows = [(video, window) for video in videos for window in period.windows(video)]
    filmed = sum(
        min(end, video.recording.seconds) - max(start, 0) for video, (start, end) in windows
    )
    asked = max(end - start for _, (start, end) in windows)
    days = {(video.start.timestamp() + start) for video, (start, _) in windows if video.start}
    if (count := len({round(each) for each in days})) > 1:
        return [f"This adds up {count} days. Name a date to count one."]
    if filmed < asked - 1:
        return [f"Only {filmed / 60:.3g} of those {asked / 60:.4g} minutes were recorded."]
    return []


def _rows(store: Store, query: Query, period: Period, video: Video) -> Iterator[Row]:
    zone = video.zones[query.zone] if query.zone else None
    windows, length = period.windows(video), video.recording.seconds
    for track in filter(
        lambda track: _is_asked_about(track, query, video), store.tracks(video.path)
    ):
        for visit in visits(track, zone):
            for start, end in windows:
                first, last = max(start, visit.start_s), min(end, visit.end_s)
                # "At 9:15" is an instant to be somewhere, and a minute in which to arrive.
                closing = end + (60 if period.by_clock else 1) * (start == end)
                if query.event == "enter":
                    matches = start <= visit.start_s < closing and visit.start_s > _MARGIN
                elif query.event == "leave":
                    matches = start <= visit.end_s < closing and visit.end_s < length - _MARGIN
                else:
                    matches = first <= last
                if matches:
                    shown = visit.clearest(
                        *((first, last) if first <= last else (visit.start_s, visit.end_s))
                    )
                    label = video.label(track.label)
                    yield Row(video, track.number, label, visit.start_s, visit.end_s, shown)
                    break


def _is_asked_about(track: Track, query: Query, video: Video) -> bool:
    if query.labels and video.label(track.label) not in query.labels:
        return False
    if query.direction:
        (x0, y0), (x1, y1) = (centre(track.sightings[at].box) for at in (0, -1))
        x, y = DIRECTIONS[query.direction]
        along = (x1 - x0) * x + (y1 - y0) * y
        return has_moved(track.sightings) and along >= max(abs(x1 - x0), abs(y1 - y0)) / 2
    return query.moving is None or query.moving == has_moved(track.sightings)


def _busiest(store: Store, rows: Sequence[Row], period: Period) -> list[Row]:
    """Those of one video that are there together, all shown at that moment."""
    video = rows[0].video
    peaks = []
    for start, end in period.windows(video):
        inside = [row for row in rows if row.start_s <= end and row.end_s >= start]
        moment, present = busiest(
            [(max(row.start_s, start), min(row.end_s, end)) for row in inside]
        )
        peaks.append((moment, [inside[at] for at in present]))
    moment, together = max(peaks, key=lambda peak: len(peak[1]))
    boxes = {
        track.number: box_at(track, moment)
        for track in store.tracks(video.path)
        if track.start_s <= moment <= track.end_s
    }
    return [
        replace(row, shown=Sighting(moment, boxes.get(row.number, row.shown.box)))
        for row in together
    ]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
