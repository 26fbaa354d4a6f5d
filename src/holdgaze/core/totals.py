"""Which of a table's rows sum up others, and so must not be counted again."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from holdgaze.core.columns import Typed
from holdgaze.core.words import fold

# Sums alone can't tell "Total 300" from "Rent 300" under 100 and 200, and readers load no model.
_WORDS = (
    "(?:sub-?|sous-)?tota(?:l|ls|le|les|al|ux|lt)|sum|summ[ae]|som[am]|suma|(?:zwischen|gesamt)summe"
    "|(?:ins)?gesamt|razem|celkem|yhteensa|i alt|toplam|jumlah|итого|всего|разом|συνολο|المجموع"
    "|合计|总计|小计|合計|総計|小計|합계|총계|average|mean|durchschnitt|moyenne|promedio"
    "|(?:balance )?(?:(?:carried|brought) (?:forward|down)|[bc]/f(?:wd)?)|ubertrag|a reporter"
)
_HAS_WORD = re.compile(rf"(?<!\w)(?:{_WORDS}|net|gross)(?!\w)")  # "Total Energies" too
_IS_WORD = re.compile(rf"\W*(?:grand |overall )?(?:{_WORDS})(?: general)?(?: \(.*\))?\W*")
_SUBTOTAL = re.compile("sub|sous|zwischen|小|balance|carried|brought|[bc]/f|ubertrag|a reporter")
_DERIVED = re.compile(
    r"\b(?:profit|loss|margin|vat|tax|discount|balance|due|paid|change|count|median|m(?:in|ax)(?:imum)?"
    r"|budget|remaining|difference|variance|mwst|ust|tva|iva)\b"
)
_LABEL_CHARACTERS = 60
_ROUNDING = Decimal("0.005")  # of a labelled total
_FOOTER = 5  # rows at the end: a total, and perhaps an average or a profit under it
_NO_COINCIDENCE = 3  # rows


@dataclass(frozen=True)
class _Signs:
    """What sets a row apart from the records."""

    has_word: bool
    is_word: bool  # a cell is that and no more
    leads_with_it: bool  # in its first cell, and no other row has that cell
    is_sparse: bool  # it has more gaps than the record above
    is_first: bool
    rows_below: int

    def is_total(self, columns: int, rows: int) -> bool:
        """Given that in so many `columns` it holds the sum of so many `rows`."""
        if self.is_word:
            is_at_an_end = self.is_first or self.rows_below <= 1
            return bool(columns) or self.is_sparse or (self.leads_with_it and is_at_an_end)
        if not columns or rows < 2:
            return False
        if self.has_word:
            return True
        if not self.rows_below:
            return self.is_sparse or rows >= _NO_COINCIDENCE
        return self.is_sparse and columns > 1 and rows >= _NO_COINCIDENCE


class _Sums:
    def __init__(self, width: int) -> None:
        self.sums: list[Any] = [0] * width
        self.rows = 0
        self._first: Sequence[Any] = ()
        self._is_varied = False

    def add(self, row: Sequence[Any]) -> None:
        self.sums = [so_far + (value or 0) for so_far, value in zip(self.sums, row, strict=True)]
        self.rows, self._first = self.rows + 1, self._first or row
        self._is_varied |= row != self._first

    def matches(self, row: Sequence[Any], *, is_labelled: bool) -> int:
        """In how many columns the row holds the sum, if that is half of those that it fills."""
        pairs = [(Decimal(own), Decimal(it)) for own, it in zip(row, self.sums, strict=True) if own]
        slack = _ROUNDING if is_labelled else Decimal("1e-9")
        count = sum(abs(own - total) <= slack * abs(own) for own, total in pairs)
        return count if 2 * count >= len(pairs) and (is_labelled or self._is_varied) else 0


def total_rows(columns: Sequence[Typed]) -> set[int]:
    """Find them, by position. A profit or a tax under the last total is derived, and counts too."""
    numbers = [values for column, values in columns if column.is_number]
    others = [values for column, values in columns if not column.is_number]
    if not numbers or (count := len(numbers[0])) < 3:
        return set()
    uses = Counter(cell for values in others for cell in values if isinstance(cell, str))
    short = (cell for cell in uses if len(cell) < _LABEL_CHARACTERS)
    labels = {
        cell: bool(_IS_WORD.fullmatch(fold(cell))) for cell in short if _HAS_WORD.search(fold(cell))
    }
    totals: set[int] = set()
    whole, section, gaps_above, footer = _Sums(len(numbers)), _Sums(len(numbers)), 0, count
    for at, row in enumerate(zip(*numbers, strict=True)):
        cells = [values[at] for values in others if values[at] is not None]
        own = [cell for cell in cells if cell in labels]
        gaps, is_total = len(others) - len(cells), False
        if own or gaps > gaps_above or at == count - 1:
            leads = bool(own) and own[0] == cells[0] and uses[own[0]] == 1
            is_word = any(map(labels.get, own))
            signs = _Signs(bool(own), is_word, leads, gaps > gaps_above, not at, count - 1 - at)
            sums = (section, whole) if at or not own else [_below_the_first(numbers)]
            matches = [(each.matches(row, is_labelled=bool(own)), each.rows) for each in sums]
            is_total = any(signs.is_total(*each) for each in matches)
        # Under a final total, a record is as full as those above it, and has a label like theirs.
        if at == footer and not is_total and count - at < _FOOTER:
            label = fold(" ".join(map(str, cells)))
            is_derived = own or gaps > gaps_above or _DERIVED.search(label)
            totals.update([at] if is_derived else ())
            footer += bool(is_derived)
        if at in totals:
            continue
        if is_total:
            totals.add(at)
            is_final = at and own and matches[-1][0] and not _SUBTOTAL.match(fold(own[0]))
            section, footer = _Sums(len(numbers)), at + 1 if is_final or at == footer else count
        else:
            whole.add(row)
            section.add(row)
            gaps_above = gaps
    return totals


def _below_the_first(numbers: Sequence[Sequence[Any]]) -> _Sums:
    sums = _Sums(len(numbers))
    for row in zip(*(values[1:] for values in numbers), strict=True):
        sums.add(row)
    return sums
