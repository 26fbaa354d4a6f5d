"""Reading an English question as a query over tracks.

No model does this, so none can guess. Each part that is understood is taken out of the question,
and if any word is left over, the tracks are not what it asks about, or don't record that.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import PurePosixPath
from typing import Literal, TypeAlias, TypeVar

from holdgaze.core.quantities import with_digits
from holdgaze.core.words import fold
from holdgaze.tools.tracks.cameras import Video
from holdgaze.tools.tracks.classes import SOMEONE, classes_by_name, plural
from holdgaze.tools.tracks.days import take_day
from holdgaze.tools.tracks.periods import Period, take_period

Kind: TypeAlias = Literal["peak", "times", "count", "duration", "when", "classes", "any"]
Event: TypeAlias = Literal["enter", "leave", "be"]
_Name = TypeVar("_Name")

_KINDS: dict[Kind, str] = {
    "peak": r"at once|at (?:the same|any|a|a single) (?:time|moment|point)|simultaneous(?:ly)?"
    r"|concurrent(?:ly)?|together|(?:at )?(?:the )?most|peak|max(?:imum)?|largest|highest|greatest",
    "times": r"how many times|how often",
    "count": r"how many|number of|count",
    "duration": r"(?:for )?how long|how much time",
    "when": r"when|(?:at )?(?:what|which) times?",
    "classes": r"^(?:what|which)(?: (?:kinds?|types?|sorts?) of)?(?=  )|list",
    "any": r"any|^(?:is|are|was|were|did|do|does|has|have)",
}
_GO = r"(?:c[oa]m|go|went|dr[io]v|walk|mov|pull|g[eo]t|step)\w*"
_EVENTS: dict[Event, str] = {
    "leave": rf"leaves?|(?<!are )(?<!is )(?<!the )(?<!were )left|leaving|exit\w*|depart\w*"
    rf"|disappear\w*|{_GO} (?:out|away|off|from)",
    "enter": rf"enter\w*|arriv\w*|appear\w*|(?:{_GO} )?into|{_GO} in|came|comes?|show(?:s|ed)? up",
}
# Each as a step across the frame.
DIRECTIONS = {"upwards": (0, -1), "downwards": (0, 1), "leftwards": (-1, 0), "rightwards": (1, 0)}
_ACROSS = r"(?! (?:to|the (?:road|street)))"  # "down the road" is no direction
_TOWARDS = rf"(?:towards? the|{_GO}(?: to the)?)"
_DIRECTIONS = {
    "upwards": rf"upwards?|(?:the )?bottom to (?:the )?top|{_GO} up{_ACROSS}",
    "downwards": rf"downwards?|(?:the )?top to (?:the )?bottom|{_GO} down{_ACROSS}",
    "leftwards": rf"leftwards?|(?:the )?right to (?:the )?left|{_TOWARDS} left",
    "rightwards": rf"rightwards?|(?:the )?left to (?:the )?right|{_TOWARDS} right",
}
_MOTIONS = {
    False: r"parked|stationary|not moving",
    True: r"mov(?:e[sd]?|ing)|dr[io]v(?:e[sn]?|ing)|pass(?:e[sd]|ing)?|cross(?:e[sd]|ing)?"
    r"|travel\w*|go(?:es|ing)?|went",
}
_WHICH = {"first": r"first|earliest", "last": r"last|latest|final"}
OF_A_VIDEO = (
    r"see|saw|seen|visible|present|show[sn]?|showed|detected|recorded|filmed|captured|caught|tracked"
    r"|spotted|scene|frame|view|screen|shot|videos?|clips?|footage|recordings?|cameras?"
)
_FILLER = (
    r"a|an|the|this|that|these|those|my|our|of|in|inside|within|on|at|to|from|by|past|through|across"
    r"|along|during|throughout|over|for|up|down|and|or|there|is|are|was|were|be|been|do|does|did|has"
    r"|have|had|can|could|you|we|i|me|tell|please|what|s|it|all|total|altogether|overall|each|ever"
    r"|different|distinct|unique|separate|whole|entire|counted|visit(?:s|ed)?|stay(?:s|ed)?|picture"
    r"|remain(?:s|ed)?|spen[dt]|stands?|standing|stood|walk(?:s|ed|ing)?|zone|area"
)
_ANYWHERE = r"room|road|street|parking(?: lot)?|car park"  # the whole frame, if there's one place
# "How many trucks do we have?" and "When does the bus leave?" are likelier to be for the documents.
_OF_DOCUMENTS = re.compile(r"\b(?:we|i|my|our|picture)\b|^(?!how many).*\b(?:is|does|do)\b")
_GAP = r"[\W_]*"


@dataclass(frozen=True)
class Query:
    kind: Kind
    things: tuple[str, ...]  # as the question calls them, in the singular
    labels: frozenset[str]  # their classes. With none, any
    videos: Sequence[Video]
    zone: str | None
    periods: Sequence[Period]  # the ways to read its time
    event: Event
    moving: bool | None
    direction: str | None
    which: str | None
    unknown: Sequence[str]
    names_video: bool  # by a zone, a time, a file or a word such as `camera`
    may_mean_documents: bool
    unchecked_place: str = ""  # that it names, where no video has zones


def parse(question: str, videos: Sequence[Video]) -> Query | None:
    """None if it names no kind of thing, or asks nothing that tracks could tell."""
    text = _Text(question)
    asked = text.rest
    classes = classes_by_name(label for video in videos for label in video.labels)
    named = text.take({video.path: _words(video.name) for video in videos})
    zones = text.take({name: _zone(name) for video in videos for name in video.zones})
    stems = {video.path: _words(PurePosixPath(video.path).stem) for video in videos}
    # `cars.mp4` and `dock3.mp4` take a word from the question only if it is called a video.
    called = r"(?:video|clip|recording|footage|camera)"
    named += text.take(
        {path: rf"{stem} {called}|{called} {stem}" for path, stem in stems.items() if stem}
    )
    named += text.take({path: rf"(?<=in ){stem}" for path, stem in stems.items() if _GAP in stem})
    places = text.take({"anywhere": _ANYWHERE}) if len(videos) == 1 or named or zones else []
    before = text.rest
    things = text.take({name: f"{_words(plural(name))}|{_words(name)}s?" for name in classes})
    if not things:
        return None

    ends = [video.end.date() for video in videos if video.end]
    day, text.rest = take_day(text.rest, max(ends, default=date.today()))
    periods, text.rest = take_period(text.rest, day)
    if not (kinds := text.take(_KINDS, in_order=True)):
        return None
    directions, events = text.take(_DIRECTIONS), text.take(_EVENTS, in_order=True)
    motions, which = text.take(_MOTIONS, in_order=True), text.take(_WHICH)
    filmed = text.take({"filmed": OF_A_VIDEO})
    words = [each for each in re.findall(r"[^\W_]+", text.rest) if not re.fullmatch(_FILLER, each)]
    named += [path for path, stem in stems.items() if stem in words and not stem.isdigit()]

    unknown = [word for word in words if word not in (stems[path] for path in named)]
    # With no zones, "the gate" at the end of the question can only be somewhere in the view.
    place = re.search(r"\bthe (\w+(?: \w+)?)\W*$", asked) if motions or events else None
    has_zones = any(video.zones for video in videos)
    unchecked = place[1] if place and not has_zones and place[1].split() == unknown else ""
    unknown = [] if unchecked else unknown
    unknown += [
        f"two {name} at once"
        for name, own in (("zones", zones), ("events", events), ("directions", directions))
        if own[1:]
    ]
    unknown += which if kinds[0] not in ("when", "duration") else []
    unknown += re.findall(r"\b(?:all|each)\b", text.rest) if kinds[0] == "any" else []
    # "Cars and trucks" can be added up. "People in cars", or "a car and a bus?", can't.
    joiners = r"\bor\b|," if kinds[0] == "any" else r"\b(?:and|or)\b|,"
    if len(things) > 1 and not re.search(joiners, before):
        unknown.append(" with ".join(map(plural, things)))
    if kinds[0] == "duration" and not (
        zones or filmed or places or "stay" in asked or "spen" in asked
    ):
        return None  # "How long is the truck?"
    return Query(
        kinds[0],
        tuple("person" if name in SOMEONE else name for name in things),
        frozenset(label for name in things for label in classes[name]),
        [video for video in videos if video.path in named or not named],
        zones[0] if zones else None,
        periods,
        events[0] if events and kinds[0] != "peak" else "be",
        motions[0] if motions else None,
        directions[0] if directions else None,
        which[0] if which else None,
        unknown,
        names_video=bool(named or zones or filmed or directions or periods != [Period()]),
        may_mean_documents=bool(_OF_DOCUMENTS.search(asked)),
        unchecked_place=unchecked,
    )


class _Text:
    """What is left of the question."""

    def __init__(self, question: str) -> None:
        self.rest = " ".join(_with_digits(fold(question)).split())

    def take(self, patterns: Mapping[_Name, str], *, in_order: bool = False) -> list[_Name]:
        """The names whose patterns it holds. The longest go first: `cell phone` before `phone`."""
        names = (
            list(patterns)
            if in_order
            else sorted(patterns, key=lambda each: (-len(patterns[each]), str(each)))
        )
        taken: dict[_Name, str] = {}
        for name in filter(patterns.get, names):
            self.rest, count = re.subn(rf"(?<!\w)(?:{patterns[name]})(?!\w|[:.]\d)", " ", self.rest)
            if count or patterns[name] in taken.values():  # videos in two folders may share a name
                taken[name] = patterns[name]
        return list(taken)


def _zone(name: str) -> str:
    """A zone called `exit` or `left` needs its article, or it would take the question's verb."""
    words = _words(name)
    is_a_verb = any(re.fullmatch(each, fold(name)) for each in _EVENTS.values())
    return f"(?:the|in|at|to|zone) {words}" if is_a_verb else words


def _words(name: str) -> str:
    """A pattern for `dock_3` that finds `Dock 3` and `dock three`."""
    return _GAP.join(re.findall(r"[^\W\d_]+|\d+", _with_digits(fold(name))))


def _with_digits(text: str) -> str:
    text = re.sub(r"\bat (any )?one (time|moment)", "at once", text)
    return with_digits(text)
