"""Giving a column of cells its type, its unit and its values."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, Literal, NamedTuple, TypeAlias

from holdgaze.core.cells import Readings, Value, as_date, as_number, has_footnote, is_missing

ColumnType: TypeAlias = Literal["VARCHAR", "BIGINT", "DECIMAL", "DOUBLE", "DATE", "TIMESTAMP"]

_MOST_DECIMALS = 6  # up to here a sum is exact. With more, the numbers are measurements
_CODE = re.compile(r"0\d+|\+[\d ]{9,}")  # one postcode or phone number shows that the rest are too
_NAMES_VERSIONS = re.compile(r"(?i)(?:.*[ _])?(?:version|release)|clause|section")
_NAMES_CODES = re.compile(
    r"(?i)(?!.*\b(?:of|per)\b)(?:(?:.*[ _])?(?:zip|(?:post)?code|(?:tele)?phone|sku|isbn|ean|id)"
    r"|.+[ _](?:no\.?|number|#))"
)
_NAMES_A_DATE, _DAY_NUMBER = re.compile(r"(?i)\bdat(?:e|um)$"), re.compile(r"[2-5]\d{4}(?:\.0+)?")
_DAY_0 = date(1899, 12, 30)
_NAMES_BIRTH = re.compile(r"(?i)born|birth|\bdob\b|gebur|naiss|nacim")
_NAMES_AN_END = re.compile(r"(?i)expir|matur|until|\bends?\b")
_EITHER_CENTURY_FROM = 2030  # spreadsheets differ on the two-digit years from 30 to 49
_CREDIT = re.compile(r"(?i) ?\b(cr|dr)\.?$")
_MOSTLY = 0.7  # of a column's filled cells
_MOST_UNITS = 3  # with more, they are codes such as 12A and 14C
_SCALES = {"k": 10**3, "m": 10**6, "mn": 10**6, "mio": 10**6, "million": 10**6}
_SCALES |= dict.fromkeys(("b", "bn", "billion"), 10**9)
_LISTED_WHOLE, _EXAMPLES = 12, 3
PROSE_CHARACTERS = 50


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType = "VARCHAR"
    unit: str = ""
    doubt: str = ""  # how an ambiguous spelling was read, or which cells were left out
    is_ambiguous: bool = False
    decimals: int = 0
    examples: Sequence[str] = ()  # a range's two ends, or the commonest texts
    distinct: int = 0
    empty: int = 0
    is_prose: bool = False

    @property
    def is_number(self) -> bool:
        return self.type in ("BIGINT", "DECIMAL", "DOUBLE")


Typed: TypeAlias = tuple[Column, list[Any]]


class Conventions(NamedTuple):
    """Of a file. None where no cell of it shows which."""

    decimal_comma: bool | None = None
    month_first: bool | None = None


def conventions_of(cells: Collection[str]) -> Conventions:
    numbers, dates = (
        _votes([*filter(None, map(as_number, cells))]),
        _votes([*filter(None, map(as_date, cells))]),
    )
    return Conventions(numbers > 0 if numbers else None, dates > 0 if dates else None)


def typed(name: str, cells: Sequence[str], conventions: Conventions) -> Iterator[Typed]:
    """The column and, where its values leave out some of what is written, its text too."""
    counts = Counter(cells)
    filled = {cell: count for cell, count in counts.items() if not is_missing(cell)}
    if _NAMES_A_DATE.search(name) and filled and all(map(_DAY_NUMBER.fullmatch, filled)):
        doubt = "Its numbers were read as a spreadsheet's count of days."
        column = Column(name, "DATE", doubt=doubt, is_ambiguous=True)
        values: dict[str, Any] = {cell: _DAY_0 + timedelta(float(cell)) for cell in filled}
    elif not _are_codes(name, filled) and (numbers := _read_most(filled, as_number)):
        column, values = _numbers(name, numbers, conventions.decimal_comma)
    elif dates := _read_most(filled, as_date):
        column, values = _dates(name, dates, conventions.month_first)
    else:
        column, values = Column(name), {}
    if not values:
        yield _text(name, cells)
        return
    strays = [cell for cell in filled if cell not in values]
    if strays:
        count = sum(filled[cell] for cell in strays)
        left_out = f'It has no value for {count:,} of its cells, such as "{strays[0][:40]}".'
        column = replace(column, doubt=f"{column.doubt} {left_out}".strip())
    distinct = set(values.values())
    ends = [str(end(distinct)) for end in (min, max)]
    empty = len(cells) - sum(counts[cell] for cell in values)
    column = replace(column, examples=ends, distinct=len(distinct), empty=empty)
    yield column, [values.get(cell) for cell in cells]
    if strays or " or " in column.unit:
        yield _text(f"{name} text", cells)


def _are_codes(name: str, cells: Collection[str]) -> bool:
    """Tell whether numbers name things, as postcodes do. As a version, 1.10 is not 1.1."""
    if any(map(_CODE.fullmatch, cells)):
        return True
    if len(cells) > 1 and all(has_footnote(cell) and cell[-1] not in "*†‡" for cell in cells):
        return True  # as 12(a) and 12(b)
    if all(re.fullmatch(r"\d\d?(?:\.\d\d?)?", cell) for cell in cells):
        has_both = any(cell.endswith(".1") and f"{cell}0" in cells for cell in cells)
        is_a_price = any(re.search(r"\.(?:0\d|[4-9]\d)", cell) for cell in cells)
        has_points = any("." in cell for cell in cells)
        return (has_both and not is_a_price) or bool(has_points and _NAMES_VERSIONS.fullmatch(name))
    # Those of unequal length stay numbers, or 9 would sort after 10.
    are_alike = len({*map(len, cells)}) == 1 and all(re.fullmatch(r"[\dE ]{5,}", c) for c in cells)
    return are_alike and bool(_NAMES_CODES.fullmatch(name))


def _text(name: str, cells: Sequence[str]) -> Typed:
    counts = Counter(cells)
    empty = counts.pop("", 0)
    shown = counts.most_common(_EXAMPLES if len(counts) > _LISTED_WHOLE else None)
    is_prose = sum(map(len, counts)) > PROSE_CHARACTERS * len(cells)
    examples = [cell[:PROSE_CHARACTERS] for cell, _ in shown]
    column = Column(name, examples=examples, distinct=len(counts), empty=empty, is_prose=is_prose)
    return column, [cell or None for cell in cells]


def _read_most(
    filled: Mapping[str, int], read: Callable[[str], Readings[Value] | None]
) -> dict[str, Readings[Value]]:
    """Empty as soon as too many cells can't be read."""
    readings, patience = {}, (1 - _MOSTLY) * sum(filled.values())
    for cell, count in filled.items():
        if own := read(cell):
            readings[cell] = own
        elif (patience := patience - count) < 0:
            return {}
    return readings


def _votes(readings: Sequence[Readings[Any]]) -> int:
    """Above 0 if more cells have only the other reading than only the usual one."""
    return sum((each.usual is None) - (each.other is None) for each in readings)


def _settled(
    readings: Mapping[str, Readings[Value]], hint: bool | None
) -> tuple[dict[str, Any], str | None]:
    """Each cell's value, and a cell with two readings if nothing chose between them."""
    votes = _votes(list(readings.values()))
    is_other = votes > 0 if votes else bool(hint)
    values = {
        cell: other if usual is None or (is_other and other is not None) else usual
        for cell, (usual, other, _) in readings.items()
    }
    twofold = (cell for cell, own in readings.items() if None not in own and own[0] != own[1])
    return values, None if votes or hint is not None else next(twofold, None)


def _numbers(
    name: str, readings: Mapping[str, Readings[Decimal]], comma: bool | None
) -> tuple[Column, dict[str, Any]]:
    values, twofold = _settled(readings, comma)
    is_money = any(
        unicodedata.category(sign) == "Sc" for own in readings.values() for sign in own.unit
    )
    if twofold and "," in twofold and (is_money or any("," not in cell for cell in readings)):
        twofold = None  # a column with three decimals has them in every cell
    doubts = [f'"{twofold}" was read as {values[twofold]}.'] if twofold else []
    units = {cell: own.unit for cell, own in readings.items()}
    # On a statement, the amounts that are marked run the other way from the rest.
    marks = {cell: _CREDIT.search(unit) for cell, unit in units.items() if values[cell]}
    if len(sides := {mark[1].lower() if mark else "" for mark in marks.values()}) > 1 and not (
        "dr" not in sides
        and any(re.search("₹|Rs|INR", unit) for unit in (name, *units.values()))  # crores
    ):
        other = "cr" if "cr" in sides else "dr"
        values |= {c: -abs(values[c]) for c, m in marks.items() if m and m[1].lower() == other}
        units = {cell: _CREDIT.sub("", unit) for cell, unit in units.items()}
        doubts.append(f"Amounts that are marked {other.upper()} were read as negative.")
    scales = {cell: _scale(unit) for cell, unit in units.items()}
    is_one_unit = len({unit for _, unit in scales.values()}) == 1
    # With no currency, B and M may be a flat's letter and metres.
    is_scaled = is_money or any(unit.lower() not in ("", "b", "m") for unit in units.values())
    if is_one_unit and is_scaled and len(set(units.values())) > 1:
        values = {cell: value * scales[cell][0] for cell, value in values.items()}  # 1.5M, 250K
        units = {cell: unit for cell, (_, unit) in scales.items()}
    named = sorted(set(units.values()) - {"", "st", "nd", "rd", "th"})
    is_lettered = "" in units.values() and any(re.fullmatch("[A-J]", unit) for unit in named)
    if is_lettered or len(named) > _MOST_UNITS:
        return Column(name), {}
    if len(named) > 1:
        doubts.append(f"It mixes {' and '.join(named)}, which were not converted.")
    decimals = max(-min(int(value.as_tuple().exponent), 0) for value in values.values())
    kind: ColumnType = "DECIMAL" if decimals else "BIGINT"
    if decimals > _MOST_DECIMALS or max(map(abs, values.values())) >= 10**18:
        kind = "DOUBLE"
    if kind != "DECIMAL":
        convert = int if kind == "BIGINT" else float
        values = {cell: convert(value) for cell, value in values.items()}
    return Column(name, kind, " or ".join(named), " ".join(doubts), bool(twofold), decimals), values


def _scale(unit: str) -> tuple[int, str]:
    """The factor that ends a unit such as `$ M`, and the rest of it."""
    rest, _, last = unit.rpartition(" ")
    factor = _SCALES.get(last.lower().rstrip("."))
    return (factor, rest) if factor else (1, unit)


def _dates(
    name: str, readings: Mapping[str, Readings[datetime]], month_first: bool | None
) -> tuple[Column, dict[str, Any]]:
    values, twofold = _settled(readings, month_first)
    doubt = f'"{twofold}" was read with the day first, as {values[twofold]:%F}.' if twofold else ""
    short = {cell: at for cell, at in values.items() if str(at.year) not in cell}
    if _NAMES_AN_END.search(name):
        values |= {c: at.replace(year=at.year + 100) for c, at in short.items() if at.year < 1980}
        short = {}
    is_of_births = bool(_NAMES_BIRTH.search(name))
    first = datetime.now().year + 1 if is_of_births else _EITHER_CENTURY_FROM
    if unsure := [cell for cell, at in short.items() if at.year >= first]:
        if is_of_births or any(at.year < 1980 for at in short.values()):
            values |= {cell: short[cell].replace(year=short[cell].year - 100) for cell in unsure}
        if not is_of_births:
            doubt = f'{doubt} "{unsure[0]}" was read as in {values[unsure[0]].year}.'.strip()
    if any(value.time() != time() for value in values.values()):
        return Column(name, "TIMESTAMP", "", doubt, bool(doubt)), values
    return Column(name, "DATE", "", doubt, bool(doubt)), {
        cell: at.date() for cell, at in values.items()
    }
