"""A tally as a sentence that leads with its figure, and as citations."""

from collections.abc import Sequence
from pathlib import Path

from holdgaze.answer.counting.cameras import Video
from holdgaze.answer.counting.question import Query, plural
from holdgaze.answer.counting.tally import Row, Tally
from holdgaze.readers import can_read_recordings
from holdgaze.records import Citation, Region
from holdgaze.store import file_id
from holdgaze.tracks import Sighting

MOST_CITED = 100
MOST_FRAMES = 20
_MOST_LISTED = 10


def sentence(tally: Tally) -> str:
    query, rows = tally.query, tally.rows
    count = len({(row.video.path, row.number) for row in rows})
    when = f" {tally.period}".rstrip()
    if query.kind == "peak" and rows:
        moment = rows[0].video.moment(rows[0].shown.seconds)
        things = _things(query, count)
        return (
            f"{count} {things} at most {_predicate(query, count)} at once{when}, first at {moment}."
        )
    if query.kind in ("when", "duration") and rows:
        which = f"the {query.which} " if query.which else ""
        subject = which + _things(query, 1) if which else f"{count} {_things(query, count)}"
        figures = [
            f"{row.end_s - row.start_s:.0f} s"
            if query.kind == "duration"
            else row.video.moment(row.end_s if query.event == "leave" else row.start_s)
            for row in rows
        ]
        lead = "is how long" if query.kind == "duration" else "is when"
        verb = _predicate(query, count, staying=query.kind == "duration")
        return f"{_listed(figures)} {lead} {subject} {verb}{when}."
    whole = f"{count} {_things(query, count)} {_predicate(query, count)}{when}."
    if query.kind == "times":
        return f"{len(rows)} time{'s' * (len(rows) != 1)}: {whole}"
    return f"{'Yes' if rows else 'No'}: {whole}" if query.kind == "any" else whole


def citations(tally: Tally) -> list[Citation]:
    """Each track that was counted or, if there is none, each video that was looked through."""
    if not tally.rows:
        return [_nothing(n, tally, video) for n, video in enumerate(tally.videos[:MOST_CITED], 1)]
    return [_track(n, tally.query, row) for n, row in enumerate(tally.rows[:MOST_CITED], 1)]


def _track(n: int, query: Query, row: Row) -> Citation:
    video = row.video
    place = f"in {query.zone}" if query.zone else "in view"
    label = f"class {row.label}" if row.label.lstrip("-").isdigit() else row.label
    text = (
        f"{label}, track {row.number}: {place} from {video.moment(row.start_s)} "
        f"to {video.moment(row.end_s)}"
    )
    return Citation(
        id=f"{file_id(video.path)}-track-{row.number}",
        path=video.path,
        text=text,
        regions=(Region(0, len(text), row.shown.box),),
        start_s=row.start_s,
        end_s=row.end_s,
        picture=_frame(video, row.shown, query.zone) if n <= MOST_FRAMES else None,
        score=1.0,
        n=n,
        quote=text,
        support=1.0,
        frame_s=round(row.shown.seconds, 3),
    )


def _nothing(n: int, tally: Tally, video: Video) -> Citation:
    windows = tally.period.windows(video)
    start, end = max(windows[0][0], 0), min(windows[-1][1], video.recording.seconds)
    text = f"no such track from {video.moment(start)} to {video.moment(end)}"
    located = {"id": file_id(video.path), "path": video.path, "text": text, "quote": text}
    return Citation(**located, start_s=start, end_s=end, score=1.0, n=n, support=1.0)  # type: ignore[arg-type]


def _frame(video: Video, shown: Sighting, zone: str | None) -> bytes | None:
    """Frames are drawn from the video itself. Storing one for each track would fill the index."""
    if not can_read_recordings():
        return None
    from holdgaze.readers.recording.drawing import draw_frame

    return draw_frame(Path(video.path), shown, video.zones[zone] if zone else ())


def _things(query: Query, count: int) -> str:
    names = " or ".join(each if count == 1 else plural(each) for each in query.things)
    motion = {True: "moving ", False: "stationary ", None: ""}[query.moving]
    return f"{names} going {query.direction}" if query.direction else motion + names


def _predicate(query: Query, count: int, *, staying: bool = False) -> str:
    if query.event == "be" or staying or query.kind == "peak":
        return f"{'was' if count == 1 else 'were'} in {query.zone or 'view'}"
    if query.event == "enter":
        return f"entered {query.zone}" if query.zone else "came into view"
    return f"left {query.zone or 'the view'}"


def _listed(figures: Sequence[str]) -> str:
    *most, last = figures[:_MOST_LISTED]
    if len(figures) > _MOST_LISTED:
        most, last = [*most, last], f"{len(figures) - _MOST_LISTED} more"
    return f"{', '.join(most)} and {last}" if most else last
