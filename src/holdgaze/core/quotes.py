"""A passage's sentences and rows: what is cited."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import regex

from holdgaze.core.language import language_of
from holdgaze.core.quantities import Quantity, quantities
from holdgaze.core.records import Citation, Hit, values_of
from holdgaze.core.sentences import is_row, sentence_spans, with_column_names
from holdgaze.core.words import new_stems, stems, terms

_CAPITALISED = regex.compile(r"\b\p{Lu}[\p{L}\p{N}-]+|\b\d{4}\b")


@dataclass(frozen=True, eq=False)
class Quote:
    hit: Hit
    start: int
    end: int
    header: str = ""  # of a table's row

    @property
    def text(self) -> str:
        return self.hit.text[self.start : self.end]

    @property
    def prose(self) -> str:
        return with_column_names(self.text, self.header) if self.header else self.text

    @cached_property
    def terms(self) -> set[str]:
        return set(terms(self.prose))

    @cached_property
    def stems(self) -> set[str]:
        return stems(self.prose)

    @cached_property
    def figures(self) -> list[Quantity]:
        """List its quantities, without a lone "one" or "first", which nearly any text has."""
        found = quantities(self.prose, language_of(self.hit.text))
        return [each for each in found if each.units or not (each.is_word and each.value == 1)]

    def citation(self, n: int, support: float) -> Citation:
        hit = self.hit
        own = tuple(each for each in hit.regions if each.start < self.end and each.end > self.start)
        first, last = (hit.text.count("\n", 0, at) for at in (self.start, self.end - 1))
        lines = tuple(each * (first <= at <= last) for at, each in enumerate(hit.line_numbers))
        located = values_of(replace(hit, regions=own or hit.regions, line_numbers=lines))
        return Citation(**located, n=n, quote=self.text, support=round(support, 3))


def quotes_of(hit: Hit) -> list[Quote]:
    """List them in order. The headings are a quote only where there is nothing under them."""
    skip = len(hit.title) if hit.text.startswith(hit.title) and hit.text != hit.title else 0
    quotes: list[Quote] = []
    header = ""
    for start, end in sentence_spans(hit.text[skip:]):
        text = hit.text[skip + start : skip + end]
        if quotes and "\n\n" in hit.text[quotes[-1].end : skip + start]:
            header = ""  # a new table
        quotes.append(Quote(hit, skip + start, skip + end, header if is_row(text) else ""))
        header = (header or text) if is_row(text) else ""
    return quotes


def quotes_in(citation: Citation) -> list[Quote]:
    start = citation.text.find(citation.quote)
    return [each for each in quotes_of(citation) if 0 <= each.start - start < len(citation.quote)]


def best_quote(answer: str, question: str, hit: Hit) -> Quote | None:
    """Find the sentence with most of a short answer's words, and then of the question's."""
    said, asked = new_stems(answer, question), stems(question)
    return max(
        quotes_of(hit),
        key=lambda quote: (len(said & quote.stems), len(asked & quote.stems)),
        default=None,
    )


def merged(quotes: Sequence[Quote]) -> list[Quote]:
    """Sort them by passage, and join neighbouring sentences."""
    order = list(dict.fromkeys(quote.hit.id or quote.hit.text for quote in quotes))
    joined: list[Quote] = []
    for quote in sorted(quotes, key=lambda q: (order.index(q.hit.id or q.hit.text), q.start)):
        last = joined[-1] if joined else None
        gap = last and last.hit is quote.hit and quote.hit.text[last.end : quote.start]
        if last and isinstance(gap, str) and not (gap.strip() or quote.header):
            joined[-1] = replace(last, end=quote.end)
        else:
            joined.append(quote)
    return joined


def names(text: str) -> set[str]:
    """Give its capitalised words and years. Many are no names, so compare them only with labels."""
    return {term for word in _CAPITALISED.findall(text) for term in terms(word)}
