"""The time that a question asks about: by the clock, or from the start of a recording."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from holdgaze.core.words import player_time
from holdgaze.tools.tracks.cameras import UnanswerableError, Video

_HOUR, _DAY = 3600, 86_400
_UNIT = r"(?:seconds?|secs?|s|minutes?|mins?)\b"
_TIME = (
    r"(?:noon|midday|midnight|\d{1,4}(?:[:.]\d\d?){0,2}"
    rf"(?: ?(?:{_UNIT}|[ap]\.?m\b\.?|o['’ ]?clock|h\b))*)(?![\w:])"
)
_MINUTES_AND_SECONDS = re.compile(r"(\d+) ?min(?:ute)?s? (?:and )?(\d+) ?(?:seconds?|secs?|s)\b")
_RANGE = re.compile(
    rf"\b(?:(?:between|from) )?({_TIME})(?: (?:and|to|until|till) | ?[-–] ?)({_TIME})"
)
_BOUND = re.compile(rf"\b(after|since|from|before|until|till|by|at) ({_TIME})")
_OPENING = ("after", "since", "from")
_STRETCH = re.compile(rf"\b(first|last|final) (\d+(?:\.\d+)? ?)?({_UNIT}|hours?\b|frame\b)")
_EDGE = re.compile(r"\bat the (?:very )?(start|beginning|end)\b")
_SECONDS_IN = {"f": 0.5, "s": 1, "m": 60, "h": _HOUR}  # by a unit's first letter
_PART_OF_DAY = re.compile(r"\b(this )?(morning|afternoon|evening|night)\b")
_PARTS = {"morning": (0, 12), "afternoon": (12, 18), "evening": (18, 24), "night": (18, 30)}


@dataclass(frozen=True)
class Period:
    start: float = 0  # seconds: of the day or, if not `by_clock`, of the recording
    end: float = math.inf
    by_clock: bool = False
    day: date | None = None  # with none, a period by the clock holds on every day
    from_the_end: bool = False

    def windows(self, video: Video) -> list[tuple[float, float]]:
        """In the video's own seconds. They may reach past its ends."""
        length = video.recording.seconds
        if self.by_clock:
            spans = self._on_each_day(video)
        elif self.day and not Period(by_clock=True, day=self.day).windows(video):
            return []
        else:
            spans = iter(
                [(length - self.end, math.inf) if self.from_the_end else (self.start, self.end)]
            )
        return [(start, end) for start, end in spans if start < length and (end > 0 or start == 0)]

    def _on_each_day(self, video: Video) -> Iterator[tuple[float, float]]:
        if video.start is None:
            return
        days = range(-1, math.ceil(video.recording.seconds / _DAY) + 1)
        for day in [self.day] if self.day else (video.start.date() + timedelta(n) for n in days):
            midnight = (datetime.combine(day, time()) - video.start).total_seconds()
            yield midnight + self.start, midnight + (_DAY if self.end == math.inf else self.end)

    def __str__(self) -> str:
        write = _clock_time if self.by_clock else player_time
        if self.from_the_end:
            words = f"in the last {self.end:g} s of the recording"
        elif self.start == self.end:
            words = f"at {write(self.start)}"
        elif self.end == math.inf:
            words = f"after {write(self.start)}" if self.start else ""
        else:
            words = f"between {write(self.start)} and {write(self.end)}"
        return f"{words} on {self.day}".strip() if self.day else words


def take_period(text: str, day: date | None) -> tuple[list[Period], str]:
    """The ways to read the time in `text`, the likeliest first, and the rest of it."""
    text = _MINUTES_AND_SECONDS.sub(lambda each: f"{60 * int(each[1]) + int(each[2])} s", text)
    if found := _STRETCH.search(text):
        seconds = float(found[2] or 1) * _SECONDS_IN[found[3][0]]
        period = Period(0, seconds, day=day, from_the_end=found[1] != "first")
        return [period], text.replace(found[0], " ")
    if found := _EDGE.search(text):
        return [Period(0, 1, day=day, from_the_end=found[1] == "end")], text.replace(found[0], " ")
    hours = 0, 24
    if part := _PART_OF_DAY.search(text):
        text, hours = text.replace(part[0], " "), _PARTS[part[2]]
        day = day or (date.today() if part[1] else None)
    if (found := _RANGE.search(text)) and not text.endswith("at ", 0, found.start()):  # ten to nine
        start, end, text = found[1], found[2], text.replace(found[0], " ")
    elif (bounds := _BOUND.findall(text)) and not re.search(r"\bor\b", text):
        start = next((at for word, at in bounds if word in (*_OPENING, "at")), "")
        end = next((at for word, at in bounds if word not in _OPENING), "")
        text = _BOUND.sub(" ", text)
    elif part:
        return [Period(hours[0] * _HOUR, hours[1] * _HOUR, by_clock=True, day=day)], text
    else:
        return [Period(by_clock=day is not None, day=day)], text
    if readings := [*_by_the_clock(start, end, hours, day), *_in_the_player(start, end, day)]:
        return readings, text
    raise UnanswerableError(f"{end or start} is no time of day. For a place in a video, add `s`.")


def _by_the_clock(start: str, end: str, hours: tuple[int, int], day: date | None) -> list[Period]:
    """`9` is 09:00, or else 21:00. `hours` is the part of the day that was named."""
    if re.search(rf"\d ?{_UNIT}", f"{start} {end}"):
        return []
    openings, closings = _times_of_day(start, hours), _times_of_day(end, hours)
    if not end:
        return [
            Period(each, math.inf if each < _DAY else hours[1] * _HOUR, True, day)
            for each in openings
        ]
    if not start:
        return [Period(0, each or _DAY, True, day) for each in closings]
    if start == end:
        return [Period(each, each, True, day) for each in openings]
    # It ends at the first such time after it starts: 11 to 1 ends at 13:00.
    periods = [
        Period(each, each + min((last - each) % _DAY or _DAY for last in closings), True, day)
        for each in (openings if closings else ())
    ]
    if _half_of(end):  # 9 to 10 pm
        return sorted(periods, key=lambda each: each.end - each.start)[:1]
    return periods


def _in_the_player(start: str, end: str, day: date | None) -> list[Period]:
    """With a unit it can be nothing else. `1:30` may be that or a time of day."""
    units = re.findall(rf"\d ?({_UNIT})", f"{start} {end}")
    written = [each for each in (start, end) if each not in ("", "0")]
    if not (units or all(re.fullmatch(r"(?:\d|00|[1-9]\d)(?::\d\d)+", each) for each in written)):
        return []
    first, last = (units or ["s"])[0], (units or ["s"])[-1]
    return [Period(_position(start, first), _position(end, last) if end else math.inf, day=day)]


def _half_of(written: str) -> str:
    return marked[1] if (marked := re.search(r"([ap])\.?m", written)) else ""


def _times_of_day(written: str, hours: tuple[int, int]) -> list[int]:
    """In seconds. The small hours of a night count on from 24."""
    parts = [int(each) for each in re.findall(r"\d+", written)]
    if not parts:
        return [0 if written == "midnight" else 12 * _HOUR] if written else []
    if parts[0] > 99:  # 0930
        parts = list(divmod(parts[0], 100))
    hour, minute, second = [*parts, 0, 0][:3]
    if hour > 24 or minute > 59 or second > 59:
        return []
    if half := _half_of(written):
        options = [hour % 12 + 12 * (half == "p")]
    elif hour > 12 or written.startswith("0"):
        options = [hour % 24]
    else:
        usual = [hour, (hour + 12) % 24]
        options = [
            each for each in (*usual, hour % 12 + 24) if hours[0] <= each < hours[1]
        ] or usual
    return [each * _HOUR + minute * 60 + second for each in options]


def _position(written: str, unit: str) -> float:
    parts = [float(each) for each in re.findall(r"\d+(?:\.\d+)?", written)] or [0]
    scale = _SECONDS_IN[unit[0]] if len(parts) == 1 else 1
    return scale * sum(part * 60.0**power for power, part in enumerate(reversed(parts)))


def _clock_time(seconds: float) -> str:
    return f"{datetime.min + timedelta(seconds=seconds):%H:%M:%S}".removesuffix(":00")
