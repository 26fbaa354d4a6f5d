"""Having the LLM fill in the query over tracks, for wordings and languages that the rules miss."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any, Literal

from pydantic import create_model

from holdgaze.core.errors import InvalidReplyError
from holdgaze.core.words import terms
from holdgaze.models.chat.protocol import ChatModel, chat
from holdgaze.tools.tracks.cameras import UnanswerableError, Video
from holdgaze.tools.tracks.classes import classes_by_name
from holdgaze.tools.tracks.days import take_day
from holdgaze.tools.tracks.periods import take_period
from holdgaze.tools.tracks.question import DIRECTIONS, OF_A_VIDEO, Query
from holdgaze.tools.tracks.question import Kind as QueryKind

_KINDS: dict[str, QueryKind] = {
    "how many": "count",
    "most at once": "peak",
    "when": "when",
    "how long": "duration",
    "any": "any",
}
_NONE, _OTHER = "none", "other"
_SYSTEM = """Turn a question about camera footage into JSON, in English.
asks: how many, most at once, when, how long, any (yes or no), or other.
thing: what is counted. event: be, enter or leave. place: if it names one, else "".
time: the time or day that it names, else "". detail: a colour, brand, owner or other such \
condition, else "".

Combien de camions ont quitté la porte 2 entre 8 h et 9 h ?
{"asks": "how many", "thing": "truck", "event": "leave", "place": "gate 2", "direction": "none", \
"time": "between 8:00 and 9:00", "detail": ""}
Did the camera pick up a blue bus at all?
{"asks": "any", "thing": "bus", "event": "be", "place": "", "direction": "none", "time": "", \
"detail": "blue"}

"""


def filled(question: str, videos: Sequence[Video], llm: ChatModel) -> Query | None:
    """None if it is not about tracks. What it names must exist, or there is no count."""
    classes = classes_by_name(label for video in videos for label in video.labels)
    options = {
        "asks": (*_KINDS, _OTHER),
        "thing": (*classes, _OTHER),
        "event": ("be", "enter", "leave"),
        "direction": (_NONE, *DIRECTIONS),
    }
    fields: dict[str, Any] = {
        name: (Literal[options[name]], ...) if name in options else (str, "")
        for name in ("asks", "thing", "event", "place", "direction", "time", "detail")
    }
    try:
        given = llm.extract(chat(_SYSTEM, question), create_model("Count", **fields)).model_dump()
    except InvalidReplyError:
        return None
    if _OTHER in given.values():
        return None
    if detail := given.get("detail"):
        raise UnanswerableError(f'The videos\' tracks say nothing of "{detail}".')
    latest = max((video.end.date() for video in videos if video.end), default=date.today())
    day, rest = take_day(given.get("time", "").lower(), latest)
    periods, rest = take_period(rest, day)
    # A figure that went nowhere is a zone or a time, and the count would silently ignore it.
    used = {*map(int, re.findall(r"\d+", f"{given.get('place')} {given.get('time')}"))}
    lost = [
        each
        for each in map(int, re.findall(r"\d+", question))
        if used.isdisjoint({each, each + 12})
    ]
    if lost or re.search(r"\d|[a-z]{4}", rest):
        raise UnanswerableError("The place or the time was not understood. Reword the question.")
    has_zones = any(video.zones for video in videos)
    is_the_view = any(re.fullmatch(f"{OF_A_VIDEO}|{_NONE}", word) for word in terms(given["place"]))
    place = "" if is_the_view and not has_zones else given["place"]
    return Query(
        kind=_KINDS[given["asks"]],
        things=(given["thing"],),
        labels=frozenset(classes[given["thing"]]),
        videos=videos,
        zone=_zone(place, videos) if has_zones else None,
        periods=periods,
        event="be" if given["asks"] == "most at once" else given["event"],
        moving=None,
        direction=None if given["direction"] == _NONE else given["direction"],
        which=None,
        unknown=(),
        names_video=True,
        may_mean_documents=False,
        unchecked_place="" if has_zones else place,
    )


def _zone(place: str, videos: Sequence[Video]) -> str | None:
    """Offered a list of zones, a small LLM takes the first. So it names the place freely."""
    said = set(terms(place.replace("_", " ")))
    zones = {name: set(terms(name.replace("_", " "))) for each in videos for name in each.zones}
    if named := [name for name, words in zones.items() if words <= said]:
        return max(named, key=len)
    if said - {_NONE} and not any(re.fullmatch(OF_A_VIDEO, word) for word in said):
        raise UnanswerableError(f'The videos have no zone called "{place}".')
    return None
