"""Finding the sentences that could back a claim, before the NLI model judges them."""

from collections import Counter
from collections.abc import Iterator, Sequence

import regex

from holdgaze.answer.quotes import Quote, quotes_of
from holdgaze.answer.similarity import Similarity
from holdgaze.core.language import language_of
from holdgaze.core.quantities import Quantity, quantities
from holdgaze.core.records import Hit
from holdgaze.core.words import stems, terms

_CAPITALISED = regex.compile(r"\b\p{Lu}[\p{L}\p{N}-]+|\b\d{4}\b")
_MOST_QUOTES = 6
_MEANING, _FIGURE = 2.0, 0.3  # for the cosine and for each figure, beside the share of words
_NEARLY_ALL = 0.8  # of a claim's words in one sentence: the embedder is then not needed
_WORTH_ADDING = 0.12  # of them, for a further sentence


def names(text: str) -> set[str]:
    """Capitalised words and years. Many are no names, so one counts only against a label."""
    return {term for word in _CAPITALISED.findall(text) for term in terms(word)}


def figures_in(quote: Quote) -> list[Quantity]:
    """Without a lone "one" or "first", which nearly any text has."""
    found = quantities(quote.prose, language_of(quote.hit.text))
    return [each for each in found if each.units or not (each.is_word and each.value == 1)]


class Quotable:
    """The sentences of one question's evidence."""

    def __init__(self, hits: Sequence[Hit], similarity: Similarity | None) -> None:
        self._similarity = similarity
        self._quotes = [quote for hit in hits for quote in quotes_of(hit)]
        headers = {quote.header for quote in self._quotes}
        self._quotes = [each for each in self._quotes if each.text not in headers]
        self._holders = Counter(word for quote in self._quotes for word in quote.stems)
        self._labels = {hit.path: hit.origin.terms | names(hit.title) for hit in hits}
        self._words = {path: set(label) for path, label in self._labels.items()}
        for hit in hits:
            self._words[hit.path].update(terms(hit.text))

    def attempts(self, claim: str, figures: Sequence[Quantity], hint: str) -> Iterator[list[Quote]]:
        """Sets of quotes to try, the narrowest first. `hint`'s words settle ties."""
        words, hinted = stems(claim), stems(hint)
        weights = {word: 1 / (1 + self._holders[word]) ** 0.5 for word in words}
        total = sum(weights.values()) or 1

        def share(held: set[str]) -> float:
            return sum(weights[word] for word in held & words) / total

        def held(quote: Quote) -> set[Quantity]:
            return {each for each in figures if any(map(each.matches, figures_in(quote)))}

        rivals = self._rivals(claim)
        if not (quotes := [each for each in self._quotes if each.hit.path not in rivals]):
            return
        fit = {
            quote: share(quote.stems)
            + share(stems(quote.hit.title) | stems(quote.hit.origin.name) - quote.stems) / 2
            + _FIGURE * len(held(quote))
            + len(hinted & quote.stems) / 1000
            for quote in quotes
        }
        if self._similarity and max(share(each.stems) for each in quotes) < _NEARLY_ALL:
            texts = [f"{each.hit.title}\n{each.prose}".strip() for each in quotes]
            for quote, cosine in zip(quotes, self._similarity(claim, texts), strict=True):
                fit[quote] += _MEANING * cosine
        best, *others = sorted(quotes, key=lambda quote: -fit[quote])

        cover = [best]
        while len(cover) < _MOST_QUOTES:
            has = set().union(*(each.stems for each in cover))
            has_figures = set().union(*map(held, cover))
            gains = {
                quote: share(quote.stems - has) + len(held(quote) - has_figures) + fit[quote] / 100
                for quote in others
            }
            if not gains or gains[gainer := max(gains, key=gains.__getitem__)] < _WORTH_ADDING:
                break
            cover.append(gainer)
        yield [best]
        yield [each for each in cover if each is best or held(each) - held(best)]
        yield cover
        for second in others[:1]:
            yield [second] if len(cover) > 1 else [best, second]
        if not best.header:  # an NLI model takes a value from the neighbouring row
            around = [each for each in quotes if each.hit is best.hit and not each.header]
            at = around.index(best)
            yield list(dict.fromkeys([*cover, *around[max(at - 2, 0) : at + 2]]))

    def _rivals(self, claim: str) -> set[str]:
        """Documents about another party or year than the one that the claim names."""
        named = names(claim)
        own = {path: named & words for path, words in self._words.items()}
        return {
            path
            for path in own
            for other, label in self._labels.items()
            if (own[other] - own[path]) & label
            and not (own[path] - own[other]) & self._labels[path]
            and own[path] <= own[other]
        }
