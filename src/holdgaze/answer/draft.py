"""From a generator's reply to the text that is shown, and the finished record."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import tee

from holdgaze.adapters import Reply
from holdgaze.answer.claims import Statement
from holdgaze.answer.disagreement import other_answers
from holdgaze.answer.inquiry import Inquiry
from holdgaze.answer.verdict import Verdict
from holdgaze.methods import Method
from holdgaze.records import Answer, Citation, Claim, Hit, Usage, Version

ABSTENTION = "I can't answer that from your files."
UNSUPPORTED = " [unsupported]"
_NEAREST = 3


@dataclass(frozen=True)
class Checks:
    """What an answer is held to."""

    threshold: float
    notes: Sequence[str]
    found: Sequence[Hit]  # all that search found, read or not
    date_of: Callable[[str], str | None]  # a file
    abstention: str


class Draft:
    """A generator's reply on its way through verification."""

    def __init__(self, inquiry: Inquiry, method: Method, checks: Checks, started: float) -> None:
        self._inquiry, self._method, self._checks = inquiry, method, checks
        self._started = started
        self._fitted = inquiry.fit(method)
        # Whoever asks for no passages has no use for "not in your files".
        threshold = checks.threshold if method.reads_passages else 0
        self._verdict = Verdict(inquiry, self._fitted, threshold)
        self._usage = Usage()
        self._scored: Reply | None = None

    def pieces(self) -> Iterator[str]:
        verdict = self._verdict
        held: list[tuple[Statement, Claim]] = []
        inquiry, fitted = self._inquiry, self._fitted
        pieces, written = tee(inquiry.reply(fitted))
        for checked in verdict.read(pieces):
            held.append(checked)
            if verdict.is_backed:
                yield from (_shown(*each) for each in held)
                held.clear()
        self._scored = inquiry.scored
        reply = str(self._scored or "".join(written))
        self._usage = inquiry.reading.usage(fitted.method.prompts(fitted.task)[0], reply)
        verdict.conclude()
        if not verdict.passes:
            yield self._checks.abstention
            return
        for statement, claim in held:
            if verdict.basis == "documents":
                yield _shown(statement, claim)
            else:  # `basis` says that nothing is cited; a mark, that the picture doesn't give it
                is_stray = verdict.basis == "picture" and not verdict.picture_gives(claim)
                yield statement.unmarked + UNSUPPORTED * is_stray

    def finish(self, text: str) -> Answer:
        verdict, passages = self._verdict, self._fitted.passages
        claims = verdict.claims
        if not verdict.passes:
            claims = [replace(claim, citations=[]) for claim in claims]
            read = {hit.id for hit in passages}
            nearest = [hit for hit in self._checks.found if hit.id not in read]
            passages = [*passages, *nearest][: max(len(passages), _NEAREST)]
        citations = [citation for claim in claims for citation in claim.citations]
        versions = self._versions(citations, passages) if citations else []
        citations += [version.citation for version in versions]
        notes = [*self._checks.notes, *self._fitted.notes, *verdict.checker.notes]
        if self._usage.was_cut:
            notes.append("The answer was cut short. Raise the max_new_tokens setting for more.")
        if self._scored and not self._scored.scores and self._fitted.passages:
            notes.append("The adapter didn't score each passage. It may need more training.")
        return Answer(
            question=self._inquiry.question,
            answer=text,
            abstained=not verdict.passes,
            basis=verdict.basis if verdict.passes else "none",
            confidence=round(verdict.confidence, 3),
            claims=claims,
            citations=list({(each.n, each.quote): each for each in citations}.values()),
            disagreement=versions,
            matched=verdict.matched,
            passages=passages,
            method=str(self._method),
            ran=str(self._fitted.method),
            model=self._inquiry.model,
            seconds=round(time.perf_counter() - self._started, 2),
            notes=notes,
            relevance=self._scored.scores if self._scored else None,
            reasoning=self._scored.reasoning if self._scored else None,
            usage=self._usage,
        )

    def _versions(self, cited: Sequence[Citation], passages: list[Hit]) -> list[Version]:
        """This answer and those that differ from it. A passage that gives one joins `passages`."""
        checks = self._checks

        def judge(alone: Inquiry) -> Verdict:
            fitted = alone.fit(self._method)
            reply = "".join(alone.reply(fitted))
            return Verdict.on(alone, fitted, reply, checks.threshold)

        first = cited[0]
        own = " ".join(
            claim.text
            for claim in self._verdict.claims
            if any(each.path == first.path for each in claim.citations)
        )
        versions = [Version(own, first, checks.date_of(first.path))]
        for text, citation in other_answers(self._inquiry, own, first, checks.found, judge):
            if citation.id not in (hit.id for hit in passages):
                passages += [hit for hit in checks.found if hit.id == citation.id]
            n = [hit.id for hit in passages].index(citation.id) + 1
            versions.append(Version(text, replace(citation, n=n), checks.date_of(citation.path)))
        return versions if len(versions) > 1 else []


def _shown(statement: Statement, claim: Claim) -> str:
    """Markers that the model wrote give way to those that were verified."""
    if not claim.citations:
        return statement.unmarked + UNSUPPORTED
    markers = "".join(f" [{each.n}]" for each in claim.citations) if statement.markers else ""
    return statement.unmarked + markers
