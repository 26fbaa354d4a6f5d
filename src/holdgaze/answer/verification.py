"""Checking a claim against the passages. Only a claim that passes is given a citation."""

import re
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from holdgaze.answer.claims import Statement
from holdgaze.answer.quotes import (
    Quote,
    best_quotes,
    lacks_a_name,
    lacks_a_number,
    news,
    overlap,
    stems,
)
from holdgaze.answer.spelling import Respelling
from holdgaze.answer.tables import as_prose, misreads
from holdgaze.models import catalogue
from holdgaze.records import Claim, Hit
from holdgaze.selection import with_odds_times
from holdgaze.settings import OFF
from holdgaze.words import DENIAL, terms

SUPPORTED = 0.5
_MOST_PASSAGES = 3  # that are tried for one claim
_LEAST_OVERLAP = 0.6  # where only words can be compared
# A capable model that answers has itself found the question answerable: a factor on those odds.
_IT_COULD_REFUSE = 3


class Checker:
    """For the claims of one question."""

    def __init__(
        self,
        question: str,
        passages: Sequence[Hit],
        verifier: str,
        *,
        has_photo: bool = False,
        is_capable: bool = False,
    ) -> None:
        self._question, self._passages, self._verifier = question, passages, verifier
        self._has_photo, self._leniency = has_photo, _IT_COULD_REFUSE if is_capable else 1
        self.notes: list[str] = []
        self.needed_two_passages = False  # the last claim that passed

    def check(self, statement: Statement) -> Claim:
        quotes = best_quotes(statement.text, self._question, self._passages)
        quotes.sort(key=lambda quote: quote.n not in statement.markers)
        best = 0.0
        for evidence, cited, passages in self._attempts(statement, quotes[:_MOST_PASSAGES]):
            if (support := self.support(statement, evidence, cited)) >= SUPPORTED:
                self.needed_two_passages = passages > 1
                return Claim(statement.text, support, [each.citation(support) for each in cited])
            best = max(best, support)
        return Claim(statement.text, best, [])

    def support(self, statement: Statement, evidence: str, quotes: Sequence[Quote]) -> float:
        """The probability that `evidence`, which holds the quotes, supports the statement."""
        claim, question = statement.text, self._question
        about = " ".join(f"{each.hit.text} {PurePosixPath(each.hit.path).stem}" for each in quotes)
        # A figure must stand in the quote itself, unless it only repeats the question's.
        beside = question if not statement.is_phrase and not lacks_a_number(question, about) else ""
        if lacks_a_number(claim, " ".join([beside, *(each.under_its_heading for each in quotes)])):
            return 0.0
        # A claim in other words, or in another language, is for the verifier alone to judge.
        is_close = statement.is_phrase or overlap(claim, "", about) >= 0.5
        if is_close and lacks_a_name(claim, about):
            return 0.0

        if terms(claim) in (["yes"], ["no"]):
            if not _settles(question, claim, about, quotes):
                return 0.0
        elif statement.is_phrase and any(
            misreads(each.under_its_heading, question, claim) for each in quotes
        ):
            return 0.0

        evidence = as_prose(evidence, f"{question} {claim}")
        if statement.is_phrase:
            texts = evidence, question, _as_written_in(evidence, claim)
            support = self._ask(lambda verifier: verifier.confirms, *texts)
            # No text answers "what is this?" on its own. There, the photo's match stands in.
            if support is not None and not self._has_photo:
                support = min(
                    support, with_odds_times(self._answerable(evidence) or 1, self._leniency)
                )
        else:
            support = self._ask(lambda verifier: verifier.entails, evidence, claim)
        if support is None:
            share = overlap(claim, question, " ".join(each.text for each in quotes))
            return share if share >= _LEAST_OVERLAP else 0.0
        return support

    def answerable(self, quote: Quote) -> float | None:
        """That its passage answers the question, and doesn't just say something true."""
        return self._answerable(as_prose(quote.in_its_passage, self._question))

    def _answerable(self, evidence: str) -> float | None:
        return self._ask(lambda verifier: verifier.answerable, evidence, self._question)

    def _attempts(
        self, statement: Statement, quotes: Sequence[Quote]
    ) -> list[tuple[str, Sequence[Quote], int]]:
        """The evidence to try, narrowest first; what each would cite; how many passages it has."""
        attempts: dict[str, Sequence[Quote]] = {}
        for quote in quotes:
            if not statement.is_phrase:
                attempts[quote.under_its_heading] = [quote]
            attempts[quote.in_its_passage] = [quote]
        single = set(attempts)
        if len(pair := quotes[:2]) == 2:  # it may join two facts
            claimed = news(statement.text, self._question) - {"no"}
            adds = claimed & stems(pair[1].text) - stems(pair[0].text)
            if statement.is_phrase:  # the second may only lead to the answer
                whole = "\n".join(each.in_its_passage for each in pair)
                attempts[whole] = pair if adds or not claimed else pair[:1]
            elif adds:
                attempts["\n".join(each.under_its_heading for each in pair)] = pair
        return [(text, cited, 1 if text in single else 2) for text, cited in attempts.items()]

    def _ask(self, method: Callable[..., Callable[..., float | None]], *texts: str) -> float | None:
        """None if there is no verifier, or it can't read the texts."""
        if self._verifier == OFF:
            return None
        verifier, whole = catalogue.verifier(self._verifier), "\n".join(texts)
        spelling = Respelling(whole, verifier.unknown_characters(whole))
        if spelling.garbles(whole):
            self.notes = [
                f"{verifier.name} can't read this script, so citations match words, not meaning. "
                "Set `verifier` to a multilingual model."
            ]
            return None
        return method(verifier)(*map(spelling.apply, texts))


def _settles(question: str, claim: str, about: str, quotes: Sequence[Quote]) -> bool:
    """A verifier says no to whatever isn't mentioned. A quote must be on the point, and deny it."""
    is_denied = any(DENIAL.search(each.text) or " | " in each.text for each in quotes)
    return overlap(question, "", about) >= _LEAST_OVERLAP and (is_denied or terms(claim) == ["yes"])


def _as_written_in(evidence: str, phrase: str) -> str:
    """A verifier finds `North America` far likelier than a model's `north america.`"""
    bare = phrase.strip().rstrip(".")
    whole = rf"(?<!\w){re.escape(bare)}(?!\w)"
    found = re.search(whole, evidence) or re.search(whole, evidence, re.IGNORECASE)
    return found[0] if found else bare
