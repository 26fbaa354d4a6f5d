"""Scoring passages that are given rather than found, as a search of their corpus would.

Embedding the whole corpus for that would take far longer than answering. Only its word counts are
needed, for BM25, and the vectors of the passages at hand.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial

from holdgaze.core.pictures import Picture
from holdgaze.core.records import Hit, Passage
from holdgaze.core.words import terms
from holdgaze.indexing.embedding import embed
from holdgaze.models.protocols import Reranker
from holdgaze.search.ranking import fuse, rerank
from holdgaze.search.signals import make_probes, unscored_hits, word_matches
from holdgaze.store import Entry, Manifest

_K1, _B = 1.2, 0.75  # as in the store


class Scorer:
    def __init__(
        self, corpus: Iterable[str], manifest: Manifest, reranker: Reranker | None
    ) -> None:
        self._manifest, self._reranker = manifest, reranker
        self._passages_with: Counter[str] = Counter()
        lengths = []
        for words in map(terms, corpus):
            self._passages_with.update(set(words))
            lengths.append(len(words))
        self._count = len(lengths)
        self._mean_length = sum(lengths) / len(lengths)

    def hits(
        self, passages: Sequence[Passage], query: str, pictures: Sequence[Picture]
    ) -> list[Hit]:
        """In the order given. Each passage needs an id of its own."""
        if not passages:
            return []
        described = any(passage.picture for passage in passages)
        entries = [Entry(passage, {}) for passage in passages]
        hits = fuse(
            unscored_hits(
                embed(self._manifest, entries, with_titles=bool(pictures)),
                make_probes(self._manifest, query, pictures, described=described),
                word_matches(partial(self._bm25, passages), self._count, query, pictures),
                pictures,
            )
        )
        if self._reranker:
            hits = rerank(hits, query, self._reranker)
        by_id = {hit.id: hit for hit in hits}
        return [by_id[passage.id] for passage in passages]

    def _bm25(self, passages: Sequence[Passage], query: str) -> dict[str, float]:
        scores = {}
        asked = set(terms(query))
        for passage in passages:
            counts = Counter(terms(passage.text))
            if shared := asked & counts.keys():
                damping = _K1 * (1 - _B + _B * counts.total() / self._mean_length)
                scores[passage.id] = sum(
                    math.log((self._count + 1) / (self._passages_with[word] + 0.5))
                    * (_K1 + 1)
                    * counts[word]
                    / (counts[word] + damping)
                    for word in shared
                )
        return scores
