"""Finding the sentences that an answer was taken from.

This compares words, not meaning: it shows where the answer stands in the passages, and does not
prove that they entail it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from holdgaze.records import Citation, Hit, Region, values_of
from holdgaze.words import DIGITS, SENTENCE, terms

_MIN_SUPPORT = 0.6
_NUMBER = re.compile(r"((?<![\w)])[-−])?(\d+(?:[.,]\d+)*)")
_MARKER = re.compile(r"^\s*\d+[.)]\s+(?=\S)|\[\d+\]", re.MULTILINE)  # of a list or a reference
_FILLER = frozenset(
    "a an the is are was were be it its this that these those to of in on at for from by with "  # noqa: SIM905
    "and or as you your should can must will do does has have yes s".split()
)


class _Quote(NamedTuple):
    n: int
    span: tuple[int, int]
    sentences: int
    words: set[str]


def cite(answer: str, question: str, passages: Sequence[Hit]) -> list[Citation]:
    """For each sentence of the answer, the quote that holds most of its words, if any does."""
    asked = _stems(question)
    quotes = [quote for n, hit in enumerate(passages, 1) for quote in _quotes(n, hit.text)]
    citations: dict[tuple[int, tuple[int, int]], Citation] = {}
    for sentence in SENTENCE.findall(_MARKER.sub("", answer)):
        # Words that only repeat the question say nothing of where the answer came from.
        # A phrase may be the choice that the question offered, as in "red or blue?".
        claimed = _stems(sentence) - asked or (
            _stems(sentence) if len(terms(sentence)) <= 3 else set()
        )
        if claimed == {"no"}:
            continue
        numbers = {word for word in claimed if any(map(str.isdigit, word))}
        usable = [quote for quote in quotes if claimed & quote.words and numbers <= quote.words]
        if not usable:
            continue
        # Among equals: one sentence before two, then the closest to the question, then the first.
        n, span, _, words = max(
            usable,
            key=lambda quote: (
                len(claimed & quote.words),
                -quote.sentences,
                len(asked & quote.words),
            ),
        )
        if (support := len(claimed & words) / len(claimed)) >= _MIN_SUPPORT:
            hit = passages[n - 1]
            citations[n, span] = Citation(
                **values_of(replace(hit, regions=_regions_of(hit, *span))),
                n=n,
                quote=hit.text[slice(*span)],
                support=round(support, 2),
            )
    return list(citations.values())


def say_the_same(question: str, one: str, other: str) -> bool:
    """Whether two answers have the same words, less those that repeat the question."""
    asked = _stems(question)
    first, second = (_stems(each) - asked or set(terms(each)) for each in (one, other))
    return first == second


def _stems(text: str) -> set[str]:
    """Crude stems, so that `refill` matches `refilling`, and whole numbers with their signs."""
    numbers = {"-" * bool(sign) + terms(digits)[-1] for sign, digits in _NUMBER.findall(text)}
    words = (
        DIGITS.get(word, word) for word in terms(_NUMBER.sub(" ", text)) if word not in _FILLER
    )
    return numbers | {word.removesuffix("s")[:6] for word in words}


def _quotes(n: int, text: str) -> Iterator[_Quote]:
    """Each sentence, and each two in a row."""
    spans = [sentence.span() for sentence in SENTENCE.finditer(text)]
    for length in (1, 2):
        for (start, _), (_, end) in zip(spans, spans[length - 1 :], strict=False):
            yield _Quote(n, (start, end), length, _stems(text[start:end]))


def _regions_of(hit: Hit, start: int, end: int) -> tuple[Region, ...]:
    return (
        tuple(region for region in hit.regions if region.start < end and region.end > start)
        or hit.regions
    )
