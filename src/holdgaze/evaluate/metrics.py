"""Scores for one answer and for one ranking, each from 0 to 1."""

import math
import string
from collections import Counter
from collections.abc import Callable, Collection, Sequence

import regex

from holdgaze.words import DIGITS

_PUNCTUATION = regex.compile(rf"[\p{{P}}{regex.escape(string.punctuation)}]")
_DECIMAL_POINT = regex.compile(r"(?<=\d)\.(?=\d)")
_THOUSANDS = regex.compile(r"(?<=\d),(?=\d{3})")
_WORD = regex.compile(r"\p{Han}|[^\s\p{Han}]+")


def _words(text: str, punctuation: str = "") -> list[str]:
    """SQuAD's normalisation: lower case, no punctuation, no articles. Chinese goes by character."""
    words = _WORD.findall(_PUNCTUATION.sub(punctuation, text.lower()))
    return [word for word in words if word not in ("a", "an", "the")]


def _terms(text: str, punctuation: str = "") -> list[str]:
    """As `_words`, but 1.5 is not 15, 1,000 is 1000, and a lone "A" is an answer."""
    numbers_whole = _DECIMAL_POINT.sub("point", _THOUSANDS.sub("", text))
    return _words(numbers_whole, punctuation) or _PUNCTUATION.sub("", text.lower()).split()


def exact_match(answer: str, references: Sequence[str]) -> float:
    return float(any(_words(answer) == _words(reference) for reference in references))


def f1(answer: str, references: Sequence[str]) -> float:
    def against(reference: str) -> float:
        given, wanted = Counter(_words(answer)), Counter(_words(reference))
        if not (given and wanted):
            return float(given == wanted)
        return 2 * (given & wanted).total() / (given.total() + wanted.total())

    return max(map(against, references))


def contains(answer: str, references: Sequence[str]) -> float:
    """Whether a reference stands in the answer as whole words."""
    padded = f" {' '.join(_terms(answer, ' '))} "
    wanted = filter(None, (" ".join(_terms(reference, " ")) for reference in references))
    return float(any(f" {reference} " in padded for reference in wanted))


def vqa_accuracy(answer: str, references: Sequence[str]) -> float:
    """Antol et al. 2015: with ten references, 0 to 4 matches give 0, 0.3, 0.6, 0.9 and 1."""

    def normal(text: str) -> list[str]:
        return [DIGITS.get(word, word) for word in _terms(text)]

    matches = [normal(reference) == normal(answer) for reference in references]
    if len(matches) < 4:  # too few to leave one out and still reach three
        return float(any(matches))
    return sum(min((sum(matches) - left_out) / 3, 1) for left_out in matches) / len(matches)


ANSWER_METRICS: dict[str, Callable[[str, Sequence[str]], float]] = {
    "vqa": vqa_accuracy,
    "contains": contains,
    "f1": f1,
}


def recall(ranking: Sequence[str], gold: Collection[str], k: int) -> float:
    return len(set(ranking[:k]) & set(gold)) / len(set(gold))


def ndcg(ranking: Sequence[str], gold: Collection[str], k: int) -> float:
    discounts = [1 / math.log2(rank + 2) for rank in range(k)]
    gained = sum(discount for id, discount in zip(ranking, discounts, strict=False) if id in gold)
    return gained / sum(discounts[: len(set(gold))])
