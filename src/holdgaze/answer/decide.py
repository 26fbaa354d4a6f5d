"""Decide: answer, answer in part, show the quotes, or abstain; and keep the record of it."""

from collections.abc import Iterator, Sequence
from typing import Literal

from holdgaze.answer.claims import INFERRED, UNSUPPORTED, Statement
from holdgaze.answer.disagreement import versions
from holdgaze.answer.labelling import Labelled, Labeller
from holdgaze.answer.records import Draft, Plan
from holdgaze.answer.rivals import Rivals
from holdgaze.answer.support import SUPPORTED
from holdgaze.answer.verify import Checker
from holdgaze.answer.write import ResultDraft
from holdgaze.core.errors import HoldgazeError
from holdgaze.core.language import refusal
from holdgaze.core.progress import Progress, no_progress
from holdgaze.core.records import (
    Answer,
    Citation,
    Claim,
    Excerpt,
    Hit,
    Match,
    Trace,
    Usage,
    Version,
)
from holdgaze.core.tracing import Stage
from holdgaze.models.bundle import Models
from holdgaze.models.lockstep import clock
from holdgaze.tools.evidence import Evidence

NEAREST_SHOWN = 3
_QUOTED = ("stated", "inferred")


class Response:
    """Go through `pieces`, then call `finish` with their text."""

    def __init__(
        self,
        plan: Plan,
        evidence: Evidence,
        drafts: Sequence[Draft],
        models: Models,
        threshold: float,
        progress: Progress = no_progress,
    ) -> None:
        self._plan, self._evidence, self.drafts, self._models = plan, evidence, drafts, models
        self._threshold, self._progress = threshold, progress
        self.read = [hit for draft in drafts for hit in draft.passages]
        self.checker = Checker(plan, self.read, models, evidence.captions)
        if computed := drafts[0].computed:
            self.checker.passages[:0] = computed.citations
        self._labeller = Labeller(plan, evidence, self.checker)
        self._claims: list[Claim] = []
        self._sufficiency = 1.0
        self._disagreement: list[Version] = []
        self._failures: list[str] = []

    @property
    def written(self) -> str:
        """The reply as the model wrote it, also if it is withheld."""
        return self._labeller.written

    @property
    def passes(self) -> bool:
        is_sure = bool(self._claims) and self._confidence >= self._threshold
        return is_sure or self._plan.intent == "chat"

    def pieces(self) -> Iterator[str]:
        """Yield the text. It can't be taken back, so it waits until the answer is sure to pass."""
        held: list[Labelled] = []
        has_begun = False
        for labelled in Stage("generate").steps(self._labelled()):
            held.append(labelled)
            self._claims += [labelled.claim] if labelled.claim else []
            if self._basis == "documents" and self._confidence >= SUPPORTED >= self._threshold:
                yield from self._shown(held, has_begun)
                held, has_begun = [], True
        if not has_begun:
            held = self._fall_back(held)
        if self.passes:
            yield from self._shown(held, has_begun)
            self._disagreement = self._versions()
        else:
            said = refusal(self._plan.query.language, self._plan.searches[:1])
            yield " ".join([said, *self._evidence.failures[:1]])

    def _labelled(self) -> Iterator[Labelled]:
        plan, evidence, first = self._plan, self._evidence, self.drafts[0]
        is_matched = any(hit.signals.get("file_match", 1) >= self._threshold for hit in self.read)
        sees = plan.query.pictures and not evidence.captions
        has_evidence = (
            is_matched or first.computed or evidence.partial_results or evidence.seen or sees
        )
        if not (has_evidence or plan.intent == "chat") and (
            self._threshold or plan.intent != "search"
        ):
            return
        self._sufficiency = first.sufficiency()
        for done, draft in enumerate(self.drafts):
            if evidence.parts:
                self._progress("Summarising", done, len(self.drafts))
                yield Labelled(Statement(self._heading(done), is_claim=False), None)
            yield from self._labeller.label(draft)

    def _heading(self, part: int) -> str:
        """Open a part's paragraph, with its file's name in the summary of a folder."""
        paths = [each[0].path for each in self._evidence.parts]
        is_new_file = len(set(paths)) > 1 and paths[part] not in paths[:part]
        name = f"{self._evidence.parts[part][0].origin.name}:\n" if is_new_file else ""
        return f"\n\n{name}"

    def _fall_back(self, held: list[Labelled]) -> list[Labelled]:
        """Where the wording failed, try the picture alone, a query's own result, and the quotes."""
        draft, checker = self.drafts[0], self.checker
        if self._confidence >= SUPPORTED or self._plan.intent not in ("search", "rework"):
            return held
        if self._claims and (seen := draft.look()) and seen.confidence >= self._confidence:
            held = [
                Labelled(statement, checker.as_seen(claim.text, seen))
                if claim and (not self.read or checker.is_seen(claim.text, seen))
                else Labelled(statement, claim)
                for statement, claim in held
            ]
        elif draft.computed:
            held = [*self._labeller.label(ResultDraft(draft.computed))]
        elif (
            self._threshold
            and self._plan.intent == "search"
            and not draft.is_phrase
            and (quoted := self._labeller.quoted(held, draft))
        ):
            held = quoted
        self._claims = [claim for _, claim in held if claim]
        return held

    @property
    def _basis(self) -> Literal["documents", "picture", "none"]:
        if self._tool == "library" or any(claim.citations for claim in self._claims):
            return "documents"
        return "picture" if any(claim.status == "seen" for claim in self._claims) else "none"

    @property
    def _confidence(self) -> float:
        """The best claim's strength, drawn down towards a half by each that is unsupported."""
        strength = min(max(map(self._strength, self._claims), default=0), self._sufficiency)
        if self._labeller.has_declined:
            return 0.0
        if strength <= SUPPORTED:
            return strength
        supported = sum(claim.status != "unsupported" for claim in self._claims) / len(self._claims)
        return SUPPORTED + (strength - SUPPORTED) * supported

    def _strength(self, claim: Claim) -> float:
        """Weigh in a photo's match: an NLI model would accept the wrong animal's passage."""
        if (seen := self._evidence.seen) and seen.is_premise and claim.text == str(seen):
            return 0.0  # a reading is no answer without the rule that it was taken for
        if claim.status == "seen" or not any("match" in hit.signals for hit in self.read):
            return claim.support
        cited: Sequence[Hit] = claim.citations or self.read
        matches = (hit.signals.get("match", hit.signals.get("file_match", 0)) for hit in cited)
        return min(claim.support, max(matches))

    def _shown(self, held: Sequence[Labelled], has_begun: bool) -> Iterator[str]:
        is_phrase = self.drafts[0].is_phrase
        for statement, claim in held:
            mark = ""
            if claim and not is_phrase and self._basis != "none" and self._tool != "tracks":
                mark = "".join(f" [{n}]" for n in dict.fromkeys(c.n for c in claim.citations))
                mark = {"unsupported": UNSUPPORTED, "inferred": INFERRED + mark}.get(
                    claim.status, mark
                )
            text = statement.marked(mark) if claim else statement.written
            if text := text if has_begun else text.lstrip():
                has_begun = True
                yield text

    @property
    def _tool(self) -> str | None:
        """The query that gave the answer, if one did."""
        computed = self.drafts[0].computed
        return computed.tool if computed and self._labeller.has_used_result else None

    def trace(self) -> Trace:
        evidence, computed = self._evidence, self.drafts[0].computed
        rows = [*map(Excerpt.of, computed.citations if computed else ())]
        return Trace(
            tool=self._tool or ("look" if evidence.seen and not self.read else self._plan.intent),
            found=[*map(Excerpt.of, evidence.found)],
            selected=[*rows, *map(Excerpt.of, evidence.hits)],
            read=[*rows, *(excerpt for draft in self.drafts for excerpt in draft.read)],
            draft=self.written,
        )

    def finish(self, text: str, started: float) -> Answer:
        evidence, first, claims = self._evidence, self.drafts[0], self._claims
        passages, missing = (
            self.checker.passages,
            " ".join(dict.fromkeys(self._labeller.gaps)) or None,
        )
        if not self.passes:
            claims = [Claim(claim.text, claim.support, []) for claim in claims]
            nearest = {hit.id: hit for hit in [*self.read, *evidence.found]}
            passages = [*nearest.values()][: max(len(self.read), NEAREST_SHOWN)]
            missing = missing or self._plan.question
        citations = [citation for claim in claims for citation in claim.citations]
        citations += [version.citation for version in self._disagreement]
        seen, usages = evidence.seen, [draft.usage for draft in self.drafts]
        usage = Usage(
            sum(each.prompt_tokens for each in usages),
            sum(each.reply_tokens for each in usages),
            any(each.was_cut for each in usages),
        )
        return Answer(
            question=self._plan.question,
            answer=text,
            abstained=not self.passes,
            basis=self._basis if self.passes else "none",
            confidence=round(self._confidence, 3),
            claims=claims,
            citations=[*{(c.n, c.quote, c.frame_s): c for c in citations}.values()],
            missing=missing,
            disagreement=self._disagreement,
            matched=self._matched(citations),
            passages=passages,
            method=self._tool or first.method,
            ran=self._tool or (seen.method if seen and seen.method != "closed" else first.ran),
            model=first.computed.model if first.computed and self._tool else first.model,
            seconds=round(clock() - started, 2),
            notes=[*dict.fromkeys(self._notes(usage))],
            steps=[
                step
                for step in evidence.steps
                if step.where != "table" or self._tool or evidence.partial_results
            ],
            relevance=first.relevance,
            reasoning=first.reasoning,
            usage=usage,
            trace=self.trace(),
        )

    def _notes(self, usage: Usage) -> Iterator[str]:
        yield from (*self._plan.notes, *self._evidence.notes, *self._failures)
        yield from (note for draft in self.drafts for note in draft.notes)
        if self.passes and (seen := self._evidence.seen):
            if seen.method != "closed":
                yield f"{seen.model} read {seen.place} and the text together ({seen.method})."
            elif any(claim.status == "seen" for claim in self._claims):
                yield f"{seen.model} saw this in {seen.place}."
        if self._evidence.captions and self.read and not self.passes:
            files = ", ".join(dict.fromkeys(hit.origin.name for hit in self.read))
            yield f"Only {files} was searched, as the nearest to the photo."
        if self.passes and (lines := self._labeller.unquoted_code):
            yield f"Of the code, this is not in your files: {'; '.join(lines)}"
        if usage.was_cut:
            yield "The answer was cut short. Raise the max_new_tokens setting for more."

    def _matched(self, citations: Sequence[Citation]) -> Match | None:
        """Give the passage that the photo was taken for: the one cited, or else the likeliest."""
        cited = {citation.n for citation in citations}
        matches = [
            Match(n, hit.path, hit.title, round(hit.signals["match"], 3))
            for n, hit in enumerate(self.read, 1)
            if "match" in hit.signals
        ]
        return max(matches, key=lambda each: (each.n in cited, each.strength), default=None)

    def _versions(self) -> list[Version]:
        """List the answer's own version of a fact and those of the files that disagree, if any."""
        claims = self._claims
        stated = [claim for claim in claims if claim.citations and claim.status in _QUOTED]
        if not stated or self._plan.intent != "search":
            return []
        ordered = [*stated, *(claim for claim in claims if claim not in stated)]
        rivals, others = Rivals(self._plan.question, ordered, self._models), []
        try:
            for quote in rivals.find(self._evidence, self.drafts[0].llm):
                cited = quote.citation(self.checker.register_passage(quote.hit), 1)
                others.append((quote.prose, cited))
        except HoldgazeError as error:  # the answer stands
            self._failures.append(f"Not all the other files were compared with this. {error}")
        return versions([(stated[0].text, stated[0].citations[0]), *others]) if others else []
