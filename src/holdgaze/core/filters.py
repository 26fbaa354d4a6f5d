"""Filters on documents: their type, date, path and metadata.

A filter is evaluated here, on the documents' records. None of its values reaches any SQL.
"""

import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from numbers import Integral, Real
from pathlib import PurePath
from typing import Any, TypeAlias
from uuid import UUID

from pathspec import GitIgnoreSpec

from holdgaze.core.dating import written_dates
from holdgaze.core.errors import InputError
from holdgaze.core.words import fold, valid_unicode

Where: TypeAlias = Mapping[str, Any] | str | Iterable[str]
Metadata: TypeAlias = Mapping[str, Any]

BUILT_IN = ("type", "date", "modified", "path")
METADATA_CHARACTERS = 16_000
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "!=": operator.eq,  # and then negated
    "<=": operator.le,
    ">=": operator.ge,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_WRITTEN = re.compile(
    rf"\s*([^=!<>]+?)\s*(==|{'|'.join(_OPERATORS)})\s*([^\s<>=].*?)\s*", re.DOTALL
)
_ISO_DATE = re.compile(r"\d{4}(-\d\d(-\d\d([Tt ]\d\d:\d\d.*)?)?)?")
_SAME_TYPE = {"jpeg": "jpg", "htm": "html", "markdown": "md", "tiff": "tif"}


@dataclass(frozen=True)
class Condition:
    key: str
    operator: str
    values: tuple[str, ...]  # any one of them will do

    def holds(self, fields: Metadata) -> bool:
        """A document that lacks the key passes only `!=`. Of a list, any item may match."""
        own = fields.get(self.key)
        items = own if isinstance(own, list) else [] if own is None else [own]
        matches = any(self._matches(item, value) for item in items for value in self.values)
        return matches != (self.operator == "!=")

    def _matches(self, item: Any, value: str) -> bool:
        compare, own = _OPERATORS[self.operator], str(item)
        if self.key == "path":
            return matches_path(own, value)
        if self.key == "type":
            return _type(own) in map(_type, value.split(","))
        if _ISO_DATE.fullmatch(own) and _ISO_DATE.fullmatch(value):  # 2025-03 is all of March
            return compare(own.replace("T", " ")[: len(value)], value.replace("T", " "))
        # As a text, 1.10 is a version and 007 a code.
        if not (isinstance(item, str) and compare is operator.eq):
            with suppress(InvalidOperation):
                return compare(Decimal(own), Decimal(value))
        # "unknown" is neither before nor after 2024.
        is_comparable = compare is operator.eq or not (own[:1].isdigit() or value[:1].isdigit())
        return is_comparable and compare(fold(own), fold(value))


def is_iso_date(value: Any) -> bool:
    return bool(_ISO_DATE.fullmatch(str(value)))


def _type(suffix: str) -> str:
    return _SAME_TYPE.get(bare := suffix.lower().strip(". "), bare)


def conditions(where: Where | None) -> tuple[Condition, ...]:
    """From `{"year": {">=": 2024}}` or `["year>=2024"]`. All of them must hold."""
    if not isinstance(where, Mapping):
        if not isinstance(where, Iterable | None):
            raise InputError(f"`where` is {where!r:.60}. Give a dict, or texts such as year>=2024.")
        return tuple(map(_parse, [where] if isinstance(where, str) else where or ()))
    return tuple(
        _condition(str(key), sign, value)
        for key, test in where.items()
        for sign, value in (test.items() if isinstance(test, Mapping) and test else [("=", test)])
    )


def _parse(text: str) -> Condition:
    if not (isinstance(text, str) and (found := _WRITTEN.fullmatch(text))):
        raise InputError(f"{text!r:.60} is no filter. Write it as in type=pdf or year>=2024.")
    key, sign, value = found.groups()
    is_quoted = len(value) > 1 and value[0] == value[-1] in "'\""
    return _condition(key, sign, value[1:-1] if is_quoted else value)


def _condition(key: str, sign: str, value: Any) -> Condition:
    key, sign = key.strip().lower(), "=" if sign == "==" else sign
    allowed = ("=", "!=") if key in ("type", "path") else _OPERATORS
    if sign not in allowed:
        raise InputError(f"{key} can't be compared by {sign}. Use one of {' '.join(allowed)}.")
    given = list(value) if isinstance(value, list | tuple | set | frozenset) else [value]
    if any(each is None or isinstance(each, Mapping) for each in given):
        raise InputError(f"The filter on {key} has no value. Give a text, a number or a date.")
    values = tuple(str(_scalar(key, each)) for each in given)
    for each in values:
        if key == "modified":
            _require_date(each)
        elif key == "path":
            matches_path("", each)
    if key == "date":  # "March 2025" too. Any other text may be a user's own value
        values = tuple(map(_as_iso, values))
    return Condition(key, sign, values)


def _as_iso(text: str) -> str:
    found = next(written_dates(text), None)
    if is_iso_date(text) or not found or found.end - found.start < len(text):
        return text
    if "-" not in found.iso:
        raise InputError(f"{text} could be either of two days. Write it as in 2025-03-31.")
    return found.iso


def _require_date(text: str) -> None:
    with suppress(ValueError):
        if _ISO_DATE.fullmatch(text):
            datetime.fromisoformat(text + "-01-01"[len(text) - 4 :])
            return
    raise InputError(f"{text:.60} is no date. Write modified as in 2025, 2025-03 or 2025-03-31.")


def matches_path(path: str, pattern: str) -> bool:
    """As in .gitignore, but from any folder down, and in any letter case."""
    path, (name, spec) = fold(path), _pattern(pattern)
    return f"/{path}".endswith(f"/{name}") or spec.match_file(path)


@lru_cache(64)
def _pattern(written: str) -> tuple[str, GitIgnoreSpec]:
    name = fold(written).replace("\\", "/").removeprefix("./").lstrip("/")
    try:
        return name, GitIgnoreSpec.from_lines([f"**/{name}"])
    except ValueError as error:
        raise InputError(f"Bad path pattern {name:.60}. Write it as in minutes/*.pdf.") from error


def checked_metadata(given: Any) -> dict[str, Any]:
    """As it is stored: texts, numbers, booleans and lists of them. A date becomes ISO 8601."""
    if not isinstance(given, Mapping):
        raise InputError(f"The metadata is {given!r:.60}. Give a dict.")
    metadata = {
        valid_unicode(str(key)): [_scalar(key, each) for each in value]
        if isinstance(value, list | tuple | set)
        else _scalar(key, value)
        for key, value in given.items()
        if value is not None
    }
    if len(str(metadata)) > METADATA_CHARACTERS:
        raise InputError(f"The metadata is over {METADATA_CHARACTERS:,} characters. Shorten it.")
    return metadata


def _scalar(key: Any, value: Any) -> str | int | float:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Integral):  # NumPy's too
        return value if isinstance(value, bool) else int(value)
    if isinstance(value, Real) and math.isfinite(value):
        return float(value)
    if not isinstance(value, str | Decimal | UUID | PurePath):
        raise InputError(
            f"{key} holds {value!r:.60}. Give a text, a number, a date or a flat list of them."
        )
    return valid_unicode(str(value))
