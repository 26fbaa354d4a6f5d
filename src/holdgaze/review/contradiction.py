"""Telling a claim that the files deny from one that they only don't make."""

import re
from collections.abc import Sequence
from dataclasses import replace

from holdgaze.answer.claims import Statement
from holdgaze.answer.disagreement import contradictions, versions
from holdgaze.answer.support import SUPPORTED, has_unknown_name, premise_of, unquoted_share
from holdgaze.answer.verify import Checker
from holdgaze.core.quotes import Quote
from holdgaze.core.records import Claim, Hit
from holdgaze.models.protocols import Verifier

# NLI models also call a text on another subject a contradiction, so it must share these words.
MAX_UNQUOTED = 0.5
MIN_CONTRADICTION = 0.5
_NEGATION = re.compile(r"(?<=can)not\b| (?:not|never)\b(?! only)|(?<!ca|wo)n['’]t\b")
_DENIAL = re.compile(r"(?i)\b(?:no|not|cannot|never|none|neither|without|only|unless)\b|n['’]t\b")


def as_contradicted(
    statement: Statement, checker: Checker, verifier: Verifier | None
) -> Claim | None:
    """Cite the quotes that are on the same matter, and say otherwise."""
    claim = statement.hypothesis
    for quotes in checker.attempts(claim)[:2]:
        premise = premise_of(quotes)
        if unquoted_share(claim, premise) <= MAX_UNQUOTED and (
            _has_another_figure(claim, quotes, checker)
            or _has_another_name(claim, quotes)
            or (verifier and verifier.infer(premise, claim)[1] >= MIN_CONTRADICTION)
        ):
            return checker.cited(statement, quotes, SUPPORTED, "contradicted")
    return None


def as_negated(statement: Statement, checker: Checker) -> Claim | None:
    """Cite the quotes that state it without its "not", which an NLI model may overlook."""
    affirmed = _NEGATION.sub("", statement.text, 1)
    if affirmed == statement.text:
        return None
    claim = checker.check(replace(statement, written=affirmed))
    if claim.status != "stated" or any(_DENIAL.search(each.quote) for each in claim.citations):
        return None
    return replace(claim, text=statement.text, support=0.0, status="contradicted")


def _has_another_figure(claim: str, quotes: Sequence[Quote], checker: Checker) -> bool:
    """Tell whether one of its figures is unquoted, and the quotes have a spare one of that kind."""
    said = checker.figures.of(claim)
    spare = [f for quote in quotes for f in quote.figures if not any(map(f.has_digits_of, said))]
    return any(
        (figure.units, figure.is_year) == (other.units, other.is_year)
        for figure in checker.figures.unquoted(claim, quotes)
        for other in spare
    )


def _has_another_name(claim: str, quotes: Sequence[Quote]) -> bool:
    known = " ".join(quote.hit.with_origin for quote in quotes)
    return has_unknown_name(claim, known) and any(has_unknown_name(q.prose, claim) for q in quotes)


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
