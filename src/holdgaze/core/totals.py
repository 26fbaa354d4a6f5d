"""Which of a table's rows sum up others, and so must not be counted again."""

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from holdgaze.core.columns import Typed
from holdgaze.core.words import fold

# Sums alone can't tell "Total 300" from "Rent 300" under 100 and 200, and readers load no model.
_WORDS = (
    "(?:sub-?|sous-)?tota(?:l|ls|le|les|al|ux|lt)|sum|summ[ae]|som[am]|suma|(?:zwischen|gesamt)summe"
    "|(?:ins)?gesamt|razem|celkem|yhteensa|i alt|toplam|jumlah|итого|всего|разом|συνολο|المجموع"
    "|合计|总计|小计|合計|総計|小計|합계|총계|average|mean|durchschnitt|moyenne|promedio"
)
_HAS_WORD = re.compile(rf"(?<!\w)(?:{_WORDS})(?!\w)")
_IS_WORD = re.compile(rf"\W*(?:grand |overall )?(?:{_WORDS})(?: general)?(?: \(.*\))?\W*")
_ROUNDING = Decimal("0.005")  # of a labelled total
_AT_THE_END = 3  # rows: a total, and perhaps an average under it


def total_rows(columns: Sequence[Typed]) -> set[int]:
    """By position. A total shows two signs of three: its label, its sums, and gaps or its place."""
    numbers = [values for column, values in columns if column.is_number]
    texts = [values for column, values in columns if column.type == "VARCHAR"]
    others = [values for column, values in columns if not column.is_number]
    if not numbers or (count := len(numbers[0])) < 3:
        return set()
    uses = Counter(cell for values in texts for cell in values if cell)
    labels = {cell: label for cell in uses if (label := _label(cell))}
    totals: set[int] = set()
    whole = section = [0] * len(numbers)
    counted = in_section = last_gaps = 0
    for at, row in enumerate(zip(*numbers, strict=True)):
        label = max((labels.get(values[at], 0) for values in texts), default=0)
        # A word that recurs in full rows may be a category, such as a total eclipse.
        is_unique = all(uses[values[at]] == 1 for values in texts if values[at] in labels)
        gaps = sum(values[at] is None for values in others)
        is_sparse, is_last = gaps > last_gaps, at >= count - _AT_THE_END
        is_total = False
        if label or is_sparse or is_last:
            sums = [(section, in_section), (whole, counted)]
            if not at:
                sums = [([sum(filter(None, values[1:])) for values in numbers], count - 1)]
            matches = max(_matches(row, *each, is_labelled=bool(label)) for each in sums)
            is_total = (
                bool(matches and label)
                or (label == 2 and (is_sparse or (is_unique and (is_last or not at))))
                or (matches >= 1 and is_sparse and is_last and gaps == len(others))
                or (matches >= 2 and (is_sparse or (at == count - 1 and counted > 2)))
            )
        if is_total:
            totals.add(at)
            section, in_section = [0] * len(numbers), 0
        else:
            whole, section = (
                [so_far + (value or 0) for so_far, value in zip(each, row, strict=True)]
                for each in (whole, section)
            )
            counted, in_section, last_gaps = counted + 1, in_section + 1, gaps
    return totals


def _label(cell: str) -> int:
    """2 for "Total", 1 for "Total for March" or "Total Energies", else 0."""
    text = fold(cell) if len(cell) < 60 else ""
    return bool(_HAS_WORD.search(text)) + bool(_IS_WORD.fullmatch(text))


def _matches(
    row: Sequence[Decimal | None], sums: Sequence[float], rows: int, *, is_labelled: bool
) -> int:
    """In how many columns it holds the sum of so many rows. It must in all, or if labelled half."""
    pairs = [(Decimal(own), Decimal(total)) for own, total in zip(row, sums, strict=True) if own]
    slack = _ROUNDING if is_labelled else Decimal("1e-9")
    matches = sum(abs(own - total) <= slack * abs(own) for own, total in pairs)
    is_enough = 2 * matches >= len(pairs) if is_labelled else rows > 1 and matches == len(pairs)
    return matches if rows and is_enough else 0
