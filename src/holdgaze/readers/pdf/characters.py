"""What liteparse loses without a word, found again among PDFium's characters."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pypdfium2 as pdfium

from holdgaze.core.tracks import Box
from holdgaze.core.words import LONE_SURROGATE
from holdgaze.readers.layout import Run, holds

# PDFium may put a line break where the baseline moves.
_NUMERATOR = re.compile(r"(\d+)\s*⁄")
_DIGIT_AFTER_DIGIT = re.compile(r"(?<=\d)(?=(?:\r\n)?([-−]?\d+))")


class Characters:
    def __init__(self, page: Any, in_frame: Callable[[Box], Box]) -> None:
        self._characters = page.get_textpage()
        self._text: str = self._characters.get_text_range(errors="surrogatepass")
        self._in_frame = in_frame

    def any_broken(self) -> bool:
        """Halves of surrogate pairs, from a faulty font."""
        return bool(LONE_SURROGATE.search(self._text))

    def with_raised_digits(self, runs: Sequence[Run]) -> list[Run]:
        """liteparse reads 10³ as 103, and a composed ¼ as ⁄4."""
        mended = list(runs)
        for place, wrong, right in self._mends():
            for at, run in enumerate(mended):
                if holds(run.box, place):
                    mended[at] = replace(run, text=re.sub(wrong, right, run.text, count=1))
        return mended

    def _mends(self) -> Iterator[tuple[Box, str, str]]:
        """(where, a pattern for what liteparse has there, what it should be)"""
        for fraction in _NUMERATOR.finditer(self._text):
            yield self._box(fraction.end() - 1), r"(?<!\d)⁄", f"{fraction[1]}⁄"
        for exponent in _DIGIT_AFTER_DIGIT.finditer(self._text):
            base, raised = self._box(exponent.start() - 1), self._box(exponent.end(1) - 1)
            height = base[3] - base[1]
            first = self._box(exponent.start(1))
            is_smaller = first[3] - first[1] < 0.9 * height
            if is_smaller and all(
                0.25 * height < base[3] - box[3] < height for box in (first, raised)
            ):
                digit = self._text[exponent.start() - 1]
                written = exponent[1].replace("−", "-")
                yield base, rf"{digit}[-−]?{written.lstrip('-')}(?!\d)", f"{digit}^{written}"

    def _box(self, at: int) -> Box:
        index = pdfium.raw.FPDFText_GetCharIndexFromTextIndex(self._characters, at)
        if index < 0:
            return 0, 0, 0, 0
        return self._in_frame(self._characters.get_charbox(index, loose=True))
