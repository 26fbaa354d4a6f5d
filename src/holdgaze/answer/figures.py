"""The numbers in a text, in one spelling: `twelve` is `12`, `€20.00` is `20`, `09:00` is `9`."""

import re

from holdgaze.words import DIGITS, fold

_TEENS = "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = (
    {word: int(digits) for word, digits in DIGITS.items()}
    | {word: value for value, word in enumerate(_TEENS.split(), 11)}
    | {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
)
_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
FIGURE = re.compile(
    r"(?:(?P<minus>(?<![\w)%°])[-−])?(?P<digits>\d{1,3}(?: \d{3})+(?!\d)|\d+(?:[.,]\d+)*)(?::00\b)?"
    # In "one of them" and "no one" it counts nothing.
    rf"|\b(?!one of\b|(?<=no )one|(?<=the )one)(?P<words>(?:{'|'.join(_VALUES)})"
    rf"(?:-(?:{'|'.join(DIGITS)}))?)\b)(?: (?P<scale>{'|'.join(_SCALES)})\b)?",
    re.IGNORECASE,
)


def figures(text: str) -> set[str]:
    return {value(figure) for figure in FIGURE.finditer(text)}


def value(figure: re.Match[str]) -> str:
    if words := figure["words"]:
        digits = str(sum(_VALUES[word] for word in fold(words).split("-")))
    else:
        digits = re.sub(r"[ ,](?=\d{3}(?!\d))", "", fold(figure["digits"])).replace(",", ".")
    if digits.count(".") > 1:  # a version or a date
        return digits
    number = float(digits) * 10 ** _SCALES.get((figure["scale"] or "").lower(), 0)
    return f"{'-' if figure['minus'] else ''}{number:.15g}"
