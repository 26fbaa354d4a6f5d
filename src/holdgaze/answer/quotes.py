"""Finding the sentences and rows that could back a claim, before the NLI model judges them."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from heapq import nlargest

from holdgaze.core.language import ENGLISH
from holdgaze.core.quantities import Quantity, quantities
from holdgaze.core.quotes import Quote, names, quotes_of
from holdgaze.core.records import Hit
from holdgaze.core.words import stems, terms
from holdgaze.models.protocols import Embedder
from holdgaze.store import Vector

MAX_QUOTES = 6
MIN_SHARE_ADDED = 0.1  # of a claim's words, for a further quote
MIN_SHARE_COPIED = 0.8  # of them in one sentence, for the embedder not to be needed


class QuoteFinder:
    """The sentences and rows of one prompt's passages."""

    def __init__(self, hits: Sequence[Hit], embedder: Embedder) -> None:
        quotes = [quote for hit in hits for quote in quotes_of(hit)]
        headers = {quote.header for quote in quotes}
        self._quotes = [each for each in quotes if each.text not in headers]
        self._holders = Counter(word for quote in self._quotes for word in quote.stems)
        self._labels = {hit.path: hit.origin.terms | names(hit.title) for hit in hits}
        self._words = {path: set(label) for path, label in self._labels.items()}
        for hit in hits:
            self._words[hit.path].update(terms(hit.text))
        self._embedder = embedder

    def cover(self, claim: str, figures: Sequence[Quantity], question: str) -> list[Quote]:
        """Find the quote most like the claim, then those that have the rest of it."""
        weights = {word: (1 + self._holders[word]) ** -0.5 for word in stems(claim)}
        asked, said, rivals = stems(question), set(terms(claim)), self._rivals(claim)

        def share(words: set[str]) -> float:
            return sum(weights.get(word, 0) for word in words) / (sum(weights.values()) or 1)

        held = {
            quote: {each for each in figures if any(map(each.has_digits_of, quote.figures))}
            for quote in self._quotes
            if quote.hit.path not in rivals
        }
        fit = {
            quote: share(quote.stems)
            + share(stems(f"{quote.hit.title} {quote.hit.origin.name}") - quote.stems) / 2
            + len(held[quote]) / 3
            + len(asked & quote.stems) / 1000  # these two settle ties
            - len(quote.terms - said) / 100_000  # as between "is" and "is not"
            for quote in held
        }
        if fit and max(share(quote.stems) for quote in fit) < MIN_SHARE_COPIED:
            cosines = self._vectors @ self._embedder.passages([claim])[0]  # (quotes,)
            for quote, cosine in zip(self._quotes, cosines, strict=True):
                if quote in fit:
                    fit[quote] += 2 * float(cosine)
        cover = sorted(fit, key=fit.__getitem__)[-1:]
        while cover and len(cover) < MAX_QUOTES:
            words = set().union(*(quote.stems for quote in cover))
            covered = set().union(*(held[quote] for quote in cover))
            gains = {q: share(q.stems - words) + len(held[q] - covered) + fit[q] / 100 for q in fit}
            if gains[best := max(gains, key=gains.__getitem__)] < MIN_SHARE_ADDED or best in cover:
                break
            cover.append(best)
        return cover

    def with_figure(self, figure: Quantity, claim: str) -> list[Quote]:
        """Find the quote that has a figure, or whose heading does: the one most like the claim."""
        titles = {quote.hit.title for quote in self._quotes}
        in_title = {title: quantities(title, ENGLISH) for title in titles}
        holders = [
            q
            for q in self._quotes
            if any(figure.is_given_by(f, q.hit.text) for f in [*q.figures, *in_title[q.hit.title]])
        ]
        return nlargest(
            1, holders, key=lambda q: len(stems(claim) & stems(f"{q.hit.title} {q.prose}"))
        )

    def with_neighbours(self, cover: Sequence[Quote]) -> list[Quote]:
        """Add the sentences round the first. An NLI model would take a value from the next row."""
        if not cover:
            return []
        prose = [each for each in self._quotes if each.hit is cover[0].hit and not each.header]
        at = prose.index(cover[0]) if cover[0] in prose else None
        return [*dict.fromkeys([*cover, *([] if at is None else prose[max(at - 2, 0) : at + 2])])]

    def words_of(self, quotes: Sequence[Quote]) -> set[str]:
        """Give the words of all that was read of these quotes' documents."""
        return {word for quote in quotes for word in self._words.get(quote.hit.path, ())}

    @cached_property
    def _vectors(self) -> Vector:
        return self._embedder.passages([f"{q.hit.title}\n{q.prose}".strip() for q in self._quotes])

    def _rivals(self, claim: str) -> set[str]:
        """Find the documents about another party or year than the one that the claim names."""
        named = {path: names(claim) & label for path, label in self._labels.items()}
        return {
            path
            for path, own in named.items()
            if any(own < other and not other <= self._words[path] for other in named.values())
        }
