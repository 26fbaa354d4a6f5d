"""Whether another file gives another answer."""

import re
from collections.abc import Callable, Iterator, Sequence

from holdgaze.answer.figures import FIGURE, figures, value
from holdgaze.answer.inquiry import Inquiry
from holdgaze.answer.quotes import news, say_the_same, stems
from holdgaze.answer.verdict import Verdict
from holdgaze.records import Citation, Hit
from holdgaze.words import DENIAL

_MOST_FILES = 2
_LONGEST_PHRASE = 2  # in words that the question lacks
_UNIT = re.compile(r" ?(?!(?:in|on|at|for|and|or|per|each|now|a)\b)([^\W\d])")
_MARGIN = 0.25  # in search's score: further down, a passage is about something else


def other_answers(
    inquiry: Inquiry,
    answer: str,
    cited: Citation,
    found: Sequence[Hit],
    judge: Callable[[Inquiry], Verdict],
) -> Iterator[tuple[str, Citation]]:
    """Each close rival from another file is read alone. `judge` answers from it, and verifies."""
    rivals: dict[str, Hit] = {}
    # If another passage named the cited one's subject, a rival must be about that subject too.
    subject = stems(cited.chain[-1].entity) if cited.chain and cited.chain[-1].id else set()
    for hit in (each for each in found if subject <= stems(each.text)):
        is_close = (
            _own_score(hit) >= _own_score(cited) - _MARGIN
            and hit.signals.get("unrivalled", 1) > 0.5
        )
        if is_close and hit.path != cited.path and cited.quote not in hit.text:
            rivals.setdefault(hit.path, hit)
    for hit in list(rivals.values())[:_MOST_FILES]:
        verdict = judge(inquiry.offering([hit]))
        backed = [claim for claim in verdict.claims if claim.citations]
        if verdict.passes and backed and differ(inquiry.question, answer, backed[0].text):
            yield backed[0].text, backed[0].citations[0]


def _own_score(hit: Hit) -> float:
    """A passage that the graph led to is about something else, however high it stands."""
    return hit.score - hit.signals.get("graph", 0)


def differ(question: str, one: str, other: str) -> bool:
    """Two sentences may word one fact differently, so only a figure or a denial parts them."""
    first, second = (_quantities(each, figures(question)) for each in (one, other))
    if first and second:
        if not (first.keys() <= second.keys() or second.keys() <= first.keys()):
            return True
        units = ((first[figure], second[figure]) for figure in first.keys() & second.keys())
        return any(ours and theirs and ours != theirs for ours, theirs in units)
    if bool(DENIAL.search(one)) != bool(DENIAL.search(other)):
        return True
    are_short = all(len(news(each, question)) <= _LONGEST_PHRASE for each in (one, other))
    return are_short and not say_the_same(question, one, other)


def _quantities(answer: str, asked: set[str]) -> dict[str, str]:
    """Each figure that the question lacks, and the first letter of the word after it: its unit."""
    return {
        value(figure): unit[1].lower() if (unit := _UNIT.match(answer, figure.end())) else ""
        for figure in FIGURE.finditer(answer)
        if value(figure) not in asked
    }
