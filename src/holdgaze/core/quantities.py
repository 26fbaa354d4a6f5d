"""The numbers in a text with their units, in any language's spelling.

Decimal marks, units, currencies, scales and number words all come from Unicode's CLDR.
"""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import regex
from babel import Locale, UnknownLocaleError
from babel.numbers import get_currency_name, get_currency_symbol, get_decimal_symbol
from unicode_rbnf import FormatPurpose, RbnfEngine

from holdgaze.core.language import ENGLISH

_DIGITS = (
    r"(?P<minus>(?<![\w)%°\p{Sc}] ?)[-−]|(?<=\p{L}{2} )[-−])?(?P<currency>\p{Sc} ?)?"
    r"(?P<digits>\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?(?!\d)|\d+(?:[.,]\d+)*)(?::00\b)?"
)
_BARE_POINT = regex.compile(r"(?<![\w.)\]%”’])\.(?=\d)")  # as in ".5", but not a full stop
_GROUPED = regex.compile(r"[1-9]\d{0,2}([.,])(?:\d{2,3}\1)*\d{3}(?:(?!\1)[.,](\d+))?")
_NO_LETTER_BEFORE = r"(?<![\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}])"
_NO_LETTER_AFTER = r"(?:(?<=\p{Han})|(?![\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}]))"
_CURRENCIES = ("EUR", "USD", "GBP", "JPY", "CNY", "CHF", "INR", "RUB", "KRW", "SEK", "PLN")
_SCALE_HEADING = regex.compile(
    r"(?i)illions|thousands|in [mb]illion|['’]?000s?\b|\p{Sc} ?(?:m|bn|k)\b|\bmio\b|\btsd\b"
)
_SPELLED = (*range(101), *range(200, 1001, 100))


@dataclass(frozen=True)
class Quantity:
    value: float
    written: str  # the number alone
    units: frozenset[str] = frozenset()  # what its unit can mean: a pound is money or mass
    is_word: bool = False

    @property
    def scale(self) -> int:
        """Give 1,000,000 for "5 million"."""
        return abs(int(self.written.rpartition("×")[2]))

    @property
    def is_year(self) -> bool:
        return not self.units and bool(regex.fullmatch(r"(?:19|20)\d\d×1", self.written))

    def matches(self, other: "Quantity") -> bool:
        """A model may copy `1.200` into a language that would write `1,200`."""
        is_equal = math.isclose(self.value, other.value) or self.written == other.written
        return is_equal and self.is_like(other)

    def has_digits_of(self, other: "Quantity") -> bool:
        """Tell whether it may be the same figure: "$4.9 million" is 4,912 in thousands."""
        if math.isclose(abs(self.value), abs(other.value)) or self.written == other.written:
            return True
        scales = (1, 10**3, 10**6, 10**9) if self.scale > 1 else ()
        return any(self.is_rounded_from(math.copysign(other.value, self.value) * s) for s in scales)

    def is_given_by(self, other: "Quantity", text: str) -> bool:
        """Tell whether a text's figure is this one. The text may give the scale, or the sign."""
        if self.matches(other):
            return True
        is_scaled = not math.isclose(abs(self.value), abs(other.value)) and other.scale == 1
        is_negated = self.value < 0 <= other.value
        return (
            self.has_digits_of(other)
            and self.is_like(other)
            and not (is_scaled and not _SCALE_HEADING.search(text) and other.value < 1000)
            and not (is_negated and not regex.search(r"\(\W*\d", text))
        )

    def is_rounded_from(self, value: float) -> bool:
        shown = abs(self.value / self.scale)
        decimals = len(f"{shown:.10f}".rstrip("0").partition(".")[2])
        # With one digit, anything would round to it.
        tolerance = 0.50001 / 10**decimals * self.scale if decimals or shown >= 10 else 0
        return math.isclose(value, self.value, abs_tol=tolerance)

    def is_like(self, other: "Quantity") -> bool:
        return not (self.units and other.units and self.units.isdisjoint(other.units))


def quantities(text: str, language: str) -> list[Quantity]:
    text = _BARE_POINT.sub("0.", unicodedata.normalize("NFKC", text).lower())
    return list(_notation(language).read(text))


def with_digits(text: str, language: str = ENGLISH) -> str:
    """Lower-case text with `3` for `three`."""
    notation = _notation(language)
    return str(notation.pattern.sub(notation.as_digits, text))


class _Notation:
    """How one language writes quantities. English's units and scales are understood in all."""

    def __init__(self, language: str) -> None:
        locales = [Locale("en", "GB"), Locale(ENGLISH)]
        with suppress(UnknownLocaleError):
            locales.append(Locale(language))
        self._decimal_mark = get_decimal_symbol(locales[-1])
        self._cardinals = _number_words(language, FormatPurpose.CARDINAL)
        months = locales[-1].months["format"]["wide"]
        self._words = (
            {name.lower(): number for number, name in months.items() if name.isalpha()}
            | _number_words(language, FormatPurpose.ORDINAL)
            | self._cardinals
        )
        self._scales, self._short_scales = _scales(locales, "long"), _scales(locales, "short")
        self._units = _units(locales)
        self.pattern = regex.compile(
            rf"{_DIGITS}|{_NO_LETTER_BEFORE}(?P<word>\L<words>){_NO_LETTER_AFTER}",
            words=self._words,
        )
        self._scale = regex.compile(rf" ?(\L<all>){_NO_LETTER_AFTER}", all=self._scales)
        self._short_scale = regex.compile(r"(\L<all>)\b", all=self._short_scales)
        # One word may stand before a unit that is spelled out, as in "10 working days".
        # "900 a month" has no amperes, and "5 in March" no inches.
        self._unit = regex.compile(
            r"(?! (?:a|in) \w)"
            rf"[ -]?(?:(\L<all>)|\p{{L}}{{5,}} (?=\p{{L}}{{3}})(\L<all>)){_NO_LETTER_AFTER}",
            all=self._units,
        )

    def as_digits(self, found: regex.Match) -> str:
        return str(self._cardinals.get(found["word"], found[0]))

    def read(self, text: str) -> Iterator[Quantity]:
        for found in self.pattern.finditer(text):
            end, factor = found.end(), -1 if found["minus"] else 1
            if scale := self._scale.match(text, end):
                end, factor = scale.end(), factor * self._scales[scale[1]]
            elif found["currency"] and (scale := self._short_scale.match(text, end)):  # £2.4m
                end, factor = scale.end(), factor * self._short_scales[scale[1]]
            units: frozenset[str] = frozenset()
            if found["currency"]:
                units = frozenset(found["currency"].strip())
            elif unit := self._unit.match(text, end):
                units = frozenset(self._units[unit[1] or unit[2]])
            if word := found["word"]:
                yield Quantity(self._words[word] * factor, f"{word}×{factor}", units, is_word=True)
            else:
                for value in self._values(digits := found["digits"]):
                    yield Quantity(value * factor, f"{digits}×{factor}", units)

    def _values(self, digits: str) -> list[float]:
        """One, or for a date or version such as `14.02.2024`, each part."""
        digits = regex.sub(r"[ '’]", "", digits)
        parts = regex.split(r"[.,]", digits)
        grouped = _GROUPED.fullmatch(digits)
        if grouped and (len(parts) > 2 or grouped[1] != self._decimal_mark):
            return [float("".join(parts)) / 10 ** len((grouped[2] or "")[:30])]
        return [float(".".join(parts))] if len(parts) <= 2 else [*map(float, parts)]


_notation = cache(_Notation)


def _number_words(language: str, purpose: FormatPurpose) -> dict[str, int]:
    words: dict[str, int] = {}
    with suppress(ValueError):  # it has no rules for this language
        engine = RbnfEngine.for_language(language)
        for number in _SPELLED:
            spellings = engine.format_number(number, purpose).text_by_ruleset.values()
            words |= {word.lower().replace("\xad", ""): number for word in spellings}
    return words


def _scales(locales: list[Locale], length: str) -> dict[str, int]:
    """From patterns such as `00 million` for 10,000,000."""
    scales = {}
    for locale in locales:
        for patterns in locale.compact_decimal_formats.get(length, {}).values():
            for magnitude, pattern in patterns.items():
                zeros = pattern.pattern.count("0")
                if zeros and (word := regex.sub(r"[0\s'.]", "", pattern.pattern).lower()):
                    scales[word] = int(magnitude) // 10 ** (zeros - 1)
    return scales


def _units(locales: list[Locale]) -> dict[str, set[str]]:
    """What each spelling can mean. A currency goes by its symbol."""
    units: dict[str, set[str]] = defaultdict(set)
    for locale in locales:
        for unit, lengths in locale._data["unit_patterns"].items():
            forms = (each for size in ("long", "short") for each in lengths.get(size, {}).items())
            for plural, form in forms:  # under "per" stands the form of a rate: "{0} per year"
                if form.startswith("{0}") and "per" not in (plural, *unit.split("-")):
                    spelled = unicodedata.normalize("NFKC", form[3:]).strip().lower()
                    units[spelled].add(unit.removesuffix("-person"))
                    if unit.startswith("temperature"):  # "80 degrees" is on any scale
                        units[spelled.partition(" ")[0]].add(unit)
        for code in _CURRENCIES:
            symbol = get_currency_symbol(code, ENGLISH)
            symbol = symbol if symbol.isalpha() else symbol[-1]
            for count in (1, 2):
                name = get_currency_name(code, count, locale).lower()
                for spelled in (code.lower(), symbol.lower(), name, regex.split("[ -]", name)[-1]):
                    units[spelled].add(symbol)
    return {spelled: meanings for spelled, meanings in units.items() if spelled}
