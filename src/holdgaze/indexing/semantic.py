"""Cutting text where its meaning shifts."""

import numpy as np

from holdgaze.core.sentences import sentence_spans
from holdgaze.models import catalogue

# A shift is a gap among the widest fifth of those in the section.
_PERCENTILE = 80
# Sentences compared on each side of a gap, and the fewest in a piece.
_WINDOW = 2


def shifts(text: str, embedder: str) -> list[int]:
    """The offsets of the sentences that start a new topic."""
    spans = sentence_spans(text)
    gaps = range(_WINDOW, len(spans) - _WINDOW + 1)
    if len(gaps) < 2:
        return []
    vectors = catalogue.text_embedder(embedder).passages([text[start:end] for start, end in spans])

    def distance(gap: int) -> float:
        before, after = vectors[gap - _WINDOW : gap].sum(0), vectors[gap : gap + _WINDOW].sum(0)
        return float(1 - before @ after / (np.linalg.norm(before) * np.linalg.norm(after)))

    distances = {gap: distance(gap) for gap in gaps}
    threshold = np.percentile(list(distances.values()), _PERCENTILE)
    cuts: set[int] = set()
    for gap in sorted(gaps, key=distances.__getitem__, reverse=True):
        if distances[gap] > threshold and cuts.isdisjoint(range(gap - _WINDOW + 1, gap + _WINDOW)):
            cuts.add(gap)
    return [spans[gap][0] for gap in sorted(cuts)]
