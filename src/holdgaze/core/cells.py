"""Reading a cell as a number or a date, however it is spelled.

Some spellings have two readings, such as `1,234` and `03/04/2025`. Both are given, and the cell's
column decides. Currencies and the months' names come from Unicode's CLDR.
"""

import unicodedata
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import cache
from typing import Generic, NamedTuple, TypeVar

import regex
from babel import Locale

from holdgaze.core.language import ENGLISH, REFUSALS
from holdgaze.core.words import fold

Value = TypeVar("Value")

_CURRENCY = r"\p{Lu}{0,2}\p{Sc}|\p{Lu}{3}(?= ?[-\d])|[Kk]r\.?|Fr\."
_NUMBER = regex.compile(
    rf"(?P<open>\()?(?P<sign>[-+−–])? ?(?P<currency>{_CURRENCY})? ?(?P<open>\()?(?P<sign>[-+−–])?"
    r"(?P<digits>\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?|\d[\d.,]*(?<=\d)|[.,]\d+)"
    r"(?P<exponent>[eE][-+]?\d\d?)?(?:[.,]-+|\.$|(?P<sign>-))? ?(?P<close>\))?"
    r" ?(?P<unit>[\p{L}\p{Sc}%‰°][\p{L}\p{Sc}%°/.]{0,11}(?:(?<=m)[23])?)?(?P<close>\))?"
)
# By decimal mark. Indian numbers are grouped in twos.
_NOTATIONS = {
    mark: regex.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{other}]\d{{2,3}})*[{other}]\d{{3}})([{mark}]\d+)?"
    )
    for mark, other in (".,", ",.")
}
# A raised number after a figure is a footnote's mark, but 10³ and m² are not.
_FOOTNOTE = regex.compile(
    r"(?: ?(?:\[\w{1,3}\]|[*†‡])|(?<=[\d%)]) ?\([\da-z]\)"
    r"|(?<=[\d%)])(?<!(?<![\d.,])(?:10|2))(?:\^(?:\d\d?|[a-j])|[⁰¹²³⁴-⁹]{1,2}))+$"
)
# An apostrophe keeps a spreadsheet from taking a sign for a formula. A struck price is replaced.
_BEFORE = regex.compile(r"^(?:'(?=[-+])|~~[^~]+~~ (?=\S))")
_ACCOUNTING_ZERO = regex.compile(r"(?<=^\p{Sc} ?)[-–—]+$|^[-–—](?= ?\p{Sc}$)")
_MISSING = regex.compile(r"(?i)[-–—?.]*|n/?a|nil|nan|null|none|#[a-z/0!?]+")
_POWER = regex.compile(r"\d[⁰¹²³⁴-⁹]")
_LONGEST = 40  # characters
_MOST_DIGITS = 18
_CLOCK = (
    r"(?:(?:t|,? (?:at )?)(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?(am|pm)?"
    r" ?(?:z|utc|msk|[a-z]{1,4}t)? ?(?:[-+][\d:]{1,5})?)?"
)
# A weekday may come before, and a letter for "year" after.
_DATES = [
    regex.compile(rf"(?:\p{{L}}{{2,10}}\.?,? )??{pattern}(?: ?\p{{L}})?\.?{_CLOCK}")
    for pattern in (
        r"(?P<year>\d{4})[-/.年년] ?(?P<month>\d\d?)[-/.月월] ?(?P<day>\d\d?)[日일]?",
        r"(?P<day>\d\d?)(?P<mark>[-/.]) ?(?P<month>\d\d?)(?P=mark) ?(?P<year>\d{4}|\d\d)",
        r"(?P<day>\d\d?)\p{L}{0,2}\.?[- /](?:de |of )?(?P<name>\p{L}+)\.?,?[- /](?:de )?"
        r"(?P<year>\d{4}|\d\d)",
        r"(?P<name>\p{L}+)\.? (?P<day>\d\d?)\p{L}{0,2},? (?P<year>\d{4})",
        r"(?P<name>\p{L}+)\.?[- ](?:de )?(?P<year>\d{4})",
    )
]
_LAST_CENTURY_FROM = 50  # as on Windows 10 and later


class Readings(NamedTuple, Generic[Value]):
    """None where the cell can't be read that way."""

    usual: Value | None  # with a decimal point, or the day first
    other: Value | None  # with a decimal comma, or the month first
    unit: str = ""


def has_footnote(cell: str) -> bool:
    return bool(_FOOTNOTE.search(cell))


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def as_number(cell: str) -> Readings[Decimal] | None:
    """A code is no number: `007`, `INV-1` or one of over 18 digits."""
    if len(cell) > _LONGEST:
        return None
    bare = _ACCOUNTING_ZERO.sub("0", _BEFORE.sub("", _FOOTNOTE.sub("", cell)))
    if _POWER.search(bare) or not (found := _NUMBER.fullmatch(unicodedata.normalize("NFKC", bare))):
        return None
    digits, currency = regex.sub("[ '’]", "", found["digits"]), found["currency"] or ""
    is_code = regex.match(r"0\d", digits) or (digits.isdigit() and len(digits) > _MOST_DIGITS)
    if currency.isupper() and currency.isalpha() and currency not in Locale(ENGLISH).currencies:
        return None
    if is_code or bool(found["open"]) != bool(found["close"]):
        return None
    sign = "-" if found["open"] or found["sign"] not in (None, "+") else ""

    def read(mark: str, other: str) -> Decimal | None:
        plain = digits.replace(other, "").replace(mark, ".") + (found["exponent"] or "")
        return Decimal(sign + plain) if _NOTATIONS[mark].fullmatch(digits) else None

    readings = Readings(read(*".,"), read(*",."), f"{currency} {found['unit'] or ''}".strip())
    return None if readings[:2] == (None, None) else readings


def as_date(cell: str) -> Readings[datetime] | None:
    """A month with no day is its first. A time zone is dropped: the clock stays as written."""
    if len(cell) > _LONGEST:
        return None
    text = fold(_FOOTNOTE.sub("", cell))
    for found in filter(None, (pattern.fullmatch(text) for pattern in _DATES)):
        parts = found.groupdict()
        day, year = int(parts.get("day") or 1), int(parts["year"])
        month = int(parts.get("month") or _months().get(parts["name"], 0))
        if len(parts["year"]) == 2:
            if parts.get("mark") == "." and len(parts["day"] + parts["month"]) < 4:
                continue  # a version, such as 1.2.10
            year += 1900 if year >= _LAST_CENTURY_FROM else 2000
        usual = _moment(year, month, day, *found.groups()[-4:])
        can_swap = parts.get("mark") in ("/", "-")
        other = _moment(year, day, month, *found.groups()[-4:]) if can_swap else usual
        if usual or other:
            return Readings(usual, other)
    return None


def _moment(year: int, month: int, day: int, *clock: str | None) -> datetime | None:
    hour, minute, second = (int(each or 0) for each in clock[:3])
    if clock[3]:
        hour = hour % 12 + 12 * (clock[3] == "pm")
    with suppress(ValueError):
        return datetime(year, month, day, hour, minute, second)
    return None


@cache
def _months() -> dict[str, int]:
    return {"sept": 9} | {
        fold(name).rstrip("."): number
        for language in reversed(REFUSALS)
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
        for number, name in Locale(language).months[context][width].items()
    }
