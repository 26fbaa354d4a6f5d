"""Marking an answer in prose as a reader would: by its verdict, its figures and its facts."""

import math
from collections.abc import Iterator

import regex
from rapidfuzz.distance import Prefix

from holdgaze.core.language import ENGLISH, language_of
from holdgaze.core.quantities import Quantity, quantities, with_digits
from holdgaze.core.sentences import is_row
from holdgaze.core.words import fold
from holdgaze.evaluate.datasets import Question

_YES = ("yes", "ja", "oui", "si", "sim", "да", "是", "是的")
_NO = ("no", "nein", "nee", "non", "nao", "нет", "不", "不是")
_VERDICT = regex.compile(
    r"(?m)(?:^|[.!?:。] |[.!。])[ *_]*(?:(?:so|therefore|thus),? )?(?:the answer is:? )?[*_\"]*"
    r"(?:(?P<yes>\L<yes>)|\L<no>)[*_\"]*(?:[,;:!。—]|\.(?! ?\d)| [-–—]|\s*$)",
    yes=_YES,
    no=_NO,
)
_AUXILIARY = regex.compile(r"(can|may|do|does|did|is|are|was|were|will|must|should) [^.?!]*\?\s*$")
_FALL = regex.compile(r"(?i)\b(?:fell|fall|decreas|declin|drop|down|lower|less|loss|reduc|negativ)")
_FIGURE = regex.compile(r"(?P<minus>[-−(])?\p{Sc}? ?(?P<digits>\d+(?:,\d{3})*(?:\.\d+)?)\)? ?%?")
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
_ROUNDING = 0.005  # the share by which a figure with fewer digits than the reference may differ
_MOST_ROWS, _MOST_NUMBERS = 4, 20  # an answer with more lists the table
_TOKEN = regex.compile(r"\d+(?:\.\d+)*|\p{Han}|[^\W\d_\p{Han}]+")
_THOUSANDS = regex.compile(r"(?<=\d),(?=\d{3})")
_LONGEST_PARTICLE, _LONGEST_ENDING, _SHORTEST_STEM = 3, 3, 4  # letters


def verdict_of(answer: str, question: str = "") -> str | None:
    """Find whether it says yes or no: outright, or as "You can't" does to "Can I?"."""
    text = fold(answer).replace("’", "'")
    if said := {"yes" if found["yes"] else "no" for found in _VERDICT.finditer(text)}:
        return said.pop() if len(said) == 1 else None
    if not (asked := _AUXILIARY.match(regex.split(r"[.!,] ", fold(question))[-1])):
        return None
    first = regex.split(r"[.!] ", text)[0].replace("won't", "will not").replace("can't", "cannot")
    echo = regex.search(rf"\byou {asked[1]}( ?not|n't)?\b", first)
    return echo and ("no" if echo[1] else "yes")


def holds_value(answer: str, question: Question) -> bool:
    """Tell whether it gives any one of the references. Listing a table doesn't count."""
    given = quantities(answer, language_of(answer))
    if sum(map(is_row, answer.splitlines())) > _MOST_ROWS or len(given) > _MOST_NUMBERS:
        return False
    return any(
        any(_is_the_figure(each, figure, answer, question) for each in given)
        if (figure := _FIGURE.fullmatch(reference.strip()))
        else _holds_words(answer, reference, question.question)
        for reference in question.answers or ()
    )


def holds_facts(answer: str, question: Question) -> bool:
    """Tell whether it gives every reference. Bars part the spellings of one, which may be stems."""
    text = f" {' '.join(_tokens(answer))} "

    def holds(spelling: str) -> bool:
        if not (words := _tokens(spelling)):
            return False
        # 12 is not in 120, nor six in sixty.
        before, after = (
            " " if with_digits(word)[0].isdigit() else "" for word in (words[0], words[-1])
        )
        return f"{before}{' '.join(words)}{after}" in text

    return all(any(map(holds, fact.split("|"))) for fact in question.answers or ())


def _is_the_figure(given: Quantity, figure: regex.Match, answer: str, question: Question) -> bool:
    wanted = float(figure["digits"].replace(",", ""))
    if figure["minus"]:
        is_bracketed = regex.search(rf"\(\W*{regex.escape(given.written.split('×')[0])}", answer)
        if not (given.value < 0 or is_bracketed or _FALL.search(answer)):
            return False
    elif given.value < 0:
        return False
    decimals = len(figure["digits"].partition(".")[2].rstrip("0"))
    is_scaled = abs(int(given.written.rpartition("×")[2])) > 1  # as "5.63 million" is
    for value in _in_the_references_unit(abs(given.value), question):
        if decimals and abs(value - wanted) <= 0.5 / 10**decimals:
            return True
        if math.isclose(value, wanted, rel_tol=_ROUNDING if decimals or is_scaled else 1e-9):
            return True
    return False


def _in_the_references_unit(value: float, question: Question) -> Iterator[float]:
    """Yield it as it is, and in any scale that the set or the question names."""
    yield value
    named = (question.unit or question.question).lower()
    yield from (value / factor for name, factor in _SCALES.items() if name in named)


def _holds_words(answer: str, reference: str, question: str) -> bool:
    """Allow other endings, and do without the reference's particles and the question's words."""
    given, wanted = (_tokens(with_digits(fold(text), ENGLISH)) for text in (answer, reference))
    if not wanted or f" {' '.join(wanted)} " in f" {' '.join(given)} ":
        return bool(wanted)
    words = [word for word in wanted if not _is_particle(word, reference)]
    new = set(words).difference(_tokens(question))
    return bool(new) and all(any(_is_inflected(word, other) for other in given) for word in new)


def _is_particle(word: str, reference: str) -> bool:
    is_short = word.isascii() and word.isalpha() and len(word) <= _LONGEST_PARTICLE
    return is_short and word not in (*_NO, "not") and word in reference.split()[:1]


def _is_inflected(word: str, other: str) -> bool:
    stem = Prefix.similarity(word, other)
    is_near = stem >= max(_SHORTEST_STEM, max(len(word), len(other)) - _LONGEST_ENDING)
    return word == other or (word.isalpha() and is_near)


def _tokens(text: str) -> list[str]:
    return list(_TOKEN.findall(_THOUSANDS.sub("", fold(text))))
