"""Whether another file on the same thing says otherwise."""

from collections.abc import Iterator, Sequence

from holdgaze.core.quotes import Quote, names, quotes_in, quotes_of
from holdgaze.core.records import Citation, Hit, Version
from holdgaze.core.words import terms
from holdgaze.models.protocols import Verifier

MAX_SCORE_GAP = 0.25  # further down in search, a passage is about something else
MIN_SHARED_WORDS = 0.4  # of two sentences'
MIN_CONTRADICTION = 0.9


def contradictions(
    question: str, cited: Sequence[Citation], found: Sequence[Hit], verifier: Verifier | None
) -> Iterator[Quote]:
    """Find other files' sentences like the first citation, but for a figure or a denial."""
    first = cited[0]
    own = quotes_in(first)
    seen = {each.path for each in cited}  # an answer that cites both has compared them itself
    for hit in found:
        if hit.path in seen or is_ruled_out(question, first, hit) or name_other_parties(first, hit):
            continue
        pairs = ((ours, theirs) for ours in own for theirs in quotes_of(hit))
        pair = max(pairs, key=lambda pair: _likeness(*pair), default=None)
        if pair and _likeness(*pair) >= MIN_SHARED_WORDS and _differ(*pair, verifier):
            yield pair[1]
            seen.add(hit.path)


def as_relevant(cited: Citation, found: Sequence[Hit]) -> list[Hit]:
    return [hit for hit in found if _own_score(hit) >= _own_score(cited) - MAX_SCORE_GAP]


def versions(answers: Sequence[tuple[str, Citation]]) -> list[Version]:
    """Give each its document's date, and mark the one that is surely later than all the others."""
    dates = [citation.date for _, citation in answers]

    def is_latest(own: str | None) -> bool:
        earlier = [other for other in dates if own and other and own[: len(other)] > other]
        return len(earlier) == len(dates) - 1

    return [Version(text, cited, cited.date, is_latest(cited.date)) for text, cited in answers]


def _own_score(hit: Hit) -> float:
    """Leave out the graph's part: a passage that it led to is about something else."""
    return hit.score - hit.signals.get("graph", 0)


def name_other_parties(one: Hit, other: Hit) -> bool:
    """Tell whether each has a name in its headings or its opening that the other lacks."""
    return all(
        {word for word in names(f"{ours.title} {ours.origin.subject}") if word.isalpha()}
        - set(terms(theirs.with_origin))
        for ours, theirs in ((one, other), (other, one))
    )


def is_ruled_out(question: str, cited: Hit, other: Hit) -> bool:
    """Tell whether the question, or its photo, chose the cited document over the other."""
    chosen = cited.origin.terms.intersection(terms(question)).difference(terms(other.with_origin))
    return bool(chosen) or other.signals.get("unrivalled", 1) <= 0.5


def _likeness(one: Quote, other: Quote) -> float:
    first, second = ({word for word in each.stems if word.isalpha()} for each in (one, other))
    if one.header and one.text.partition("|")[0] != other.text.partition("|")[0]:
        return 0.0  # another item's row
    if len(first | second) < 2:
        return 0.0  # a date or a figure alone says nothing of what it is for
    return len(first & second) / len(first | second)


def _differ(one: Quote, other: Quote, verifier: Verifier | None) -> bool:
    first, second = ([f for f in each.figures if f.units or not f.is_word] for each in (one, other))
    if first and second:
        return all(
            any(not any(map(figure.matches, theirs)) for figure in ours)
            for ours, theirs in ((first, second), (second, first))
        )
    return bool(verifier and verifier.infer(one.prose, other.prose)[1] >= MIN_CONTRADICTION)
