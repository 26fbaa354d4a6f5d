"""Formatting that changes what a text says: 10³ is not 103, nor a struck-out price the current one.

A reader wraps such text in Unicode's noncharacters, which no document uses, piece by piece as its
format has it. `resolved` then writes each whole stretch in plain characters.
"""

import re

TICKED, UNTICKED = "☒", "☐"
RAISED, LOWERED, STRUCK = "\ufdd0\ufdd1", "\ufdd2\ufdd3", "\ufdd4\ufdd5"  # each a start and an end
SEAM = "\ufdd6"  # between two pieces that are shown apart, if they are both numbers

_MARK = re.compile("[\ufdd0-\ufdd6]")
_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (f"{STRUCK[0]}(?={STRUCK[0]})|(?<={STRUCK[1]}){STRUCK[1]}", ""),  # by anydoc and by us
        (STRUCK[::-1], ""),
        (f"{RAISED[::-1]}|{LOWERED[::-1]}", ""),
        (rf"{RAISED[0]}(?=[-−+]?\d)|(?<=\d){RAISED[0]}(?=[a-knx]{RAISED[1]})", "^"),
        (rf"(?<=\d){LOWERED[0]}(?=\d)", "_"),
        (rf"(?<=\d)[{RAISED[1]}{LOWERED[1]}{SEAM}]+(?=\d)", " "),
        (rf"{STRUCK[0]}(\s*){STRUCK[1]}", r"\1"),
        (rf"(?<=\w)(?={STRUCK[0]}\S)|(?<=\S{STRUCK[1]})(?=\w)", " "),
        (rf"{STRUCK[0]}(\s*)", r"\1~~"),
        (rf"( ?){STRUCK[1]}", r"~~\1"),
        (_MARK.pattern, ""),
    )
]


def marked(text: str, mark: str) -> str:
    return mark[0] + text + mark[1] if text and mark else text


def resolved(text: str) -> str:
    """With `10^3` and `~~80~~ 55`."""
    for pattern, replacement in _RULES if _MARK.search(text) else ():
        text = pattern.sub(replacement, text)
    return text


def tick_box(is_ticked: bool) -> str:
    return f" {TICKED if is_ticked else UNTICKED} "


def list_number(number: int, style: str) -> str:
    """`style` is `1`, `a`, `A`, `i` or `I`, as in HTML."""
    written = str(number)
    if style in ("a", "A") and 0 < number <= 26:
        written = chr(ord("a") + number - 1)
    elif style in ("i", "I") and 0 < number < 4000:
        from roman_numerals import RomanNumeral

        written = RomanNumeral(number).to_lowercase()
    return written.upper() if style.isupper() else written
