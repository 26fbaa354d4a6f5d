"""Comparing a claim's words with the passages': to find what to quote, and what can't be right."""

import calendar
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from holdgaze.answer.figures import FIGURE, figures
from holdgaze.answer.places import PLACES
from holdgaze.records import Citation, Hit, values_of
from holdgaze.words import SENTENCE, terms

_WORD = re.compile(r"[^\W\d_]+")
_FILLER = frozenset(
    "a an the is are was were be it its this that these those to of in on at for from by with "  # noqa: SIM905
    "and or as you your should can must will do does has have yes s i".split()
)
# Capitals that make no name: the first words of sentences, and what a symbol or a date stands for.
_NO_NAMES = _FILLER | frozenset(
    "no not never always also then first next after before when if so but however there they he "  # noqa: SIM905
    "she we our their his her each every all both some about around according please just use "
    "celsius fahrenheit".split()
)
_ISO_MONTH = re.compile(r"\b\d{4}-(0[1-9]|1[0-2])-\d\d\b")
_WINDOW = 1600  # characters round a quote: about what a verifier reads at once


@dataclass(frozen=True)
class Quote:
    n: int  # of its passage, from 1
    hit: Hit
    start: int
    end: int
    sentences: int = 1

    @classmethod
    def of(cls, citation: Citation) -> "Quote":
        start = citation.text.find(citation.quote)
        return cls(citation.n, citation, start, start + len(citation.quote))

    @property
    def text(self) -> str:
        return self.hit.text[self.start : self.end]

    @property
    def under_its_heading(self) -> str:
        """A table's row means nothing without the header row, so that comes too."""
        header = re.search(r"^.* \| .*$", self.hit.text[: self.start], re.MULTILINE)
        above = [self.hit.title, header[0] if header and " | " in self.text else ""]
        return "\n".join([*filter(None, above), self.text])

    @property
    def in_its_passage(self) -> str:
        text = self.hit.text
        start = max(min(self.start - _WINDOW // 2, len(text) - _WINDOW), 0)
        window = text[start : max(start + _WINDOW, self.end)]
        return f"{self.hit.title}\n{window}".strip() if start else window

    def citation(self, support: float) -> Citation:
        hit = self.hit
        own = tuple(each for each in hit.regions if each.start < self.end and each.end > self.start)
        located = values_of(replace(hit, regions=own or hit.regions))
        return Citation(**located, n=self.n, quote=self.text, support=round(support, 3))


def best_quotes(claim: str, question: str, passages: Sequence[Hit]) -> list[Quote]:
    """Of each passage, the sentence or two with most of the claim's words. The best comes first."""
    claimed, asked = news(claim, question), stems(question)
    literal = " ".join(terms(claim))

    def fit(quote: Quote) -> tuple[int, int, bool, bool, int]:
        words = stems(quote.text)
        return (
            len(claimed & words),
            -quote.sentences,
            quote.end > len(quote.hit.title),  # a heading is quoted only for what it alone holds
            literal in " ".join(terms(quote.text)),
            len(asked & words),
        )

    each_best = (max(_quotes(n, hit), key=fit, default=None) for n, hit in enumerate(passages, 1))
    return sorted(filter(None, each_best), key=fit, reverse=True)


def overlap(claim: str, question: str, evidence: str) -> float:
    """The share of the claim's own words that the evidence holds."""
    claimed = news(claim, question) - {"no"}
    return len(claimed & stems(evidence)) / len(claimed) if claimed else 0.0


def lacks_a_number(claim: str, evidence: str) -> bool:
    """Small verifiers overlook a changed figure, so the code looks."""
    return not figures(claim) <= figures(evidence)


def lacks_a_name(claim: str, evidence: str) -> bool:
    """They overlook a changed name too."""
    months = (calendar.month_name[int(month)] for month in _ISO_MONTH.findall(evidence))
    known = set(terms(" ".join([evidence, *months])))
    known |= {PLACES[word] for word in known & PLACES.keys()}
    words = _WORD.findall(FIGURE.sub(" ", claim))
    names = {term for word in words if word[0].isupper() for term in terms(word)} - _NO_NAMES
    if words and claim.startswith(words[0]):
        # Any first word has a capital. It is a name if it is all that the evidence lacks.
        rest, held = stems(claim) - stems(words[0]), stems(evidence)
        if stems(words[0]) <= held or not rest <= held or (rest and words[0].endswith("ly")):
            names -= set(terms(words[0])) if rest or len(words) > 1 else set()
    return any(not {name, f"{name}s", name.removesuffix("s")} & known for name in names)


def say_the_same(question: str, one: str, other: str) -> bool:
    """Whether one answer's words are among the other's, less those that repeat the question."""
    first, second = (news(each, question) or set(terms(each)) for each in (one, other))
    return first <= second or second <= first if first and second else first == second


def news(claim: str, question: str) -> set[str]:
    """Its stems that don't repeat the question. A phrase may be a choice that the question gave."""
    return stems(claim) - stems(question) or (stems(claim) if len(terms(claim)) <= 3 else set())


def stems(text: str) -> set[str]:
    """Crude stems, so that `refill` matches `refilling`, and whole numbers with their signs."""
    words = (word for word in terms(FIGURE.sub(" ", text)) if word not in _FILLER)
    return figures(text) | {word.removesuffix("s")[:6] for word in words}


def _quotes(n: int, hit: Hit) -> Iterator[Quote]:
    """Each sentence, and each two in a row."""
    spans = [sentence.span() for sentence in SENTENCE.finditer(hit.text)]
    for length in (1, 2):
        for (start, _), (_, end) in zip(spans, spans[length - 1 :], strict=False):
            yield Quote(n, hit, start, end, length)
