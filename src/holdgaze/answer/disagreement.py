"""Whether another file gives another answer."""

from collections.abc import Callable, Iterator, Sequence

from holdgaze.answer.inquiry import Inquiry
from holdgaze.answer.quotes import say_the_same, stems
from holdgaze.answer.verdict import Verdict
from holdgaze.records import Citation, Hit

_MOST_FILES = 2
_MARGIN = 0.25  # in search's score: further down, a passage is about something else


def other_answers(
    inquiry: Inquiry,
    answer: str,
    cited: Sequence[Citation],
    found: Sequence[Hit],
    judge: Callable[[Inquiry], Verdict],
) -> Iterator[tuple[str, Citation]]:
    """Each close rival from another file is read alone. `judge` answers from it, and verifies."""
    paths = {citation.path for citation in cited}
    quoted = [citation.quote for citation in cited]
    rivals: dict[str, Hit] = {}
    for hit in found:
        is_close = hit.score >= cited[0].score - _MARGIN and hit.signals.get("unrivalled", 1) > 0.5
        if is_close and hit.path not in paths and not all(quote in hit.text for quote in quoted):
            rivals.setdefault(hit.path, hit)
    for hit in list(rivals.values())[:_MOST_FILES]:
        verdict = judge(inquiry.offering([hit]))
        backed = [claim for claim in verdict.claims if claim.citations]
        if verdict.passes and backed and _differ(inquiry.question, answer, backed[0].text):
            yield backed[0].text, backed[0].citations[0]


def _differ(question: str, one: str, other: str) -> bool:
    """Figures decide, if both have them: "20 euros" and "It costs €20" agree."""
    first, second = (
        {word for word in stems(each) - stems(question) if any(map(str.isdigit, word))}
        for each in (one, other)
    )
    if first and second:
        return not (first <= second or second <= first)
    return not say_the_same(question, one, other)
