"""Marking an answer in prose as a reader would: by its verdict, its figures and its facts."""

import math
from collections.abc import Iterator
from itertools import pairwise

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
    r"(?:(?P<yes>\L<yes>)|\L<no>)[*_\"]*(?:[,;:!。—]|\.(?! ?\d)| [-–—(\[]|\s*$|(?<=yes) )",
    yes=_YES,
    no=_NO,
)
_AUXILIARY = regex.compile(r"(can|may|do|does|did|is|are|was|were|will|must|should) [^.?!]*\?\s*$")
_FALL = regex.compile(r"(?i)\b(?:fell|fall|decreas|declin|drop|down|lower|less|loss|reduc|negativ)")
_NEGATION = r"(?: ?not|n't| never| no longer)\b"
_FIGURE = regex.compile(
    r"(?P<minus>[-−(])?\p{Sc}? ?(?P<digits>\d+(?:,\d{3})*(?:\.\d+)?)\)? ?"
    r"(?:%|(?P<scale>thousand|million|billion))?"
)
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
_ROUNDING = 0.005  # the share by which a figure with fewer digits than the reference may differ
_MOST_ROWS, _MOST_NUMBERS = 4, 20  # an answer with more lists the table
_TOKEN = regex.compile(r"\d+(?:\.\d+)*|\p{Han}|[^\W\d_\p{Han}]+")
_NO_PART_OF_A_VALUE = regex.compile(
    r"(?<=\d)(?:,(?=\d{3})|\.0+\b(?!\.\d)|(?:st|nd|rd|th)(?: of)?\b)"
)
_ARTICLE = regex.compile(r"the|an?|d(?:e[rmns]|ie|as)|ein\w{0,2}|el|l[aeo]s?|una?|in|on|at|by")
_ENDINGS = {"", "s", "es", "e", "en", "em", "er", "ed", "ing", "y", "ies"}
_LONGEST_ENDING, _SHORTEST_STEM = 3, 4  # letters


def verdict_of(answer: str, question: str = "") -> str | None:
    """Find whether it says yes or no: outright, or as "You can't" does to "Can I?"."""
    text = fold(answer).replace("’", "'")
    if said := {"yes" if found["yes"] else "no" for found in _VERDICT.finditer(text)}:
        return said.pop() if len(said) == 1 else None
    if not (asked := _AUXILIARY.match(regex.split(r"[.!,] ", fold(question))[-1])):
        return None
    first = regex.split(r"[.!] ", text)[0].replace("won't", "will not").replace("can't", "cannot")
    if echo := regex.search(rf"\byou {asked[1]}({_NEGATION}|\b)", first):
        return "no" if echo[1] else "yes"
    # As "The minibar is not paid for" does to "Is the minibar paid for?".
    is_restated = set(_tokens(asked[0])[1:]) <= set(_tokens(first))
    return ("no" if regex.search(_NEGATION, first) else "yes") if is_restated else None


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
        # 12 is not in 120, six in sixty, nor "no" in "notice". Only a longer word can be a stem.
        first, last = (with_digits(word) for word in (words[0], words[-1]))
        is_a_part = (first.isalpha() and len(first) > _SHORTEST_STEM) or spelling.startswith("n't")
        is_short = len(last) < (_SHORTEST_STEM if len(words) == 1 else 2)
        end = " " if last[0].isdigit() else "s? " if is_short else ""
        return bool(
            regex.search(f"{'' if is_a_part else ' '}{regex.escape(' '.join(words))}{end}", text)
        )

    return all(any(map(holds, fact.split("|"))) for fact in question.answers or ())


def _is_the_figure(given: Quantity, figure: regex.Match, answer: str, question: Question) -> bool:
    wanted = float(figure["digits"].replace(",", ""))
    if figure["minus"]:
        is_bracketed = regex.search(rf"\(\W*{regex.escape(given.written.split('×')[0])}", answer)
        if not (given.value < 0 or is_bracketed or _FALL.search(answer)):
            return False
    elif given.value < 0:
        return False
    decimals = 0 if wanted.is_integer() else len(figure["digits"].partition(".")[2])
    is_scaled = given.scale > 1  # as "5.63 million" is
    for value in _in_the_references_unit(
        abs(given.value), figure["scale"] or question.unit or question.question
    ):
        if decimals and abs(value - wanted) <= 0.5 / 10**decimals:
            return True
        if math.isclose(value, wanted, rel_tol=_ROUNDING if decimals or is_scaled else 1e-9):
            return True
    return False


def _in_the_references_unit(value: float, unit: str) -> Iterator[float]:
    """Yield it as it is, and in any scale that `unit` names."""
    yield value
    yield from (value / factor for name, factor in _SCALES.items() if name in unit.lower())


def _holds_words(answer: str, reference: str, question: str) -> bool:
    """Allow other endings, and do without the reference's particles and the question's words."""
    given, wanted = (_tokens(with_digits(fold(text), ENGLISH)) for text in (answer, reference))
    if not wanted or f" {' '.join(wanted)} " in f" {' '.join(given)} ":
        return bool(wanted)
    new = set(wanted[bool(_ARTICLE.fullmatch(wanted[0])) :]).difference(_tokens(question))
    if not (new and all(any(_is_inflected(word, other) for other in given) for word in new)):
        return False
    # Of several numbers, the one that counts stands beside its unit or its month.
    pairs = [{*pair} for pair in pairwise(wanted) if any(word[0].isdigit() for word in pair)]
    has_no_others = {word for word in given if word[0].isdigit()} <= set(wanted)
    return has_no_others or not pairs or any({*pair} in pairs for pair in pairwise(given))


def _is_inflected(word: str, other: str) -> bool:
    stems = range(_SHORTEST_STEM, Prefix.similarity(word, other) + 1) if word.isalpha() else ()
    endings = ({word[stem:], other[stem:]} for stem in stems)
    return word == other or any(
        pair <= _ENDINGS if word.isascii() else max(map(len, pair)) <= _LONGEST_ENDING
        for pair in endings
    )


def _tokens(text: str) -> list[str]:
    return list(
        _TOKEN.findall(_NO_PART_OF_A_VALUE.sub("", fold(text)).replace("cannot", "can not"))
    )
