"""From a generator's reply, through verification, to the text that is shown and its record."""

from collections.abc import Iterator
from dataclasses import replace

from holdgaze.answer import prompts
from holdgaze.answer.abstain import Verdict, answerable
from holdgaze.answer.claims import UNSUPPORTED, Statement, statements
from holdgaze.answer.disagreement import contradictions
from holdgaze.answer.generate import Fitted, Generation
from holdgaze.answer.verify import SUPPORTED, Checker
from holdgaze.core.language import refusal
from holdgaze.core.progress import Progress, no_progress
from holdgaze.core.records import Answer, Citation, Claim, Excerpt, Trace, Usage, Version
from holdgaze.core.tracing import Stage, stage
from holdgaze.core.words import terms
from holdgaze.methods import Method
from holdgaze.models.lockstep import clock
from holdgaze.tools.evidence import Evidence

_NEAREST = 3
_PATIENCE = 3  # claims
_HOPELESS = 0.25  # that the passages answer it. Below that, one sentence is generated
_BUT_FOR_A_NAME = 0.02  # the support of a claim that the NLI model accepts, with one unknown name


class Response:
    """Go through `pieces`, then call `finish` with their text."""

    def __init__(
        self,
        generation: Generation,
        method: Method,
        evidence: Evidence,
        threshold: float,
        progress: Progress = no_progress,
    ) -> None:
        self._generation, self._method, self._evidence = generation, method, evidence
        self.model = generation.generator.name
        self._progress, plan = progress, generation.plan
        # Whoever asks for no passages has no use for "not in your files".
        self._threshold = threshold if method.reads_passages else 0
        own = generation.models.settings.instructions
        asked = prompts.summary_instruction(plan, len(evidence.parts), own)
        self._is_summary = bool(evidence.parts) and method.reads_passages
        parts = [generation.offering(hits, asked) for hits in evidence.parts]
        parts = parts if self._is_summary else [generation]
        self._parts = [part.fit(method) for part in parts]
        read = [hit for part in self._parts for hit in part.passages]
        self.read = read if self._is_summary else generation.judged(method) or read
        self.draft = ""  # as the model wrote it, also if it is withheld
        self._usage, self._notes = Usage(), [*evidence.notes]
        self._verdict = Verdict(generation, self.read, 1.0)
        verifier = generation.models.verifier if plan.intent != "chat" else None
        self.checker = Checker(
            plan.question,
            self.read,
            verifier,
            generation.similarity,
            plan.query.language,
            generation.captions,
        )

    @property
    def passes(self) -> bool:
        if self._generation.plan.intent == "chat":
            return True
        return bool(self._verdict.claims) and self._verdict.confidence >= self._threshold

    def pieces(self) -> Iterator[str]:
        """Text can't be taken back, so it is held until the answer is sure to pass."""
        verdict, generating = self._verdict, Stage("generate")
        held: list[tuple[Statement, Claim | None]] = []
        for at, (statement, claim) in enumerate(generating.steps(self._checked())):
            written = statement.written if at else statement.written.lstrip()
            held.append((replace(statement, written=written), claim))
            is_sure = verdict.basis == "documents" and verdict.confidence >= SUPPORTED
            if is_sure and self._threshold <= SUPPORTED:
                yield from (self._shown(*each) for each in held)
                held.clear()
        verdict.conclude()
        if self.passes:
            yield from (self._shown(*each) for each in held)
        else:  # if the passages can't answer it either, the query's reason is the one that helps
            reason = f" {self._evidence.computed}" if self._evidence.computed else ""
            yield refusal(self._generation.plan.query.language) + reason

    def finish(self, text: str, started: float) -> Answer:
        verdict, generation, passages = self._verdict, self._generation, self.checker.passages
        claims, scored = verdict.claims, generation.scored
        relevance = generation.relevance(self._method)
        if not self.passes:
            claims = [replace(claim, citations=[]) for claim in claims]
            read = {hit.id for hit in self.read}
            nearest = [hit for hit in self._evidence.found if hit.id not in read]
            passages = [*self.read, *nearest][: max(len(self.read), _NEAREST)]
        citations = [citation for claim in claims for citation in claim.citations]
        versions = self._versions(citations)
        citations += [version.citation for version in versions]
        citations += [
            replace(track, n=each.n)
            for each in citations
            for track in self._evidence.behind.get(each.id, ())
        ]
        notes = [*self._notes, *(note for part in self._parts for note in part.notes)]
        if verdict.basis == "picture" and self.passes and (sight := generation.sight):
            notes.append(f"{generation.models.eyes.name} saw this in {sight.of}.")
        if generation.captions and self.read and not self.passes:
            files = ", ".join(dict.fromkeys(hit.origin.name for hit in self.read))
            notes.append(f"Only {files} was searched, as the nearest to the photo.")
        if self._usage.was_cut:
            notes.append("The answer was cut short. Raise the max_new_tokens setting for more.")
        if generation.reading.was_filtered:
            notes.append("The server's content filter ended the reply, so the answer is partial.")
        if scored and not relevance and self.read:
            notes.append("The adapter didn't score each passage. It may need more training.")
        return Answer(
            question=generation.plan.question,
            answer=text,
            abstained=not self.passes,
            basis=verdict.basis if self.passes else "none",
            confidence=round(verdict.confidence, 3),
            claims=claims,
            citations=list({(q.n, q.quote, q.frame_s): q for q in citations}.values()),
            disagreement=versions,
            matched=verdict.matched,
            passages=passages,
            method=str(self._method),
            ran=str(self._parts[0].method),
            model=self.model,
            seconds=round(clock() - started, 2),
            notes=list(dict.fromkeys(notes)),
            steps=list(self._evidence.steps),
            relevance=relevance,
            reasoning=scored.reasoning if scored else None,
            usage=self._usage,
            trace=self.trace(),
        )

    def trace(self) -> Trace:
        evidence, intent = self._evidence, self._generation.plan.intent
        sources = (source for part in self._parts for source in part.task.sources)
        return Trace(
            tool="look" if evidence.sight and not evidence.hits else intent,
            found=[*map(Excerpt.of, evidence.found)],
            selected=[*map(Excerpt.of, evidence.hits)],
            read=[
                Excerpt(source.hit.path, f"{source.label}\n{source.text}".strip(), source.hit.page)
                for source in sources
                if source.hit
            ],
            draft=self.draft,
        )

    def _checked(self) -> Iterator[tuple[Statement, Claim | None]]:
        """Each sentence as it ends, and its claim if it makes one."""
        generation, verdict = self._generation, self._verdict
        plan = generation.plan
        if plan.intent == "summary" and not self._evidence.parts:
            return
        is_matched = self.read and verdict.ceiling >= self._threshold
        has_evidence = is_matched or plan.query.pictures or generation.sight
        if self._threshold and plan.intent == "search" and not has_evidence:
            return  # nothing could back a reply
        verdict.answerable = answerable(generation, self._parts[0])
        if plan.intent == "rework":
            self.checker.look_in(self._evidence.found)
        for done, part in enumerate(self._parts):
            if self._is_summary:
                self._progress("Summarising", done, len(self._parts))
                self.checker.look_in(part.passages)
                generation.reading.forget_prompts()  # the parts have little in common
                if opening := self._opening_of(done):
                    self.draft += opening
                    yield Statement(opening, is_claim=False), None
            received: list[str] = []
            pieces = self._reply(part, received)
            phrase = generation.wants_phrase
            for statement in statements(pieces, plan.query.language, is_one_phrase=phrase):
                self.draft += statement.written
                is_echo = plan.intent == "search" and statement.text == plan.question.strip()
                if is_echo or terms(statement.text) == [prompts.REFUSAL]:
                    continue
                meant = replace(statement, written=plan.query.spelled_out(statement.written))
                is_checked = statement.is_claim and plan.intent != "chat"
                with stage("verify"):
                    claim, is_gap = (
                        self.checker.check_or_gap(meant) if is_checked else (None, False)
                    )
                    shown, claim = self._mended(statement, claim)
                verdict.add(claim, is_gap=is_gap)
                yield shown, claim
                if self._is_lost():
                    break
            self._count(part, "".join(received))

    def _mended(self, statement: Statement, claim: Claim | None) -> tuple[Statement, Claim | None]:
        """A failed claim gives way to a document's sentence, where that won't be beside the point.

        So the answer must stand already or, of a photo, fail only as "Ireland" does for "Irish".
        """
        verdict, generation = self._verdict, self._generation
        if not (generation.plan.intent == "search" and claim and not claim.citations):
            return statement, claim
        original = None
        if verdict.basis == "documents":
            original = self.checker.original(statement, verdict.claims)
        elif generation.captions and claim.support >= _BUT_FOR_A_NAME:
            quote = self.checker.nearest(statement)
            original = Statement(quote.text).text if quote else None
        if not original:
            return statement, claim
        mended = replace(statement, written=statement.written.replace(statement.text, original))
        return mended, self.checker.check(mended)

    def _is_lost(self) -> bool:
        """Whether to stop generating: the reply has left its evidence, or will be withheld."""
        verdict = self._verdict
        if verdict.answerable < min(self._threshold, _HOPELESS) and not self._generation.sight:
            return True
        if len(last := verdict.claims[-_PATIENCE:]) < _PATIENCE or self._is_summary:
            return False
        if self._threshold and not any(claim.citations for claim in last):
            self._notes.append(f"The reply was stopped after {_PATIENCE} unsupported sentences.")
            return True
        return verdict.answerable < min(self._threshold, SUPPORTED)

    def _opening_of(self, part: int) -> str:
        """A paragraph for each part, and in a folder's summary each file's name."""
        paths = [each[0].path for each in self._evidence.parts]
        is_new_file = len(set(paths)) > 1 and paths[part] not in paths[:part]
        name = f"{self._evidence.parts[part][0].origin.name}:\n" if is_new_file else ""
        return "\n\n" * bool(part) + name

    def _reply(self, part: Fitted, received: list[str]) -> Iterator[str]:
        for piece in self._generation.reply(part):
            received.append(piece)
            yield piece

    def _count(self, part: Fitted, reply: str) -> None:
        prompt, generation = part.method.prompts(part.task)[0], self._generation
        own = generation.reading.usage(prompt, str(generation.scored or reply))
        self._usage = Usage(
            self._usage.prompt_tokens + own.prompt_tokens,
            self._usage.reply_tokens + own.reply_tokens,
            self._usage.was_cut or own.was_cut,
        )

    def _shown(self, statement: Statement, claim: Claim | None) -> str:
        verdict = self._verdict
        if claim is None:
            return statement.written
        if verdict.basis != "documents":  # a mark then says that the picture doesn't give it
            is_stray = verdict.basis == "picture" and not verdict.picture_gives(claim)
            return statement.marked(UNSUPPORTED * is_stray)
        if self._generation.wants_phrase:
            return statement.written
        numbers = dict.fromkeys(citation.n for citation in claim.citations)
        return statement.marked("".join(f" [{n}]" for n in numbers) or UNSUPPORTED)

    def _versions(self, cited: list[Citation]) -> list[Version]:
        """Empty, or the answer's own version of a fact and those of the files that disagree."""
        generation = self._generation
        if not cited or generation.plan.intent != "search":
            return []
        found, verifier = self._evidence.found, generation.models.verifier
        others = [
            Version(
                each.prose, each.citation(self.checker.number(each.hit), 1), each.hit.origin.date
            )
            for each in contradictions(generation.plan.question, cited, found, verifier)
        ]
        own = next(claim.text for claim in self._verdict.claims if claim.citations)
        return [Version(own, cited[0], cited[0].origin.date), *others] if others else []
