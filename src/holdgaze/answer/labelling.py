"""Taking a reply through the calculator and the checker, a sentence at a time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from holdgaze.answer.claims import Statement, statements
from holdgaze.answer.forms import REFUSAL, formula_for, has_parts
from holdgaze.answer.records import Draft, Plan
from holdgaze.answer.verify import Checker
from holdgaze.answer.write import ResultDraft, SeenDraft
from holdgaze.core.language import opening_verdict
from holdgaze.core.records import Claim
from holdgaze.core.sentences import sentences
from holdgaze.core.tracing import stage
from holdgaze.core.words import terms
from holdgaze.tools.calculate import Calculator
from holdgaze.tools.evidence import Computed, Evidence

# As models say it in English. The NLI model finds other wordings, but misses some of these.
_GAP = re.compile(
    r"(?i)\b(?:(?:documents?|files?|text|context|information)(?: provided)? "
    r"do(?:es)?(?: not|n't) (?:\w+ly )?"
    r"(?:provide|specify|state|mention|say|give|contain|include|name|list)"
    r"|not (?:\w+ly )?(?:provided|specified|stated|mentioned|given) in the)\b"
)
_CONCLUDES_NO = re.compile(
    r"(?i)\W*(?:so|therefore|thus|since|as|because)\b.*\byou(?: are| do| would)?\W+"
    r"(?:can(?:not|'t)|(?:not|don't|aren't)(?: yet| be)?\W+(?:eligible|entitled|allowed|qualify))"
)


class Labelled(NamedTuple):
    statement: Statement
    claim: Claim | None  # None for a heading, small talk, or what the documents are said to lack


class Labeller:
    """For one answer."""

    def __init__(self, plan: Plan, evidence: Evidence, checker: Checker) -> None:
        self._plan, self._evidence, self._checker = plan, evidence, checker
        self._calculator = Calculator(plan.query.language)
        self.written = ""
        self.gaps: list[str] = []
        self.unquoted_code: list[str] = []  # code holds no marks, so a note names these lines
        self.has_declined = self.has_used_result = False

    def label(self, draft: Draft) -> Iterator[Labelled]:
        """Yield each sentence once its status is final.

        A verdict, or a sentence that fails, waits for the end: what follows may bear on it.
        """
        if isinstance(draft, ResultDraft) and draft.computed:
            self.written, self.has_used_result, self.has_declined = draft.text, True, False
            yield from self._result(draft.text, draft.computed)
            return
        if isinstance(draft, SeenDraft):
            self.written = draft.seen.answer
            yield Labelled(Statement(self.written), self._checker.as_seen(self.written, draft.seen))
            return
        if self._evidence.parts:
            self._checker.set_evidence(draft.passages)
        done: list[Labelled] = []
        sent = 0
        for statement in self._statements(draft, done):
            with stage("verify"):
                done.append(labelled := self._labelled(statement, draft, done))
            if sent == len(done) - 1 and not _is_open(labelled):
                sent += 1
                yield labelled
        for at in range(sent, len(done)):
            if _is_open(done[at]):
                with stage("verify"):
                    done[at] = self._settled(done[at], draft, [*done[:at], *done[at + 1 :]])
            yield done[at]

    def quoted(self, held: Sequence[Labelled], draft: Draft) -> list[Labelled]:
        """Give the quote that the reply failed to reword, or else those that surely answer."""
        has_declined = self.has_declined or self.gaps
        if formula_for(self._plan.question) or (has_declined and not draft.declines_too_soon):
            return []
        failed = [statement for statement, claim in held if claim and not statement.is_code]
        reworded = failed and not has_declined and self._checker.as_quoted(failed[0])
        if claims := [reworded] if reworded else self._checker.best_quotes():
            self.has_declined, self.gaps = False, []
        return [Labelled(Statement(f" {claim.text}"), claim) for claim in claims]

    def _result(self, text: str, computed: Computed) -> Iterator[Labelled]:
        """Give a query's result as it is. In a list, each item cites its own source."""
        claim = self._checker.result_claim
        shown = Statement(text + ("\n\n" if "\n" in text else ""))
        yield Labelled(
            shown, claim(text, replace(computed, citations=()) if computed.lines else computed)
        )
        for at, (line, citation) in enumerate(computed.lines):
            own = replace(computed, citations=[citation] if citation else [])
            self.written += (written := f"\n- {line}" if at else f"\n\n- {line}")
            yield Labelled(Statement(written), claim(line, own) if citation else None)

    def _statements(self, draft: Draft, done: Sequence[Labelled]) -> Iterator[Statement]:
        plan = self._plan
        for statement in statements(
            draft.pieces(), plan.query.language, is_one_phrase=draft.is_phrase
        ):
            self.written += statement.written
            if draft.selected:
                self._checker.set_evidence(draft.selected)
            if REFUSAL in terms(statement.text) and plan.intent == "search":
                self.has_declined = not any(claim and claim.citations for _, claim in done)
                return
            yield statement

    def _labelled(self, statement: Statement, draft: Draft, others: Sequence[Labelled]) -> Labelled:
        if not statement.is_claim or self._plan.intent == "chat":
            return Labelled(statement, None)
        if (seen := self._evidence.seen) and statement.text == str(seen):
            return Labelled(statement, self._checker.as_seen(statement.text, seen))
        if self._plan.intent != "summary" and _GAP.search(statement.text):
            head, but, _ = statement.written.partition(", but ")
            if not but or _GAP.search(head):
                return self._as_gap(statement)
            self.gaps.append(statement.text)  # "The rent is $900, but no deposit is given."
            claim = self._checker.check(replace(statement, written=head))
            return Labelled(statement, replace(claim, text=statement.text))
        if draft.computed and (result := self._checker.as_result(statement, draft.computed)):
            self.has_used_result = True
            return Labelled(statement, result)
        for computed in self._evidence.partial_results.values():
            if result := self._checker.as_result(statement, computed):
                return Labelled(statement, result)
        if not statement.is_code:
            written, calculations = self._calculator.work_out(statement.written)
            statement = replace(statement, written=written)
            for calculation in (*draft.calculations, *calculations):
                self._checker.figures.accept(calculation, f"{self._plan.question} {written}")
        reply = "\n".join(claim.text for _, claim in others if claim and claim.citations)
        meant = replace(statement, written=self._plan.query.spelled_out(statement.written))
        return Labelled(statement, self._checker.check(meant, reply))

    def _settled(self, labelled: Labelled, draft: Draft, others: Sequence[Labelled]) -> Labelled:
        """Check it again beside the whole reply, then as seen, as a gap, and as an inference."""
        statement, claim = self._labelled(labelled.statement, draft, others)
        if claim and _is_taken_back(statement, self.written):
            return Labelled(statement, Claim(claim.text, 0.0, []))
        if claim and statement.is_code and not claim.citations:
            self.unquoted_code.append(claim.text)
        if not claim or claim.citations or statement.is_code:
            return Labelled(statement, claim)
        claims, seen = [each.claim for each in others if each.claim], self._evidence.seen
        premise = f"{seen.question} {seen.answer}" if seen and seen.is_premise else ""
        if premise and (inferred := self._checker.as_inferred(statement, claims, premise)):
            return Labelled(statement, inferred)
        is_conclusion = premise and opening_verdict(claim.text) is not None
        if seen and not is_conclusion and self._checker.is_seen(claim.text, seen):
            return Labelled(statement, self._checker.as_seen(claim.text, seen))
        if statement.is_phrase or self._plan.intent == "summary":
            return Labelled(statement, claim)
        if self._checker.is_gap(statement.text):
            return self._as_gap(statement)
        return Labelled(statement, self._checker.as_inferred(statement, claims) or claim)

    def _as_gap(self, statement: Statement) -> Labelled:
        # What follows an opening "the documents don't say" is mostly true, and beside the point.
        is_first = self.written.lstrip().startswith(statement.written.lstrip())
        self.has_declined |= is_first and not has_parts(self._plan.question)
        self.gaps.append(statement.text)
        return Labelled(statement, None)


def _is_taken_back(statement: Statement, reply: str) -> bool:
    """Tell whether it has a verdict, and the reply goes on to conclude the opposite."""
    if (verdict := opening_verdict(statement.text)) is None:
        return False
    later = sentences(reply.partition(statement.text)[2])
    is_denied = verdict and any(map(_CONCLUDES_NO.match, later))
    return is_denied or (not verdict) in map(opening_verdict, later[-1:])


def _is_open(labelled: Labelled) -> bool:
    claim = labelled.claim
    return bool(claim and (not claim.citations or opening_verdict(claim.text) is not None))
