"""Whether another file on the same thing says otherwise."""

from collections.abc import Iterator, Sequence, Set

from holdgaze.core import entities
from holdgaze.core.quotes import Quote, quotes_in, quotes_of
from holdgaze.core.records import Citation, Hit, Version
from holdgaze.core.words import stems, terms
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
        if hit.path in seen or not is_on_the_same_matter(question, first, hit):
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


def is_on_the_same_matter(question: str, cited: Citation, other: Hit) -> bool:
    """Say no if they have other parties, or if the question or its photo chose between them."""
    codes = {word for word in terms(cited.title) if not word.isalpha()}  # as of a model or a unit
    labels = cited.origin.terms | codes
    chosen = labels.intersection(terms(question)).difference(terms(other.with_origin))
    is_outmatched = other.signals.get("unrivalled", 1) <= 0.5
    return not (chosen or is_outmatched or _have_other_parties(cited, other))


def _have_other_parties(cited: Citation, other: Hit) -> bool:
    """Tell whether each is about a party or a product that the other doesn't name.

    That is a name in its title, or in an opening of the same form, as in two contracts. A memo's
    opening names its author, and the cited sentence may name the answer.
    """
    openings = [stems(hit.origin.subject) for hit in (cited, other)]
    are_alike = _shared(*openings) >= MIN_SHARED_WORDS and cited.origin.subject not in cited.quote
    return all(
        _parties(ours, in_opening=are_alike) - set(terms(theirs.with_origin))
        for ours, theirs in ((cited, other), (other, cited))
    )


def _parties(hit: Hit, *, in_opening: bool) -> set[str]:
    """Find its names in running text, since any word of a title may have a capital."""
    subject, body = hit.origin.subject, hit.text.removeprefix(hit.title)
    labels = terms(
        f"{hit.origin.name} {hit.origin.title} {hit.title} {subject if in_opening else ''}"
    )
    named = terms(" ".join([*entities.names(subject), *entities.names(body)]))
    return {word for word in named if word.isalpha() and word in labels}


def _shared(first: Set[str], second: Set[str]) -> float:
    return len(first & second) / (len(first | second) or 1)


def _likeness(one: Quote, other: Quote) -> float:
    first, second = ({word for word in each.stems if word.isalpha()} for each in (one, other))
    if one.header and one.text.partition("|")[0] != other.text.partition("|")[0]:
        return 0.0  # another item's row
    if len(first | second) < 2:
        return 0.0  # a date or a figure alone says nothing of what it is for
    return _shared(first, second)


def _differ(one: Quote, other: Quote, verifier: Verifier | None) -> bool:
    first, second = ([f for f in each.figures if f.units or not f.is_word] for each in (one, other))
    if first and second:
        return all(
            any(not any(map(figure.matches, theirs)) for figure in ours)
            for ours, theirs in ((first, second), (second, first))
        )
    return bool(verifier and verifier.infer(one.prose, other.prose)[1] >= MIN_CONTRADICTION)
