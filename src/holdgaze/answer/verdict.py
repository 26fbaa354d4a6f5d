"""How far an answer can be trusted, and on what basis."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal

from holdgaze.answer.claims import Statement, statements
from holdgaze.answer.inquiry import Fitted, Inquiry
from holdgaze.answer.quotes import Quote, say_the_same
from holdgaze.answer.verification import SUPPORTED, Checker
from holdgaze.methods.auto import photo_odds
from holdgaze.methods.closed import Closed
from holdgaze.models import catalogue
from holdgaze.prompt import REFUSAL
from holdgaze.records import Claim, Match
from holdgaze.selection import probability, with_odds_times
from holdgaze.settings import OFF
from holdgaze.words import asks_yes_or_no, terms

# Where the files have nothing on a photo, the picture's own answer is given from a probability of
# 0.2. Below that it is nearly always wrong. This factor on its odds puts 0.2 at a half.
_ON_ITS_OWN = 4
# Where a passage answers the question otherwise, the picture's answer is often from memory.
_AGAINST_A_PASSAGE = 1 / 4
# The verifier is too ready to find a question answerable. This puts its 0.75 at a half.
_WARY = 1 / 3
# The span reader makes other mistakes. This share of its log odds is added, up to this much.
_SECOND_OPINION, _FURTHEST = 0.25, 1.5


class Verdict:
    """Give it the reply with `read`, then call `conclude`."""

    def __init__(self, inquiry: Inquiry, fitted: Fitted, threshold: float) -> None:
        self._inquiry, self._fitted, self._threshold = inquiry, fitted, threshold
        self.checker = Checker(
            inquiry.question,
            fitted.passages,
            inquiry.settings.verifier,
            has_photo=bool(inquiry.task.pictures),
            is_capable=inquiry.reading.generator.follows_instructions,
        )
        self._matches = _matches(fitted)
        self.claims: list[Claim] = []
        self.confidence = 0.0
        self._glance = ""
        self.basis: Literal["documents", "picture", "none"] = "none"

    @classmethod
    def on(cls, inquiry: Inquiry, fitted: Fitted, reply: str, threshold: float) -> "Verdict":
        verdict = cls(inquiry, fitted, threshold)
        list(verdict.read([reply]))
        verdict.conclude()
        return verdict

    @property
    def passes(self) -> bool:
        return bool(self.claims) and self.confidence >= self._threshold

    @property
    def is_backed(self) -> bool:
        """By the documents, so well that there is no need to ask the picture."""
        return self.passes and self.basis == "documents" and self.confidence >= SUPPORTED

    @property
    def matched(self) -> Match | None:
        """The passage that the photo was taken for: the one cited, or else the likeliest."""
        cited = [each.n for claim in self.claims for each in claim.citations]
        if not (numbers := [n for n in cited or self._matches if n in self._matches]):
            return None
        n = max(numbers, key=lambda n: self._matches[n])
        hit = self._fitted.passages[n - 1]
        return Match(n, hit.path, hit.title, round(self._matches[n], 3))

    def read(self, pieces: Iterable[str]) -> Iterator[tuple[Statement, Claim]]:
        """Check each claim as it is finished. The answer is as good as its best claim."""
        for statement in statements(pieces, is_one_phrase=self._inquiry.wants_phrase):
            if terms(statement.text) == [REFUSAL]:
                continue
            claim = self.checker.check(statement)
            self.claims.append(claim)
            self.confidence = max(self.confidence, self._confidence(claim))
            if claim.citations:
                self.basis = "documents"
            yield statement, claim

    def conclude(self) -> None:
        """If the passages don't carry the answer, the picture may."""
        if self.is_backed or not self._inquiry.task.pictures:
            return
        self._glance, belief = self._inquiry.glance(Closed())
        if not any(map(self.picture_gives, self.claims)):
            return
        if (confidence := with_odds_times(belief, self._trust_in_picture())) >= self.confidence:
            self.confidence, self.basis = confidence, "picture"
            self.claims = [replace(claim, citations=[]) for claim in self.claims]

    def picture_gives(self, claim: Claim) -> bool:
        question = self._inquiry.question
        return not self._fitted.passages or say_the_same(question, self._glance, claim.text)

    def _trust_in_picture(self) -> float:
        """A factor on the odds of the picture's own answer."""
        if passages := self._fitted.passages:
            whole = Quote(1, passages[0], 0, len(passages[0].title))
            if (self.checker.answerable(whole) or 0) >= 0.5:
                return _AGAINST_A_PASSAGE
        return _ON_ITS_OWN if max(self._matches.values(), default=0) < 0.5 else 1

    def _confidence(self, claim: Claim) -> float:
        if not claim.citations:
            return claim.support * max(self._matches.values(), default=1)
        if self._matches:
            # A text verifier would accept the wrong animal's passage, so the match counts too.
            return min(claim.support, max(self._matches[each.n] for each in claim.citations))
        if self._inquiry.reading.generator.follows_instructions or self.checker.needed_two_passages:
            return claim.support
        # Asked for what is not there, a small model often says something else that is.
        quote = Quote.of(claim.citations[0])
        if (answerable := self.checker.answerable(quote)) is None:
            return claim.support
        return min(claim.support, with_odds_times(answerable, _WARY * self._second_opinion(quote)))

    def _second_opinion(self, quote: Quote) -> float:
        """A factor on the odds. The span reader knows only what one piece of prose answers."""
        model = self._inquiry.settings.span_reader
        is_its_kind = len(self._fitted.passages) == 1 and not asks_yes_or_no(self._inquiry.question)
        if model == OFF or " | " in quote.text or not is_its_kind:
            return 1
        odds = catalogue.span_reader(model).log_odds(quote.in_its_passage, self._inquiry.question)
        return math.exp(min(max(_SECOND_OPINION * odds, -_FURTHEST), _FURTHEST))


def _matches(fitted: Fitted) -> dict[int, float]:
    """For each passage, by number, the probability that it and no rival is about the photo."""
    hits = fitted.passages
    if not all("depicted" in hit.signals for hit in hits):
        return {}
    return {
        n: probability(odds) * hit.signals.get("unrivalled", 1)
        for n, (hit, odds) in enumerate(zip(hits, photo_odds(hits), strict=True), 1)
    }
