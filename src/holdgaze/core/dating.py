"""A document's own title and date, from its text and its name.

A date is in ISO 8601, and only as exact as it is known: `2024-03-05`, `2024-03` or `2024`.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import pairwise
from typing import NamedTuple

import regex
from babel.dates import format_date

from holdgaze.core.cells import as_date
from holdgaze.core.language import ENGLISH
from holdgaze.core.records import TITLE_SEPARATOR, Passage

_DATE = regex.compile(
    r"(?<![\p{Latin}\p{N}]|\d[-/.])(?:\d{4}[-/.年년] ?\d\d?[-/.月월] ?\d\d?[日일]?"
    r"|\d\d?[-/.] ?\d\d?[-/.] ?\d{4}"
    r"|\d\d?\p{L}{0,2}\.?[- ](?:de |of |day of )?\p{L}{3,}\.?,?[- ](?:de )?\d{4}"
    r"|\p{L}{3,}\.? \d\d?\p{L}{0,2},? \d{4}"
    r"|(?P<month>(?:\p{Lu}|\p{L}{2})\p{L}{2,}\.?,? (?:de )?\d{4}|\d{4}-\d\d(?!-\d)))(?!\d)"
)
_FIELD = (
    r"(?:(?:version|document|meeting|invoice|issue|publication|revision|report|effective)[ _])*"
    r"(?:dated?(?: of (?:issue|meeting))?|(?:rechnungs|ausstellungs)?datum|fecha|data|stand"
    r"|日期|日付|updated|revised|published|issued|effective|adopted|posted|lastmod)"
)
_BEFORE_THE_DATE = r"(?: (?:on|as of|from|am|le))?(?: the| this)?\W*(?:\p{L}+day\W+)?\Z"
# What stands before a document's own date, the surer first. Not "due date", or "ended effective".
_LABELS = [
    regex.compile(f"(?i)(?:{label}){_BEFORE_THE_DATE}")
    for label in (
        rf"(?:^|[|.;\d] +)\W*{_FIELD}|\blast[ _](?:updated?|modified|revised|reviewed)",
        r"\bthis (?:[\w-]+ ){1,4}(?:\(.*\),? )?(?:is|was) "
        r"(?:made|entered|dated|effective)(?: \w+){0,3}"
        r"|^\W*(?:this [\w-]+,? dated|minutes of .* held)",
    )
]
_PLACE = regex.compile(r"\W*(?:\p{Lu}[\p{L} -]{1,25}, (?:den |le |a )?)?")  # "Leeds, 3 May 2024"
_ANOTHER_DATE = regex.compile(
    r"(?i)\b(?:due|deadline|birth|expir\w+|until|by|to|before)\b.{0,8}\W*\Z"
)
# A row whose columns are headed by dates, or "… held on 5 March were approved".
_GOES_ON = regex.compile(r" \| \d+[-/.]| (?:was|were) ")
_DAY_IN_A_NAME = regex.compile(r"(?<!\d)((?:19|20)\d\d)([-_. ]?)(\d\d)\2(\d\d)(?!\d)")
_YEAR_IN_A_NAME = regex.compile(
    r"(?i)(?<!(?:invoice|order|\bno|\bnr|\bpo|room|#|img|dsc|scan|\d{4})\W*)\b(?:19[5-9]|20[0-3])\d\b(?![-.]\d)"
)
# Their first heading is a sheet's or a key's, and their dates are those of their records.
_DATA = ("delimited", "json_data", "xml_data", "code", "calendar", "recording")
OPENING_PASSAGES, CLOSING_PASSAGES = 4, 2
TITLE_CHARACTERS = _LABEL_CHARACTERS = 200


class WrittenDate(NamedTuple):
    iso: str
    start: int
    end: int


def written_dates(text: str) -> Iterator[WrittenDate]:
    """Find the days and months that have a year. Of `03/04/2025` only the year is known."""
    end = 0
    for found in _DATE.finditer(text, overlapped=True):
        if found.start() >= end and (iso := _as_iso(found[0], is_month=bool(found["month"]))):
            yield WrittenDate(iso, found.start(), end := found.end())


def title_and_date(passages: Sequence[Passage], reader: str | None) -> tuple[str, str | None]:
    """Find what a document's opening and closing say of itself."""
    texts = [each for each in passages if each.text]
    if not texts or reader in _DATA:
        return "", None
    title = "" if reader == "spreadsheet" else texts[0].title.partition(TITLE_SEPARATOR)[0]
    read = [*texts[:OPENING_PASSAGES], *texts[OPENING_PASSAGES:][-CLOSING_PASSAGES:]]
    lines = [line for passage in read for line in _dated_lines(passage.text)]
    labelled = (
        iso
        for label in _LABELS
        for before, iso, after in lines
        if label.search(before[-_LABEL_CHARACTERS:].rpartition("\n")[2])
        and not _GOES_ON.match(after)
    )
    alone = [
        iso
        for before, iso, after in _dated_lines(texts[0].text)
        if _PLACE.fullmatch(before.rpartition("\n")[2])
        and not (regex.search(r"\w", after) or _ANOTHER_DATE.search(before))
    ]
    in_title = (iso for before, iso, _ in _dated_lines(title) if not _ANOTHER_DATE.search(before))
    found = next(in_title, None), next(labelled, None), alone[0] if len(alone) == 1 else None
    return title[:TITLE_CHARACTERS], best_date(*found)


def date_in_name(stem: str) -> str | None:
    if not regex.search(r"\d{4}", stem):
        return None
    dashed = regex.sub(r"(?<=\d)_(?=\d)", "-", _DAY_IN_A_NAME.sub(r" \1-\3-\4 ", stem))
    spaced = regex.sub(r"_|(?<=\p{L})-|-(?=\p{L})", " ", dashed)
    if found := next(
        written_dates(regex.sub(r"(?<=\p{L}{3})(?=\d{4})", " ", spaced).title()), None
    ):
        return found.iso
    years = _YEAR_IN_A_NAME.findall(spaced)
    return years[0] if len(years) == 1 and int(years[0]) <= date.today().year else None


def best_date(*dates: str | None) -> str | None:
    """Take the first that is known, made more exact by any later one that lies within it."""
    best = ""
    for each in filter(None, dates):
        best = each if each.startswith(best) else best
    return best or None


def in_words(iso: str, language: str = ENGLISH) -> str:
    """Spell a date out, as in `5 March 2024` or `March 2024`."""
    pattern = ("y", "LLLL y", "d MMMM y")[iso.count("-")]
    day = date.fromisoformat(f"{iso}-01-01"[:10])
    return str(format_date(day, pattern, locale=language))


def _as_iso(written: str, *, is_month: bool) -> str | None:
    if is_month and written[0].isdigit():
        if int(written[5:]) == int(written[2:4]) + 1:  # a financial year, such as 2010-11
            return written[:4]
        written += "-01"
    readings = as_date(regex.sub(r"day (?=of)|,(?= \d{4})", "", written))
    days = {each.date().isoformat() for each in (readings or ())[:2] if each}
    return min(days)[: 4 if len(days) > 1 else 7 if is_month else 10] if days else None


def _dated_lines(text: str) -> Iterator[tuple[str, str, str]]:
    """Yield each date, between what stands before it since the last line, and after it."""
    for above, line in pairwise(["", *text.split("\n")]):
        for iso, start, end in written_dates(line):
            yield f"{above[-_LABEL_CHARACTERS:]}\n{line[:start]}", iso, line[end:]
