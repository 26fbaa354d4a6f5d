"""The day that a question names."""

import calendar
import re
from datetime import date, timedelta

from holdgaze.tools.tracks.cameras import UnanswerableError

_MONTHS = [name.lower() for name in calendar.month_name]
_MONTH = (
    rf"(?P<month>{'|'.join(_MONTHS[1:])}|{'|'.join(each[:3] for each in _MONTHS[1:])}|sept)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?:,? (?P<year>\d{4})\b)?"
_DATES = [
    re.compile(pattern)
    for pattern in (
        r"\b(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)\b",
        r"\b(?P<day>\d\d?)(?P<separator>[-/.])(?P<month>\d\d?)[-/.](?P<year>\d{4})\b",
        rf"(?<![:\d]){_DAY} (?:of )?{_MONTH}{_YEAR}",
        rf"\b{_MONTH} {_DAY}{_YEAR}",
    )
]
_WEEKDAYS = [name.lower() for name in calendar.day_name]
_NAMED = re.compile(rf"\b(?:(?:last )?({'|'.join(_WEEKDAYS)})|today|yesterday|last(?= night))\b")


def take_day(text: str, latest: date) -> tuple[date | None, str]:
    """The day, and the rest of `text`. `Monday` and `2 March` are those nearest `latest`."""
    if found := next(filter(None, (each.search(text) for each in _DATES)), None):
        if re.search(
            r"\b(?:since|after|before|until|between|from) (?:the )?$", text[: found.start()]
        ):
            raise UnanswerableError("The tracks are counted for one day, or for all. Name one day.")
        return _date(found, latest), _NAMED.sub(" ", text.replace(found[0], " "))
    if not (found := _NAMED.search(text)):
        return None, text
    if found[1]:
        day = latest - timedelta((latest.weekday() - _WEEKDAYS.index(found[1])) % 7)
    else:
        day = date.today() - timedelta(found[0] != "today")
    return day, _NAMED.sub(" ", text, count=1)


def _date(found: re.Match[str], latest: date) -> date:
    parts = found.groupdict()
    day, written = int(parts["day"]), parts["month"]
    month = int(written) if written.isdigit() else [each[:3] for each in _MONTHS].index(written[:3])
    if parts.get("separator") in ("/", "-") and day != month and max(day, month) <= 12:
        raise UnanswerableError(f"{found[0]} could be two days. Write the month's name.")
    if month > 12 and parts.get("separator"):
        day, month = month, day
    year = int(parts["year"] or latest.year - (month > latest.month + 1))
    try:
        return date(year, month, day)
    except ValueError as error:
        raise UnanswerableError(f"{found[0].strip()} is no date.") from error
