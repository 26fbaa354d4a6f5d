"""Which passage a photo is of, and how surely."""

import math
from collections.abc import Sequence
from dataclasses import replace

from holdgaze.core.records import Hit
from holdgaze.search.ranking import SHARPNESS, photo_score

LIKELY = 0.5
_NOTHING = 0.5  # the photo's score at which a passage is as likely as that none is about it
_PER_LOG_ODDS = 0.2  # of the reranker's: "Where is this breed from?" is not asked of a wolf


def subjects(hits: Sequence[Hit]) -> list[Hit]:
    """Appraised hits, the likeliest first, with two more signals.

    `match` is the probability that the photo shows the passage's subject, and `file_match` that it
    shows any in its file. A copy of a passage, or another under the same heading, is no rival.
    """
    readiest = max((hit.signals.get("reranker", 0) for hit in hits), default=0)
    weighed = sorted(((_log_weight(hit, readiest), hit) for hit in hits), key=lambda e: -e[0])
    rivals: list[tuple[float, Hit]] = []
    for log_weight, hit in weighed:
        if log_weight > -math.inf and not any(_is_same(hit, other) for _, other in rivals):
            rivals.append((math.exp(min(log_weight, 500)), hit))
    total = math.exp(SHARPNESS * _NOTHING) + sum(weight for weight, _ in rivals)

    def signals(weight: float, hit: Hit) -> dict[str, float]:
        of_file = sum(own for own, other in rivals if other.path == hit.path)
        return {**hit.signals, "match": weight / total, "file_match": of_file / total}

    return [replace(hit, signals=signals(weight, hit)) for weight, hit in rivals]


def _log_weight(hit: Hit, readiest: float) -> float:
    """A passage with no heading goes by its words. A picture with no words tells nothing."""
    score = photo_score({"title_z": hit.signals.get("depicted_z", 0), **hit.signals})
    if not (score and "dense" in hit.signals):
        return -math.inf
    return SHARPNESS * score + _PER_LOG_ODDS * (hit.signals.get("reranker", 0) - readiest)


def _is_same(hit: Hit, other: Hit) -> bool:
    return (hit.title or hit.text) == (other.title or other.text)
