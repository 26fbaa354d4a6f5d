"""Reading an English question as a query over tracks.

No model does this, so none can guess. Each part that is understood is taken out of the question,
and if any word is left over, the tracks are not what it asks about, or don't record that.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal, TypeAlias, TypeVar

from holdgaze.answer.counting.cameras import Video
from holdgaze.answer.counting.periods import Period, take_day, take_period
from holdgaze.answer.figures import FIGURE, value
from holdgaze.words import fold

Kind: TypeAlias = Literal["peak", "times", "count", "duration", "when", "any"]
Event: TypeAlias = Literal["enter", "leave", "be"]
_Name = TypeVar("_Name")

_PEOPLE = ("person", "pedestrian")
_VEHICLES = ("car", "truck", "bus", "motorcycle", "bicycle")
_ANIMALS = ("bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe")
_OTHER_NAMES = {
    **dict.fromkeys(("person", "pedestrian", "human", "individual", "visitor"), _PEOPLE),
    **dict.fromkeys(("anyone", "anybody", "someone", "somebody"), _PEOPLE),
    "vehicle": (*_VEHICLES, "van"), "animal": _ANIMALS, "lorry": ("truck",),
    "bike": ("bicycle", "motorcycle"), "motorbike": ("motorcycle",), "plane": ("airplane",),
    "phone": ("cell phone",), "object": (), "thing": (), "track": (),
}  # fmt: skip
_USUAL_CLASSES = (*_VEHICLES, *_ANIMALS)
_ASKS_OF_THINGS = re.compile(
    r"(?i)\b(?:how (?:many|often|long)|number of|count|when|what time|any\w*)\b"
    r"|^\W*(?:is|are|was|were|did|do|does|has|have)\b"
)
_KINDS: dict[Kind, str] = {
    "peak": r"at once|at (?:the same|any|a|a single) (?:time|moment)|simultaneous(?:ly)?"
    r"|concurrent(?:ly)?|together|(?:at )?(?:the )?most|peak|max(?:imum)?|largest|highest|greatest",
    "times": r"how many times|how often",
    "count": r"how many|number of|count",
    "duration": r"(?:for )?how long(?! is\b| are\b)|how much time",
    "when": r"when|(?:at )?(?:what|which) times?",
    "any": r"any|^(?:is|are|was|were|did|do|does|has|have)",
}
_GO = r"(?:c[oa]m|go|went|dr[io]v|walk|mov|pull|g[eo]t|step)\w*"
_EVENTS: dict[Event, str] = {
    "enter": rf"enter\w*|arriv\w*|appear\w*|into|{_GO} in|came|comes?|show(?:s|ed)? up",
    "leave": rf"leaves?|left|leaving|exit\w*|depart\w*|disappear\w*|{_GO} (?:out|away|off)",
}
# Each as a step across the frame.
DIRECTIONS = {"upwards": (0, -1), "downwards": (0, 1), "leftwards": (-1, 0), "rightwards": (1, 0)}
_DIRECTIONS = {
    "upwards": r"upwards?|(?:the )?bottom to (?:the )?top",
    "downwards": r"downwards?|(?:the )?top to (?:the )?bottom",
    "leftwards": r"leftwards?|(?:the )?right to (?:the )?left|to(?:wards?)? the left",
    "rightwards": r"rightwards?|(?:the )?left to (?:the )?right|to(?:wards?)? the right",
}
_MOTIONS = {
    False: r"parked|stationary|not moving",
    True: r"mov(?:e[sd]?|ing)|dr[io]v(?:e[sn]?|ing)|pass(?:e[sd]|ing)?|cross(?:e[sd]|ing)?"
    r"|travel\w*|go(?:es|ing)?|went",
}
_WHICH = {"first": r"first|earliest", "last": r"last|latest|final"}
_FILLER = re.compile(
    r"a|an|the|this|that|these|those|my|our|of|in|inside|within|on|at|to|from|by|past|through|across"
    r"|along|during|throughout|over|for|up|down|and|or|there|is|are|was|were|be|been|do|does|did|has"
    r"|have|had|can|could|you|we|i|me|tell|please|what|s|it|all|total|altogether|overall|each|ever"
    r"|different|distinct|unique|separate|whole|entire|see|saw|seen|visible|present|show[sn]?|showed"
    r"|detected|recorded|filmed|captured|caught|tracked|counted|spotted|visit(?:s|ed)?|stay(?:s|ed)?"
    r"|remain(?:s|ed)?|spen[dt]|stands?|standing|stood|walk(?:s|ed|ing)?|scene|frame|view|picture"
    r"|screen|shot|videos?|clips?|footage|recordings?|cameras?|zone|area|room|road|street|parking|lot"
)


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


def may_ask_of_tracks(question: str) -> bool:
    """A first look, which needs no index."""
    return bool(_ASKS_OF_THINGS.search(question))


def plural(name: str) -> str:
    if name in ("person", "sheep"):
        return {"person": "people"}.get(name, name)
    return re.sub(r"(?<![aeiou])y$", "ie", name) + (
        "es" if re.search(r"(s|sh|ch|x)$", name) else "s"
    )


def parse(question: str, videos: Sequence[Video]) -> Query | None:
    """None if it names no kind of thing, or asks nothing that tracks could tell."""
    text = _Text(question)
    classes = _OTHER_NAMES | {
        label: (label, *_OTHER_NAMES.get(label, ()))
        for label in {*_USUAL_CLASSES, *(label for video in videos for label in video.labels)}
        if re.search(r"[^\W\d]", label)
    }
    stems = {video.path: _words(PurePosixPath(video.path).stem) for video in videos}
    zones = {name: _words(name) for video in videos for name in video.zones}
    named = text.take({video.path: _words(video.name) for video in videos})
    zone = text.take(zones)
    # A video called `cars` or `9` doesn't take that word from the question.
    named += text.take(
        {
            path: stem
            for path, stem in stems.items()
            if _GAP in stem and re.search("[a-z]{2}", stem.replace(_GAP, " "))
        }
    )
    things = text.take({name: f"{_words(plural(name))}|{_words(name)}s?" for name in classes})
    if not things:
        return None

    day, text.rest = take_day(text.rest, videos)
    periods, text.rest = take_period(text.rest, day)
    kinds, directions = text.take(_KINDS, in_order=True), text.take(_DIRECTIONS)
    events, motions, which = (
        text.take(_EVENTS),
        text.take(_MOTIONS, in_order=True),
        text.take(_WHICH),
    )
    words = [word for word in re.findall(r"[^\W_]+", text.rest) if not _FILLER.fullmatch(word)]
    named += [path for path, stem in stems.items() if stem in words]
    if not kinds:
        return None
    # Two zones, or "entered and left", are more than one query.
    unknown = [word for word in words if word not in stems.values()] + zone[1:] + events[1:]
    return Query(
        kinds[0],
        tuple("person" if re.match("any|some", name) else name for name in things),
        frozenset(label for name in things for label in classes[name]),
        [video for video in videos if video.path in named or not named],
        zone[0] if zone else None,
        periods,
        events[0] if events else "be",
        motions[0] if motions else None,
        directions[0] if directions else None,
        which[0] if which else None,
        unknown + (which if kinds[0] not in ("when", "duration") else []),
    )


class _Text:
    """What is left of the question."""

    def __init__(self, question: str) -> None:
        self.rest = " ".join(_with_digits(fold(question)).split()).strip("¿ ")

    def take(self, patterns: dict[_Name, str], *, in_order: bool = False) -> list[_Name]:
        """The names whose patterns it holds. The longest go first: `dock 31` is not `dock 3`."""
        names: Iterable[_Name] = patterns
        if not in_order:
            names = sorted(patterns, key=lambda name: -len(patterns[name]))
        found = {
            name: pattern
            for name in names
            if patterns[name]
            and (pattern := re.compile(rf"(?<!\w)(?:{patterns[name]})(?!\w|[:.]\d)"))
        }
        taken: list[_Name] = []
        for name, pattern in found.items():
            self.rest, count = pattern.subn(" ", self.rest)
            # Two videos may have one name, in two folders.
            if count or patterns[name] in (patterns[each] for each in taken):
                taken.append(name)
        return taken


_GAP = r"[\W_]*"


def _words(name: str) -> str:
    """A pattern for `dock_3` that finds `Dock 3` and `dock three`."""
    return _GAP.join(re.findall(r"[^\W\d_]+|\d+", _with_digits(fold(name))))


def _with_digits(text: str) -> str:
    text = re.sub(r"\bat (any )?one (time|moment)", "at once", text)
    return FIGURE.sub(lambda figure: value(figure) if figure["words"] else figure[0], text)
