"""The one path from a question to its answer: plan, run, select, write, verify, decide."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from holdgaze.answer.decide import Response
from holdgaze.answer.plan import plan
from holdgaze.answer.records import Draft, Plan, Query, Selection, Writer
from holdgaze.answer.research import OnStep, Research
from holdgaze.answer.select import selections
from holdgaze.answer.write import ChatWriter, ResultDraft, SeenDraft, translated
from holdgaze.core.language import ENGLISH
from holdgaze.core.progress import Progress, no_progress
from holdgaze.core.records import OUT_OF_DATE, Answer
from holdgaze.core.selection import is_answering
from holdgaze.core.stream import AnswerStream
from holdgaze.core.tracing import Stage, stage
from holdgaze.models import hardware
from holdgaze.models.lockstep import clock
from holdgaze.store import sources
from holdgaze.store.calibration import threshold
from holdgaze.tools.evidence import Evidence, Scope, combined
from holdgaze.tools.tracks import CountTracks


@dataclass(frozen=True)
class Pipeline:
    """For one question."""

    scope: Scope
    query: Query
    load_writer: Callable[[], Writer]  # a count from a video's tracks needs none
    on_step: OnStep | None = None
    runs_queries: bool = True  # off to study how a generator reads passages

    @cached_property
    def writer(self) -> Writer:
        return self.load_writer()

    def answer(self, progress: Progress = no_progress) -> AnswerStream:
        started, whole = clock(), Stage("ask")
        with hardware.device_lock(), whole.step():
            planned, evidence = self.gather()
            response = self.response(planned, evidence, progress)
            whole.note(model=response.drafts[0].model, method=response.drafts[0].method)

        def finish(text: str) -> Answer:
            with hardware.device_lock():
                return self._noting_stale_files(response.finish(text, started))

        pieces = whole.steps(hardware.in_turns(response.pieces()))
        return AnswerStream(planned.question, pieces, finish)

    def gather(self) -> tuple[Plan, Evidence]:
        """Plan, and run the plan's calls."""
        scope, query = self.scope, self.query
        with stage("plan") as planning:
            may_count = self.runs_queries and not (query.history or query.pictures)
            if may_count and (counted := CountTracks(query.question).run(scope)).computed:
                return Plan(query, query.question), counted
            planned = plan(scope, query, self.writer, runs_queries=self.runs_queries)
            planning.note(intent=planned.intent)
        if scope.store.is_narrowed and not scope.store.count():
            return planned, Evidence(notes=["No document passes the filter."])
        with stage("gather") as gathering:
            evidence = combined([call.run(scope) for call in planned.calls])
            if scope.models.settings.agent and planned.intent == "search" and planned.calls:
                research = Research(scope, planned, self.writer, self.on_step, self.runs_queries)
                evidence = research.run(evidence)
            gathering.note(passages=len(evidence.hits))
        return planned, evidence

    def selections(self, evidence: Evidence) -> list[Selection]:
        return selections(self.scope, evidence, lambda: self.writer.budget)

    @stage("pack")
    def response(
        self, planned: Plan, evidence: Evidence, progress: Progress = no_progress
    ) -> Response:
        models = self.scope.models
        drafts = [self._draft(planned, selection) for selection in self.selections(evidence)]
        least, notes = threshold(models, drafts[0].model)
        if isinstance(drafts[0], ResultDraft):  # its query has passed the threshold already
            least, notes = 0, []
        elif not self.writer.reads_passages:  # so "not in your files" is of no use
            least = 0
        planned = replace(planned, notes=[*notes, *planned.notes])
        return Response(planned, evidence, drafts, models, least, progress)

    def _draft(self, planned: Plan, selection: Selection) -> Draft:
        settings, computed = self.scope.models.settings, selection.computed
        language = planned.query.language
        if computed and computed.tool == "library" and language != ENGLISH and self.writer.llm:
            computed = translated(computed, language, self.writer.llm)
        if computed and (not computed.values or settings.style == "phrase"):
            return ResultDraft(computed, as_phrase=settings.style == "phrase")
        # Given a chart's scattered words too, an LLM would pick another figure, or refuse.
        seen, passages = selection.evidence.seen, selection.passages
        is_in_text = computed or any(map(is_answering, passages))
        is_as_asked = planned.intent == "search" and language == ENGLISH
        if seen and seen.figure and is_as_asked and not is_in_text:
            return SeenDraft(seen)
        if planned.intent != "search" and self.writer.llm:
            return ChatWriter(self.writer.llm, settings).write(planned, selection)
        return self.writer.write(planned, selection)

    def _noting_stale_files(self, answer: Answer) -> Answer:
        citations = sources.marked_stale(self.scope.store, answer.citations)
        passages = sources.marked_stale(self.scope.store, answer.passages)
        notes = {
            f"{c.path.rpartition('/')[2]} {OUT_OF_DATE} {c.stale}" for c in citations if c.stale
        }
        return replace(
            answer, citations=citations, passages=passages, notes=[*answer.notes, *sorted(notes)]
        )
