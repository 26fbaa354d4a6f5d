"""Telling a claim that the files deny from one that they only don't make."""

from collections.abc import Sequence
from dataclasses import replace

from holdgaze.answer.claims import Statement
from holdgaze.answer.disagreement import contradictions, versions
from holdgaze.answer.support import premise_of, unquoted_share
from holdgaze.answer.verify import Checker
from holdgaze.core.records import Claim, Hit
from holdgaze.models.protocols import Verifier

# NLI models also call a text on another subject a contradiction, so it must share these words.
MAX_UNQUOTED = 0.5
MIN_CONTRADICTION = 0.5


def as_contradicted(
    statement: Statement, checker: Checker, verifier: Verifier | None
) -> Claim | None:
    """Cite the quotes that are on the same matter, and say otherwise."""
    claim = statement.hypothesis
    for quotes in checker.attempts(claim)[:2]:
        premise = premise_of(quotes)
        is_on_it = unquoted_share(claim, premise) <= MAX_UNQUOTED
        contradiction = verifier.infer(premise, claim)[1] if verifier and is_on_it else 0
        if contradiction >= MIN_CONTRADICTION:
            return checker.cited(statement, quotes, contradiction, "contradicted")
    return None


def as_outdated(
    claim: Claim, found: Sequence[Hit], checker: Checker, verifier: Verifier | None
) -> Claim | None:
    """Cite a later document that says otherwise than the one that states the claim."""
    if claim.status != "stated":
        return None
    for quote in contradictions(claim.text, claim.citations, found, verifier):
        later = quote.citation(0, 1)
        if versions([("", each) for each in (later, *claim.citations)])[0].is_latest:
            later = replace(later, n=checker.register_passage(quote.hit))
            return replace(
                claim, support=0.0, citations=[later, *claim.citations], status="contradicted"
            )
    return None
