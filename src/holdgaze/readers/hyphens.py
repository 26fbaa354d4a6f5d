"""Telling `main-/tenance` from `frost-/free` at the end of a line."""

import re
from collections.abc import Sequence
from functools import cache, cached_property

from spellchecker import SpellChecker

from holdgaze.core.language import language_of

WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_SAMPLE_LINES = 200
# They write a compound as one word, so a dictionary has its halves and often not the whole.
_COMPOUNDING = ("de", "nl")


class Hyphens:
    """By the words that the document uses elsewhere, and then by a dictionary of its language."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        # A line's last word may be half of one.
        self._used = {word for line in lines for word in WORD.findall(line.lower())[:-1]}

    def is_broken_word(self, above: str, below: str) -> bool:
        if not (above[-2:-1].isalpha() and below[0].islower()):
            return False
        start, end = WORD.findall(above.lower())[-1], WORD.findall(below.lower())[0]
        if start + end in self._used or f"{start}-{end}" in self._used:
            return start + end in self._used
        last, first = start.rpartition("-")[2], end.partition("-")[0]
        if (known := self._dictionary) is None:
            return not (len(start) > 3 and start in self._used)
        return last + first in known or not all(
            each in known or each in self._used for each in (last, first)
        )

    @cached_property
    def _dictionary(self) -> SpellChecker | None:
        return _dictionary(language_of(" ".join(self._lines[:_SAMPLE_LINES])))


@cache
def _dictionary(language: str) -> SpellChecker | None:
    is_known = language in SpellChecker.languages() and language not in _COMPOUNDING
    return SpellChecker(language) if is_known else None
