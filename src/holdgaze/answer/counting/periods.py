"""The time that a question asks about: by the clock, or from the start of a recording."""

import calendar
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from holdgaze.answer.counting.cameras import UnanswerableError, Video
from holdgaze.words import player_time

_HOUR, _DAY = 3600, 86_400
_UNIT = r"(?:seconds?|secs?|s|minutes?|mins?)\b"
_TIME = (
    r"(?:noon|midday|midnight|\d{1,4}(?:[:.]\d\d?){0,2}"
    rf"(?: ?(?:{_UNIT}|[ap]\.?m\b\.?|o['’ ]?clock|h\b))*)(?![\w:])"
)
_RANGE = re.compile(
    rf"\b(?:(?:between|from) )?({_TIME})(?: (?:and|to|until|till) | ?[-–] ?)({_TIME})"
)
_BOUND = re.compile(rf"\b(after|since|from|before|until|till|by|at) ({_TIME})")
_END = re.compile(
    r"\b(first|last|final) (\d+(?:\.\d+)? ?)?(seconds?|secs?|s|minutes?|mins?|hours?)\b"
)
_PART_OF_DAY = re.compile(r"\b(in the|this|at)? ?\b(morning|afternoon|evening|night)\b")
_PARTS = {"morning": (0, 12), "afternoon": (12, 18), "evening": (18, 24), "night": (18, 30)}
_MONTH = (
    "(?P<month>"
    + "|".join(f"{each[:3]}(?:{each[3:]})?".lower() for each in calendar.month_name[1:])
    + r")\b\.?"
)
_OF_MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?:,? (?P<year>\d{4})\b)?"
_DATES = [
    re.compile(pattern)
    for pattern in (
        r"\b(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)\b",
        r"\b(?P<day>\d\d?)(?P<unclear>[-/.])(?P<month>\d\d?)[-/.](?P<year>\d{4})\b",
        rf"(?<![:\d]){_OF_MONTH} (?:of )?{_MONTH}{_YEAR}",
        rf"\b{_MONTH} {_OF_MONTH}{_YEAR}",
    )
]
_WEEKDAYS = [name.lower() for name in calendar.day_name]
_NAMED_DAY = re.compile(rf"\b(?:today|yesterday|{'|'.join(_WEEKDAYS)})\b")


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
        if self.from_the_end:
            spans = [(length - self.end, math.inf)]
        elif self.by_clock:
            spans = list(self._on_each_day(video))
        else:
            spans = [(self.start, self.end)]
        return [
            (start, end)
            for start, end in spans
            if start < length and (end > 0 or start == end == 0)
        ]

    def _on_each_day(self, video: Video) -> Iterator[tuple[float, float]]:
        if video.start is None:
            return
        days = range(-1, math.ceil(video.recording.seconds / _DAY) + 1)
        for day in [self.day] if self.day else (video.start.date() + timedelta(n) for n in days):
            midnight = (datetime.combine(day, time()) - video.start).total_seconds()
            yield (
                midnight + self.start,
                midnight + min(self.end, self.start + _DAY if self.end < math.inf else _DAY),
            )

    def __str__(self) -> str:
        write = _clock_time if self.by_clock else player_time
        if self.from_the_end:
            return f"in the last {write(self.end)}"
        if self.start == self.end:
            words = f"at {write(self.start)}"
        elif self.end == math.inf:
            words = f"after {write(self.start)}" if self.start else ""
        else:
            words = f"between {write(self.start)} and {write(self.end)}"
        return f"{words} on {self.day}".strip() if self.day else words


def take_day(text: str, videos: Sequence[Video]) -> tuple[date | None, str]:
    """The day that `text` names, and the rest of it. `Monday` is the last that was filmed."""
    today = date.today()
    ends = (each.start + timedelta(seconds=each.recording.seconds) for each in videos if each.start)
    latest = max((each.date() for each in ends), default=today)
    if found := next(filter(None, (each.search(text) for each in _DATES)), None):
        return _date(found, latest), _NAMED_DAY.sub(" ", text.replace(found[0], " "))
    if not (found := _NAMED_DAY.search(text)):
        return None, text
    if found[0] in _WEEKDAYS:
        day = latest - timedelta((latest.weekday() - _WEEKDAYS.index(found[0])) % 7)
    else:
        day = today - timedelta(found[0] == "yesterday")
    return day, text.replace(found[0], " ")


def take_period(text: str, day: date | None) -> tuple[list[Period], str]:
    """The ways to read the time in `text`, the likeliest first, and the rest of it."""
    if found := _END.search(text):
        seconds = float(found[2] or 1) * {"s": 1, "m": 60, "h": _HOUR}[found[3][0]]
        return [Period(0, seconds, from_the_end=found[1] != "first")], text.replace(found[0], " ")
    half = ""
    if part := _PART_OF_DAY.search(text):
        text, half = text.replace(part[0], " "), "am" if part[2] == "morning" else "pm"
        day = day or (date.today() if part[1] == "this" else None)
    if found := _RANGE.search(text):
        return _readings(found[1], found[2], half, day), text.replace(found[0], " ")
    if bounds := _BOUND.findall(text):
        start = next((at for word, at in bounds if word in ("after", "since", "from", "at")), None)
        end = next((at for word, at in bounds if word not in ("after", "since", "from")), None)
        return _readings(start, end, half, day), _BOUND.sub(" ", text)
    if part:
        first, last = _PARTS[part[2]]
        return [Period(first * _HOUR, last * _HOUR, by_clock=True, day=day)], text
    return [Period(by_clock=day is not None, day=day)], text


def _readings(start: str | None, end: str | None, half: str, day: date | None) -> list[Period]:
    """`9` is 09:00, or else 21:00. `0:20` may also be a place in the recording."""

    def period(first: float, last: float, *, by_clock: bool) -> Period:
        return Period(
            first if start else 0, last if end else math.inf, by_clock, day if by_clock else None
        )

    first, last = start or end or "", end or start or ""
    if units := re.findall(_UNIT, f"{first} {last}"):
        return [period(_position(first, units[0]), _position(last, units[-1]), by_clock=False)]
    readings = []
    for opening in _times_of_day(first, half):
        closings = _times_of_day(last, half)
        # The end is the first such time after the start: 11 to 1 ends at 13:00.
        length = min(((closing - opening) % _DAY for closing in closings), default=None)
        if length is not None:
            readings.append(period(opening, opening + length, by_clock=True))
    if _half_of(last) and not _half_of(first):  # 9 to 10 pm
        readings = sorted(readings, key=lambda each: each.end - each.start)[:1]
    if not start and end and readings and not readings[0].end:  # before midnight
        readings = [period(0, _DAY, by_clock=True)]
    if (
        all(re.fullmatch(r"0|0?\d:\d\d(:\d\d)?", each) for each in (first, last))
        and first[0] == "0"
        and ":" in last
        and not _is_hour(first)
    ):
        readings.append(period(_position(first, "s"), _position(last, "s"), by_clock=False))
    if not readings:
        raise UnanswerableError(
            f"{last} is no time of day. For a place in a video, write {last} s."
        )
    return readings


def _is_hour(written: str) -> bool:
    """As `09:30` is, and `0:30` need not be."""
    return int(written.split(":")[0]) > 0


def _half_of(written: str) -> str:
    return marked[1] + "m" if (marked := re.search(r"([ap])\.?m", written)) else ""


def _times_of_day(written: str, half: str) -> list[int]:
    if not (parts := [int(each) for each in re.findall(r"\d+", written)]):
        return [0 if written == "midnight" else 12 * _HOUR]
    if parts[0] > 99:  # 0930
        parts = list(divmod(parts[0], 100))
    hour, minute, second = [*parts, 0, 0][:3]
    if hour > 24 or minute > 59 or second > 59:
        return []
    hours = [hour % 24]
    if 1 <= hour <= 12 and (half := _half_of(written) or half):
        hours = [hour % 12 + 12 * (half == "pm")]
    elif 1 <= hour <= 12 and not written.startswith("0"):
        hours.append((hour + 12) % 24)
    return [each * _HOUR + minute * 60 + second for each in hours]


def _position(written: str, unit: str) -> float:
    parts = [float(each) for each in re.findall(r"\d+(?:\.\d+)?", written)] or [0]
    scale = 60 if len(parts) == 1 and unit.startswith("m") else 1
    return scale * sum(part * 60.0**power for power, part in enumerate(reversed(parts)))


def _date(found: re.Match[str], latest: date) -> date:
    parts = found.groupdict()
    months = [each[:3].lower() for each in calendar.month_name]
    day = int(parts["day"])
    month = int(parts["month"]) if parts["month"].isdigit() else months.index(parts["month"][:3])
    if parts.get("unclear") in ("/", "-") and day != month and max(day, month) <= 12:
        raise UnanswerableError(f"{found[0]} could be two days. Write the month's name.")
    if month > 12 and parts.get("unclear"):
        day, month = month, day
    year = int(parts["year"] or latest.year - ((month, day) > (latest.month, latest.day)))
    try:
        return date(year, month, day)
    except ValueError as error:
        raise UnanswerableError(f"{found[0].strip()} is no date.") from error


def _clock_time(seconds: float) -> str:
    written = f"{datetime.min + timedelta(seconds=seconds):%H:%M:%S}"
    return written.removesuffix(":00")
