"""What liteparse loses without a word, found again among PDFium's characters."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from typing import Any

import pypdfium2 as pdfium
import regex

from holdgaze.core.tracks import Box
from holdgaze.core.words import LONE_SURROGATE
from holdgaze.readers.layout import RIGHT_TO_LEFT, Run, holds, lines, rows_of, union

# PDFium may put a line break where the baseline moves.
_NUMERATOR = re.compile(r"(\d+)\s*⁄")
_DIGIT_AFTER_DIGIT = re.compile(r"(?<=\d)(?=(?:\r\n)?([-−]?\d+))")
_TYPOGRAPHIC = regex.compile(r"[^\s\\‘’“”–—]{0,30}+([‘’“”–—])[^\s\\]{0,30}")
_AS_ASCII = str.maketrans("‘’“”–—", "''\"\"--")
_LEFT_TO_RIGHT = r"[\p{Bidi_Class=L}\p{N}]++"
_CODE = regex.compile(rf"{_LEFT_TO_RIGHT}(?:[-.,:/@_]{_LEFT_TO_RIGHT})*")
_PIECE = regex.compile(rf"(?:{RIGHT_TO_LEFT.pattern}\p{{M}}*)+|\S\p{{M}}*")


def _is_turned(ligature: str) -> bool:
    is_lam_alef = ligature[0] == "ل" and ligature[-1] in "اأإآ"
    return bool(RIGHT_TO_LEFT.match(ligature)) and not is_lam_alef


def _with_whole_codes(pieces: Sequence[Run]) -> list[Run]:
    """From left to right. PDFium may have the parts of `AB-123` in any order."""
    whole: list[Run] = []
    for piece in pieces:
        whole.append(piece)
        for count in (2, 3):
            last = whole[-count:]
            text = "".join(each.text for each in last)
            touch = all(b.box[0] - a.box[2] < 0.1 * a.size for a, b in pairwise(last))
            if touch and _CODE.fullmatch(text):
                whole[-count:] = [replace(piece, text=text, box=union(each.box for each in last))]
    return whole


def _with_brackets_facing(line: Run) -> Run:
    """PDFium mirrors them, though some programs have saved them as they are read."""
    is_mirrored = re.fullmatch(r"([^()]*\)[^()]+\()+[^()]*", line.text)
    return replace(line, text=line.text.translate({40: 41, 41: 40})) if is_mirrored else line


class Characters:
    def __init__(self, page: Any, in_frame: Callable[[Box], Box], struck: Iterable[Run]) -> None:
        self._characters = page.get_textpage()
        self._text: str = self._characters.get_text_range(errors="surrogatepass")
        self._in_frame = in_frame
        # (where, a pattern for what liteparse has there, what it should be)
        self._mends = [*self._misread()]
        self._mends += [
            (e.box, rf"(?<![\w~]){re.escape(e.text)}(?!\w)", r"~~\g<0>~~") for e in struck
        ]

    def any_broken(self) -> bool:
        """Halves of surrogate pairs, from a faulty font."""
        return bool(LONE_SURROGATE.search(self._text))

    def mended(self, run: Run) -> Run:
        """Restore what liteparse loses: it reads 10³ as 103, ¼ as ⁄4 and – as -."""
        for place, wrong, right in self._mends:
            if holds(run.box, place):
                run = replace(run, text=re.sub(wrong, right, run.text, count=1))
        return run

    def in_reading_order(self, runs: Sequence[Run]) -> list[Run]:
        """liteparse misorders the words of Arabic and Hebrew, and turns lam-alef round."""
        if not RIGHT_TO_LEFT.search(self._text):
            return list(runs)
        words, mended = [*self._words()], []
        for row in rows_of(runs):
            area = union(run.box for run in row)
            own = [word for word in words if holds(area, word.box)]
            if not (own and any(RIGHT_TO_LEFT.search(run.text) for run in row)):
                mended += row
                continue
            # Level with each other, whatever their fonts.
            style = max(row, key=lambda run: len(run.text))
            level = [
                replace(style, text=w.text, box=(w.box[0], area[1], w.box[2], area[3])) for w in own
            ]
            level = _with_whole_codes(sorted(level, key=lambda word: word.box[0]))
            gaps = (b.box[0] - a.box[2] > style.size for a, b in pairwise(level))
            phrases = groupby(zip(accumulate(gaps, initial=0), level, strict=True), itemgetter(0))
            for _, phrase in phrases:
                mended += map(_with_brackets_facing, lines(word for _, word in phrase))
        return mended

    def _words(self) -> Iterator[Run]:
        """Each piece is of one direction, so that a number or a stop can be put in its place."""
        for word in _PIECE.finditer(self._text):
            boxes = [self._box(at) for at in range(*word.span())]
            glyphs = groupby(zip(boxes, word[0], strict=True), itemgetter(0))
            letters = ("".join(letter for _, letter in own) for _, own in glyphs)
            # PDFium reverses the letters of a ligature along with the word's.
            text = "".join(each[::-1] if _is_turned(each) else each for each in letters)
            yield Run(text, union(boxes), 1.0)

    def _misread(self) -> Iterator[tuple[Box, str, str]]:
        for word in _TYPOGRAPHIC.finditer(self._text):
            plain = re.escape(word[0].translate(_AS_ASCII))
            yield self._box(word.start(1)), rf"(?<![^\s$]){plain}(?!\w)", word[0]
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
                yield base, rf"{digit} ?[-−]?{written.lstrip('-')}(?!\d)", f"{digit}^{written}"

    def _box(self, at: int) -> Box:
        index = pdfium.raw.FPDFText_GetCharIndexFromTextIndex(self._characters, at)
        if index < 0:
            return 0, 0, 0, 0
        return self._in_frame(self._characters.get_charbox(index, loose=True))
