"""Telling a claim that the files deny from one that they only don't make."""

from holdgaze.answer.claims import Statement
from holdgaze.answer.support import premise_of, unquoted_share
from holdgaze.answer.verify import Checker
from holdgaze.core.records import Claim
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
