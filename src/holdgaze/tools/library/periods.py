"""The dates in an English question, as a filter on the documents' own, and a search within it."""

import calendar
import re
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import PurePosixPath
from typing import NamedTuple

from holdgaze.core.dating import written_dates
from holdgaze.core.filters import Condition
from holdgaze.core.records import Hit
from holdgaze.tools.evidence import Evidence, Scope
from holdgaze.tools.search import Search

_MONTH = "|".join(calendar.month_name[1:])
# In "March and May 2024", the first has the second's year.
_BARE_MONTH = re.compile(rf"\b({_MONTH})(?=(?:,| and| or| to| until) (?:{_MONTH}) (\d{{4}}))")
_QUARTER = re.compile(r"(?i)\bq([1-4]) (\d{4})\b")
_YEARS = re.compile(r"\b((?:19|20)\d\d) ?[-–] ?((?:19|20)\d\d)\b")
_RECENT = re.compile(r"(?i)\b(this|last) (year|month)\b")
_YEAR = re.compile(
    r"(?<![\w$€£/.,:-])(?<!over )(?<!under )(?:19|20)\d\d\b"
    r"(?![-/.,]\d| ?(?:euros?|dollars?|pounds?|[€$£%]))"
)
_BEFORE = {
    ">=": r"since(?: the start of)?|between",
    ">": r"after|newer than|later than",
    "<": r"before|prior to|older than|earlier than",
    "<=": r"until|up to|through",
}
_AFTER = {">=": r"onwards?|or later", "<=": r"or earlier"}
_LOOKS_BEYOND = re.compile(
    r"(?i)\b(?:later|earlier|next|previous|following|then|since|after\w*|before|still|ever|now)\b"
)


class Period(NamedTuple):
    conditions: tuple[Condition, ...]
    rest: str  # the text without its dates, and without the words that make them bounds


@dataclass(frozen=True)
class SearchPeriod:
    query: str
    conditions: tuple[Condition, ...]

    def run(self, scope: Scope) -> Evidence:
        evidence = Search(self.query, where=self.conditions, shows_dates=True).run(scope)
        named = [iso for each in self.conditions if each.operator == "=" for iso in each.values]
        # Not a year: the report on 2023 is dated 2024.
        months = tuple(str(iso)[:7] for iso in named if "-" in str(iso))
        if not months or len(months) < len(named) or _LOOKS_BEYOND.search(self.query):
            return evidence
        series = {_series(hit) for hit in evidence.hits[:1]}

        def is_of_another_month(hit: Hit) -> bool:
            """Tell October's minutes from November's, unless they speak of November."""
            dates = [hit.date or "", *(each.iso for each in written_dates(hit.text))]
            is_sibling = bool(hit.date) and _series(hit) in series
            return is_sibling and not any(each.startswith(months) for each in dates)

        return replace(evidence, misleads=is_of_another_month)


def _series(hit: Hit) -> tuple[PurePosixPath, str]:
    """Give what a document shares with its other issues: its folder and its undated title."""
    path = PurePosixPath(hit.path)
    return path.parent, re.sub(rf"(?i){_MONTH}|[\W\d_]", "", hit.origin.title or path.stem)


def read_period(text: str) -> Period:
    text = _spelled_out(text)
    dates = [*written_dates(text)]
    spans = {(start, end): iso for iso, start, end in dates} | {
        year.span(): year[0]
        for year in _YEAR.finditer(text)
        if not any(start <= year.start() < end for _, start, end in dates)
    }
    bounds: list[tuple[str, str]] = []
    rest, at, is_range = "", 0, False
    for (start, end), iso in sorted(spans.items()):
        between, operator = text[at:start], "="
        if bounds and re.fullmatch(" and " if is_range else " to ", between):
            bounds[-1], between, operator = (">=", bounds[-1][1]), "", "<="
        for sign, words in _BEFORE.items():
            if cue := re.search(rf"(?i)\b(?:{words}) $", between):
                between, operator, is_range = between[: cue.start()], sign, "between" in cue[0]
        for sign, words in _AFTER.items():
            if cue := re.match(rf"(?i) (?:{words})\b", text[end:]):
                operator, end = sign, end + cue.end()
        bounds.append((operator, iso))
        rest, at = rest + between, end
    exact = tuple(iso for operator, iso in bounds if operator == "=")
    conditions = [
        Condition("date", operator, (iso,)) for operator, iso in bounds if operator != "="
    ]
    conditions += [Condition("date", "=", exact)] if exact else []
    return Period(tuple(conditions), " ".join(f"{rest}{text[at:]}".split()))


def _spelled_out(text: str) -> str:
    """Write quarters, ranges of years and "last month" as dates."""

    def quarter(found: re.Match[str]) -> str:
        first, last = (calendar.month_name[3 * int(found[1]) - back] for back in (2, 0))
        return f"{first} {found[2]} to {last} {found[2]}"

    def recent(found: re.Match[str]) -> str:
        today, is_last = date.today(), found[1].lower() == "last"
        if found[2].lower() == "year":
            return str(today.year - 1 if is_last else today.year)
        return f"{today - timedelta(today.day) if is_last else today:%B %Y}"

    text = _YEARS.sub(r"\1 to \2", _BARE_MONTH.sub(r"\1 \2", text))
    return _RECENT.sub(recent, _QUARTER.sub(quarter, text))
