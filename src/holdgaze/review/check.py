"""Checking a draft against the index, a sentence at a time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from holdgaze.answer.claims import Statement
from holdgaze.answer.records import Plan
from holdgaze.answer.support import SUPPORTED, adds_little, has_unknown_name
from holdgaze.answer.verify import Checker
from holdgaze.core.language import language_of
from holdgaze.core.progress import Progress
from holdgaze.core.records import Claim, Hit
from holdgaze.core.stopping import stop_if_asked
from holdgaze.models import hardware
from holdgaze.review.contradiction import as_contradicted, as_negated, as_outdated
from holdgaze.review.drafts import Draft, claims_in, has_pronoun, is_courtesy, resolved
from holdgaze.tools.calculate import Calculator
from holdgaze.tools.compare import COMPARATIVE, follows_from
from holdgaze.tools.evidence import Scope
from holdgaze.tools.search import find

PASSAGES_A_CLAIM = 6
_GROUNDS = 3  # the sentences before a conclusion
_CONCLUSION = re.compile(r"(?i)^\W*(?:so|therefore|thus|hence|in short|as a result)\b")


def checked_claims(scope: Scope, draft: Draft, progress: Progress) -> Iterator[Claim]:
    """Yield each claim as it was written, with its status and its quotes."""
    found = [*claims_in(draft.text)]
    checker = Checker(Plan.as_asked(""), [], scope.models)
    done: list[Claim] = []  # as they were understood
    for at, statement in enumerate(found):
        progress("Checking", at, len(found))
        stop_if_asked()
        with hardware.device_lock():
            meant = statement
            if done and has_pronoun(statement.text) and (llm := scope.models.chat):
                earlier = [claim.text for claim in done]
                meant = replace(statement, written=resolved(statement.text, earlier, llm))
            checker.set_evidence(hits := _evidence(scope, meant.hypothesis, draft))
            claim = _checked(meant, done[-_GROUNDS:], checker, scope)
            claim = as_outdated(claim, hits, checker, scope.models.verifier) or claim
            if claim.status == "unsupported" and is_courtesy(claim.text, scope.models.embedder):
                continue
        done.append(claim)
        yield replace(claim, text=statement.text)


def _evidence(scope: Scope, claim: str, draft: Draft) -> list[Hit]:
    found = find(scope, claim) if scope.store.count() else []
    scope.searches.clear()  # none is asked twice, and a draft may be long
    others = (
        h
        for h in found
        if h.path != draft.path and not (draft.digest and h.origin.digest == draft.digest)
    )
    return [*others][:PASSAGES_A_CLAIM]


def _checked(
    statement: Statement, earlier: Sequence[Claim], checker: Checker, scope: Scope
) -> Claim:
    text = statement.hypothesis
    grounds = [claim for claim in earlier if claim.status not in ("unsupported", "contradicted")]
    corrected, calculations = Calculator(language_of(text)).work_out(text)
    accepted = [each for each in calculations if checker.figures.accept(each, text)]
    if accepted and _numbers(corrected) - _numbers(text):  # code got another result
        right = checker.check(Statement(corrected))
        return Claim(statement.text, 0.0, right.citations, "contradicted", accepted[0].formula)
    if negated := as_negated(statement, checker):
        return negated
    claim = checker.check(statement, "\n".join(each.text for each in grounds))
    if claim.citations:
        return claim
    if contradicted := as_contradicted(statement, checker, scope.models.verifier):
        return replace(contradicted, support=claim.support)
    return (_concluded(statement, grounds, checker) if grounds else None) or claim


def _concluded(statement: Statement, grounds: Sequence[Claim], checker: Checker) -> Claim | None:
    """Hold a comparison to the figures before it, and take "So …" as `ask` takes a verdict."""
    text, facts = statement.text, "\n".join(each.text for each in grounds)
    if not COMPARATIVE.search(text):
        return checker.as_inferred(statement, grounds) if _CONCLUSION.match(text) else None
    holds = follows_from(text, facts)
    is_new = _numbers(text) - _numbers(facts) or has_unknown_name(text, facts)
    if holds is None or is_new or not adds_little(COMPARATIVE.sub("", text), facts):
        return None
    cited = [citation for each in grounds for citation in each.citations]
    return Claim(text, SUPPORTED * holds, cited, "inferred" if holds else "contradicted")


def _numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+(?:[.,]\d+)*", text))
