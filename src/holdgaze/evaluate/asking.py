"""Putting a run's questions to its methods, and recording the rows."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from holdgaze.answer.decide import Response
from holdgaze.answer.write import ResultDraft
from holdgaze.core.records import Step, Trace
from holdgaze.core.settings import Settings, override
from holdgaze.evaluate import diagnosis
from holdgaze.evaluate.answers import answer_row, computed_row
from holdgaze.evaluate.contexts import Contexts
from holdgaze.evaluate.datasets import Question
from holdgaze.evaluate.run_folder import RunFolder
from holdgaze.evaluate.trust import asked_row, verified_row
from holdgaze.methods import Method
from holdgaze.methods.auto import Auto
from holdgaze.methods.writer import generation_of
from holdgaze.models.lockstep import clock

DEFAULT = Auto()


@dataclass(frozen=True)
class Asker:
    run: RunFolder
    contexts: Contexts
    settings: Settings
    methods: Sequence[Method]
    diagnose: bool
    verify: bool

    def has_work(self, question: Question) -> bool:
        is_new = question.id not in self.run.retrieved
        return bool(is_new or self._due(question) or self._is_undiagnosed(question))

    def ask(self, question: Question) -> None:
        """Record what the run lacks of this question."""
        due = self._due(question)
        takes_asks_path = self.verify and not (self.diagnose or self.contexts.are_given)
        if not (takes_asks_path and DEFAULT in due):
            self._compare(question, due)
            return
        if others := [method for method in due if method != DEFAULT]:
            self._compare(question, others)
        pipeline = self.contexts.as_asked(question, self.settings)
        answer = pipeline.answer().answer
        row = asked_row(answer, pipeline.query, question, pipeline.scope.models)
        if question.id not in self.run.retrieved:
            self._record_search(question, answer.question, answer.trace, answer.steps)
        self.run.add_trace(self._trace_row(question, answer.trace))
        self.run.add_answer({"id": question.id} | row)

    def trace_evidence(self, question: Question) -> None:
        pipeline = self.contexts.as_asked(question, self.settings)
        trace = pipeline.response(*pipeline.gather()).trace()
        self.run.add_evidence(self._trace_row(question, trace))

    def _compare(self, question: Question, due: Sequence[Method]) -> None:
        """Give the methods the same evidence, and the generator of the question's earlier rows."""
        started, run, diagnose = clock(), self.run, self._is_undiagnosed(question)
        weighs = any(method.weighs_passages for method in due)
        pipeline, plan, evidence = self.contexts.gathered(
            question,
            self.methods,
            override(self.settings, model=run.models.get(question.id)),
            scored=diagnose or weighs or bool(self.verify and due and question.image),
            runs_queries=not diagnose,
        )
        computed = generation = None
        if due or diagnose:
            selection, models = pipeline.selections(evidence)[0], pipeline.scope.models
            evidence = replace(evidence, hits=selection.passages)
            if result := selection.computed:
                response = Response(
                    plan, evidence, [ResultDraft(result, as_phrase=True)], models, 0
                )
                computed = response.finish("".join(response.pieces()), started)
                evidence = replace(evidence, hits=computed.passages, found=computed.passages)
            else:
                generation = generation_of(plan, selection, self.methods, models)
        gathering = clock() - started
        if question.id not in run.retrieved:
            searched = plan.question, evidence.hits, evidence.found, evidence.steps
            run.add_retrieved(self.contexts.row(question, *searched))
        for method in due:
            if computed:
                row = computed_row(computed, method, verify=self.verify)
            elif generation and self.verify and method.reads_passages:
                least = self.settings.threshold or 0
                row = verified_row(generation, method, evidence, question, least, gathering)
            elif generation:
                row = answer_row(generation, method, gathering if method.reads_passages else 0)
            run.add_answer({"id": question.id} | row)
        if generation and diagnose:
            run.add_diagnosis({"id": question.id} | diagnosis.diagnose(generation, evidence.found))

    def _record_search(
        self, question: Question, searched: str, trace: Trace, steps: Sequence[Step]
    ) -> None:
        found = trace.found if trace.tool == "search" else [*trace.selected, *trace.found]
        self.run.add_retrieved(self.contexts.row(question, searched, trace.selected, found, steps))

    def _trace_row(self, question: Question, trace: Trace) -> dict[str, Any]:
        return {"id": question.id, **asdict(trace), **self.contexts.about_the_evidence(question)}

    def _due(self, question: Question) -> list[Method]:
        return [each for each in self.methods if (question.id, str(each)) not in self.run.answers]

    def _is_undiagnosed(self, question: Question) -> bool:
        return self.diagnose and question.id not in self.run.diagnoses
