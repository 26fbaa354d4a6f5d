"""A tally as a sentence that leads with its figure, and as citations."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from holdgaze.core.records import Citation, Region
from holdgaze.core.tracks import Sighting
from holdgaze.readers import can_read_recordings
from holdgaze.search.tracks import clearest
from holdgaze.store import file_id
from holdgaze.tools.tracks.cameras import Video
from holdgaze.tools.tracks.classes import is_code, plural
from holdgaze.tools.tracks.question import Query
from holdgaze.tools.tracks.tally import Row, Tally, moment

MOST_CITED = 100
MOST_FRAMES = 20
_MOST_LISTED = 10


def sentence(tally: Tally) -> str:
    query, rows = tally.query, tally.rows
    labels = {row.thing: _label(row) for row in rows}
    count, things = len(labels), _things(query, len(labels))
    did = f"{_predicate(query, count)} {tally.period}".rstrip()
    subject = f"the {query.which} {things}" if query.which else f"{count} {things}"
    match query.kind:
        case "peak" if rows:
            first = rows[0].video.moment(rows[0].asked[0])
            return f"{count} {things} {did} at once, at most: first at {first}."
        case "when" if rows:
            times = [row.video.moment(moment(query, row)) for row in rows]
            return f"{_listed(times)} is when {subject} {did}."
        case "duration" if rows:
            stays = [row.asked[1] - row.asked[0] for row in rows]
            total = f", {sum(stays):.0f} s in all" * (len(stays) > 1)
            each_stay = _listed([f"{each:.0f} s" for each in stays])
            return f"{each_stay} is how long {subject} {did}{total}."
        case "classes" if rows:
            counts = Counter(labels.values()).most_common()
            each_class = [f"{n} {name if n == 1 else plural(name)}" for name, n in counts]
            return f"{_listed(each_class)} {did}."
        case "times":
            return f"{len(rows)} time{'s' * (len(rows) != 1)}: {count} {things} {did}."
        case "any":
            return f"{'Yes' if rows else 'No'}: {count} {things} {did}."
    return f"{count} {things} {did}."


def citations(tally: Tally) -> list[Citation]:
    """Each track that was counted or, if there is none, each video that was looked through."""
    if not tally.rows:
        return [_nothing(n, tally, video) for n, video in enumerate(tally.videos[:MOST_CITED], 1)]
    return [_track(n, tally.query, row) for n, row in enumerate(tally.rows[:MOST_CITED], 1)]


def _track(n: int, query: Query, row: Row) -> Citation:
    video, shown = row.video, clearest(row.track, *row.asked)
    place = f"in {query.zone}" if query.zone else "in view"
    text = (
        f"{_label(row)}, track {row.track.number}: {place} from {video.moment(row.start_s)} "
        f"to {video.moment(row.end_s)}"
    )
    return Citation(
        id=f"{file_id(video.path)}-track-{row.track.number}",
        path=video.path,
        text=text,
        regions=(Region(0, len(text), shown.box),),
        start_s=row.start_s,
        end_s=row.end_s,
        picture=_frame(video, shown, query.zone) if n <= MOST_FRAMES else None,
        score=1.0,
        n=n,
        quote=text,
        support=1.0,
        frame_s=round(shown.seconds, 3),
    )


def _nothing(n: int, tally: Tally, video: Video) -> Citation:
    windows = tally.period.windows(video)
    start, end = max(windows[0][0], 0), min(windows[-1][1], video.recording.seconds)
    text = f"no such track from {video.moment(start)} to {video.moment(end)}"
    return Citation(
        id=file_id(video.path),
        path=video.path,
        text=text,
        start_s=start,
        end_s=end,
        score=1.0,
        n=n,
        quote=text,
        support=1.0,
    )


def _label(row: Row) -> str:
    label = row.video.label(row.track.label)
    return f"class {label} object" if is_code(label) else label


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


def _predicate(query: Query, count: int) -> str:
    if query.event == "be":
        return f"{'was' if count == 1 else 'were'} in {query.zone or 'view'}"
    if query.event == "enter":
        return f"entered {query.zone}" if query.zone else "came into view"
    return f"left {query.zone or 'the view'}"


def _listed(figures: Sequence[str]) -> str:
    *most, last = figures[:_MOST_LISTED]
    if len(figures) > _MOST_LISTED:
        most, last = [*most, last], f"{len(figures) - _MOST_LISTED} more"
    return f"{', '.join(most)} and {last}" if most else last
