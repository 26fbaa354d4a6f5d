"""Scores for one answer and for one ranking, each from 0 to 1."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from string import ascii_uppercase, punctuation

import regex
from rapidfuzz.distance import Levenshtein

from holdgaze.core.words import DIGITS
from holdgaze.evaluate import marking
from holdgaze.evaluate.datasets import Question

_PUNCTUATION = regex.compile(rf"[\p{{P}}{regex.escape(punctuation)}]")
_DECIMAL_POINT = regex.compile(r"(?<=\d)\.(?=\d)")
_THOUSANDS = regex.compile(r"(?<=\d),(?=\d{3})")
_NUMBER = regex.compile(r"(?:(?<!\w|\d\s+)[-−])?(?:\d*\.\d+|\d+)")  # in "5-10" there is no minus
_PARTS = regex.compile(r"&&|[,;&]|\band\b")
_LETTER = regex.compile(
    r"(?:(?i:the answer is|answer:?))?\W*(?:([A-Z])\b|([a-z])(?:[.):]|\W*$))", regex.MULTILINE
)
_WORD = regex.compile(r"\p{Han}|[^\s\p{Han}]+")
_ARTICLES = ("a", "an", "the")
_VQA_MARKS = ';/[]"{}()=+\\_-><@`,?!'
_OTHER_SCRIPTS_MARKS = regex.compile(r"(?![\x00-\x7f])\p{P}")  # which it never met
_VQA_NUMBERS = DIGITS | {"none": "0"}
# Those that VQA's script takes with or without their apostrophe. "It's" and "we're" are not.
_CONTRACTION = regex.compile(
    r"\w+(n't|'ve|'d've|n't've)|(they|you|it|there|wh\w+|how|some\w+)'(ll|d|re)|he'd"
    r"|(he|that|there|wh\w+|how|some\w+)'s|o'clock|ma'am|y'all"
)


def _words(text: str, gap: str = "") -> list[str]:
    """SQuAD's normalisation: lower case, no punctuation, no articles. Chinese goes by character."""
    words = _WORD.findall(_PUNCTUATION.sub(gap, text.lower()))
    return [word for word in words if word not in _ARTICLES]


def _terms(text: str, gap: str = "") -> list[str]:
    """As `_words`, but 1.5 is not 15, 1,000 is 1000, and a lone "A" is an answer."""
    numbers_whole = _DECIMAL_POINT.sub("point", _THOUSANDS.sub("", text))
    return _words(numbers_whole, gap) or _PUNCTUATION.sub("", text.lower()).split()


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
    matches = [_vqa_words(each) == _vqa_words(answer) for each in references]
    if len(matches) < 4:  # too few to leave one out and still reach three
        return float(any(matches))
    return sum(min((sum(matches) - left_out) / 3, 1) for left_out in matches) / len(matches)


def aokvqa_accuracy(answer: str, references: Sequence[str]) -> float:
    """Schwenk et al. 2022: a third for each match, with no reference left out."""
    matches = sum(_vqa_words(each) == _vqa_words(answer) for each in references)
    return min(matches / 3, 1) if len(references) >= 4 else float(matches > 0)


def _vqa_words(text: str) -> list[str]:
    """By the rules of VQA's own script. Colons, percent signs and most apostrophes stay."""
    text = " ".join(_OTHER_SCRIPTS_MARKS.sub("", text.lower()).split())
    groups_digits = regex.search(r"\d,\d", text)
    # A mark parts its words, unless it stands beside a space anywhere in the text.
    gaps = {
        mark: "" if groups_digits or f"{mark} " in text or f" {mark}" in text else " "
        for mark in _VQA_MARKS
    }
    words = regex.sub(r"\.(?!\d)", "", text.translate(str.maketrans(gaps))).split()
    words = [word.replace("'", "") if _CONTRACTION.fullmatch(word) else word for word in words]
    spelled = [_VQA_NUMBERS.get(word, word) for word in words]
    return [word for word in spelled if word not in _ARTICLES] or spelled


def hotpotqa_f1(answer: str, references: Sequence[str]) -> float:
    """As `f1`, but a yes or a no earns no credit for being part of a longer answer."""
    if any(_words(each) in (["yes"], ["no"], ["noanswer"]) for each in (answer, *references)):
        return exact_match(answer, references)
    return f1(answer, references)


def anls(answer: str, references: Sequence[str]) -> float:
    """Biten et al. 2019: one minus the edit distance for each character, or 0 from a half on."""
    distance = min(
        Levenshtein.normalized_distance(*(" ".join(each.lower().split()) for each in (answer, own)))
        for own in references
    )
    return 1 - distance if distance < 0.5 else 0.0


def evqa_match(answer: str, references: Sequence[str]) -> float:
    """Exact match; for an answer of several parts, joined by &&, a set IoU of at least a half."""

    def matches(reference: str) -> bool:
        if "&&" not in reference:
            return _words(answer) == _words(reference)
        given, wanted = (
            {tuple(_words(part)) for part in _PARTS.split(each.lower())} - {()}
            for each in (answer, reference)
        )
        return 2 * len(given & wanted) >= len(given | wanted)

    return float(any(map(matches, references)))


def within(answer: str, low: float, high: float) -> float:
    """InfoSeek's numbers: one in the range, or a range inside it or with an IoU of a half."""
    found = _NUMBER.findall(_THOUSANDS.sub("", answer))[:2]
    if not (numbers := [float(each.replace("−", "-")) for each in found]):
        return 0.0
    first, last = numbers[0], max(numbers)  # if the second is smaller, they are no range
    overlap, union = min(last, high) - max(first, low), max(last, high) - min(first, low)
    return float(low <= first <= last <= high or 2 * overlap >= union)


def right_choice(answer: str, choices: Sequence[str], letter: str) -> float:
    """The reply may give the option's letter or its text."""
    options = dict(zip(ascii_uppercase, choices, strict=False))
    bare = answer.strip(" .\n*")
    if bare not in options and (
        named := [key for key, text in options.items() if _terms(text) == _terms(bare)]
    ):
        return float(letter in named)
    match = _LETTER.match(answer.strip())
    return float(bool(match) and (match[1] or match[2]).upper() == letter)


def rouge(answer: str, references: Sequence[str], kind: str = "rougeL") -> float:
    """The F measure against the best reference, from Google's `rouge-score`."""
    from rouge_score.rouge_scorer import RougeScorer

    return float(RougeScorer([kind]).score_multi(references, answer)[kind].fmeasure)


# These score an answer as `ask` gives it. The others score a phrase, whether or not it is withheld.
OF_PROSE = ("rouge-l", "rouge-1", "value", "facts")
_BY_REFERENCES: dict[str, Callable[[str, Sequence[str]], float]] = {
    "vqa": vqa_accuracy,
    "aokvqa": aokvqa_accuracy,
    "contains": contains,
    "f1": f1,
    "exact_match": exact_match,
    "hotpotqa": hotpotqa_f1,
    "anls": anls,
    "evqa": evqa_match,
    "infoseek": exact_match,
    "rouge-l": rouge,
    "rouge-1": partial(rouge, kind="rouge1"),
}
_AS_A_READER = {"value": marking.holds_value, "facts": marking.holds_facts}


def score(
    metric: str,
    question: Question,
    answer: str,
    *,
    abstained: bool = False,
    with_verdict: bool = True,
) -> float:
    """Where there is no answer, only an abstention is right."""
    if not question.answers:
        return float(abstained)
    if abstained and metric in OF_PROSE:
        return 0.0
    if question.choices:
        return right_choice(answer, question.choices, question.answers[0])
    if question.bounds:
        return within(answer, *question.bounds)
    if metric in (*_AS_A_READER, "contains"):
        said = marking.verdict_of(answer, question.question)
        if {" ".join(_words(each)) for each in question.answers} in ({"yes"}, {"no"}):
            return float([said] == _words(question.answers[0]))
        if with_verdict and question.verdict and said != question.verdict:
            return 0.0
    if metric in _AS_A_READER:
        return float(_AS_A_READER[metric](answer, question))
    return _BY_REFERENCES[metric](answer, question.answers)


def recall(ranking: Sequence[str], gold: Collection[str], k: int) -> float:
    return len(set(ranking[:k]) & set(gold)) / len(set(gold))


def reciprocal_rank(ranking: Sequence[str], gold: Collection[str], k: int) -> float:
    return next((1 / rank for rank, id in enumerate(ranking[:k], 1) if id in gold), 0.0)


def ndcg(ranking: Sequence[str], grades: Mapping[str, float], k: int) -> float:
    """A passage's gain is its grade, as in trec_eval."""

    def discounted(gains: Sequence[float]) -> float:
        return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains[:k], 1))

    ideal = sorted(grades.values(), reverse=True)
    return discounted([grades.get(id, 0) for id in ranking]) / discounted(ideal)
