"""How far to believe passages, and how many to give the generator."""

import math
from collections.abc import Sequence

from holdgaze.core.records import Hit

_MOST = 5
_MARGIN = 0.1


def probability(log_odds: float) -> float:
    """The sigmoid, in a form that can't overflow."""
    return (1 + math.tanh(log_odds / 2)) / 2


def logit(probability: float, floor: float = 1e-4) -> float:
    """Give the log odds, of a probability that is kept `floor` away from 0 and 1."""
    probability = min(max(probability, floor), 1 - floor)
    return math.log(probability / (1 - probability))


def with_odds_times(probability: float, factor: float) -> float:
    return probability * factor / (probability * factor + 1 - probability)


def is_answering(hit: Hit) -> bool:
    """Tell whether the reranker has read it, and finds it likelier than not to answer."""
    return hit.signals.get("reranker", -1) >= 0


def in_reading_order(hit: Hit) -> tuple[int, str]:
    """Sort a file's passages by this. Their ids end in their numbers, and 10 comes after 2."""
    return len(hit.id), hit.id


def to_offer(found: Sequence[Hit], k: int | None) -> list[Hit]:
    """What every method gets of a search: `k` hits, or else as many as are worth reading."""
    return list(found[:k]) if k else worth_reading(found)


def worth_reading(hits: Sequence[Hit], most: int = _MOST, margin: float = _MARGIN) -> list[Hit]:
    """The best hit and its close rivals. Each needless passage makes a small model read worse."""
    chosen: list[Hit] = []
    for hit in hits[:most]:
        if hit.score >= hits[0].score - margin and not any(_same(hit, other) for other in chosen):
            chosen.append(hit)
    return chosen


def _same(hit: Hit, other: Hit) -> bool:
    """A copy of a file, or a picture file that a document also shows."""
    is_copy = hit.text == other.text and hit.origin.subject == other.origin.subject
    return is_copy or (hit.picture is not None and hit.picture == other.picture)
