"""Which passage a photo is of, and how surely. Search, `auto` and the answer all go by this."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from holdgaze.core.records import Hit

LIKELY = 0.5
UNRELATED_Z = 2.6  # what the best of many unrelated texts reaches
# (what unrelated passages reach, the score for each unit above it). A typical right title (5), a
# near copy of a picture (0.8) or a code that only one passage has each outweigh the whole of the
# question's relevance.
_SIGNALS = {"title_z": (UNRELATED_Z, 1.0), "likeness": (0.53, 8.0), "read": (0.0, 1.5)}
_ASKED_WEIGHT = 0.65
_SHARPNESS = 3.0  # the log odds between two passages, for each unit of the photo's score
_NOTHING = 0.5  # the photo's score at which a passage is as likely as that none is about it
_PER_LOG_ODDS = 0.2  # of the reranker's: "Where is this breed from?" is not asked of a wolf


def photo_score(signals: Mapping[str, float]) -> float:
    """Score a passage's match with the photo. With no heading, it goes by its opening words."""
    # Any passage on the question's topic resembles the photo about as much as the question does.
    by_topic = _ASKED_WEIGHT * max(signals.get("asked_z", 0) - UNRELATED_Z, 0)
    signals = {"title_z": signals.get("depicted_z", 0) - by_topic, **signals}
    return sum(
        slope * max(signals.get(name, 0) - floor, 0) for name, (floor, slope) in _SIGNALS.items()
    )


def with_matches(hits: Sequence[Hit]) -> list[Hit]:
    """Add two signals to appraised hits.

    `match` is the probability that the photo shows the passage's subject, and `file_match` that it
    shows any in its file. A copy of a passage, or another under the same heading, is no rival.
    """
    readiest = max((hit.signals.get("reranker", 0) for hit in hits), default=0)
    weighed = [(_weight(hit, readiest), hit) for hit in hits]
    rivals = {_subject(hit): (weight, hit) for weight, hit in sorted(weighed, key=lambda e: e[0])}
    total = math.exp(_SHARPNESS * _NOTHING) + sum(weight for weight, _ in rivals.values())

    def signals(weight: float, hit: Hit) -> dict[str, float]:
        of_file = sum(own for own, other in rivals.values() if other.path == hit.path)
        return {**hit.signals, "match": weight / total, "file_match": max(of_file, weight) / total}

    return [replace(hit, signals=signals(weight, hit)) for weight, hit in weighed]


def with_rivalry(hits: Sequence[Hit]) -> Sequence[Hit]:
    """Add `unrivalled`: a hit's share of the match with the photo, against other files' subjects.

    The best of a thousand titles always matches well. Whether it is right shows in its lead.
    """
    weights = [_exp(_SHARPNESS * photo_score(hit.signals)) for hit in hits]
    files: dict[str, tuple[float, Hit]] = {}
    for weight, hit in sorted(zip(weights, hits, strict=True), key=lambda each: each[0]):
        if weight > 1:
            files[hit.path] = weight, hit
    if not files:
        return hits

    def share(weight: float, hit: Hit) -> float:
        own, best = files.get(hit.path, (weight, hit))
        rivals = {_subject(other): theirs for theirs, other in files.values()}
        rivals.pop(_subject(best), None)  # its own file, a copy, or another edition
        return own / (own + sum(rivals.values()))

    return [
        replace(hit, signals={**hit.signals, "unrivalled": share(weight, hit)})
        for weight, hit in zip(weights, hits, strict=True)
    ]


def _weight(hit: Hit, readiest: float) -> float:
    score = photo_score(hit.signals)
    if not (score and "dense" in hit.signals):  # a picture with no words tells nothing
        return 0.0
    return _exp(_SHARPNESS * score + _PER_LOG_ODDS * (hit.signals.get("reranker", 0) - readiest))


def _subject(hit: Hit) -> str:
    return hit.title or hit.text


def _exp(log_weight: float) -> float:
    return math.exp(min(log_weight, 500))  # a page of rare words in a photo would overflow
