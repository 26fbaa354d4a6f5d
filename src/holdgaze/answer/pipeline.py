"""The one path from a question to its answer: plan, gather, pack, generate, verify.

`ask`, the server and MCP call `answer`. `explain` and `eval` call its stages, to run several
methods on the same evidence.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from holdgaze.answer.agent import Agent
from holdgaze.answer.claims import without_marks
from holdgaze.answer.generate import Generation, candidates
from holdgaze.answer.plan import rewritten, route
from holdgaze.answer.query import Plan, Query
from holdgaze.answer.response import Response
from holdgaze.answer.similarity import stems
from holdgaze.answer.stream import AnswerStream
from holdgaze.answer.threshold import threshold
from holdgaze.core.progress import Progress, no_progress
from holdgaze.core.records import Answer, Hit, Step
from holdgaze.core.words import terms
from holdgaze.methods import Method
from holdgaze.models.generator import Generator, Skill
from holdgaze.tools.documents import documents
from holdgaze.tools.evidence import Evidence, Scope
from holdgaze.tools.passages import find, passages
from holdgaze.tools.tracks import from_tracks

_WHOLE_QUESTION = 6  # words, where no reranker can tell
_OWN_SUBJECT = 5  # words: a shorter message is taken to go on with the last subject
_REWORKED_FROM = 8  # passages for the earlier question, and as many for its answer


@dataclass(frozen=True)
class Pipeline:
    scope: Scope
    methods: Sequence[Method]
    on_step: Callable[[Step], None] | None = None
    counts_tracks: bool = True  # off where the generator's own answer is what is studied

    def answer(self, query: Query, progress: Progress = no_progress) -> AnswerStream:
        started = time.perf_counter()
        planned = self.plan(query)
        evidence = self.gather(planned)
        if (counted := evidence.counted) and not counted.abstained:
            return AnswerStream(planned.question, [counted.answer], lambda _: counted)
        generation = self.pack(planned, evidence)
        least, notes = threshold(self.scope.models, generation.generator.name)
        evidence = replace(evidence, notes=[*notes, *evidence.notes])
        response = Response(generation, self.methods[0], evidence, least, progress)
        return AnswerStream(
            planned.question, response.pieces(), lambda text: response.finish(text, started)
        )

    def plan(self, query: Query) -> Plan:
        models = self.scope.models
        # A count from a video's tracks needs no LLM.
        if not query.history and self._counted(query.question, query):
            return Plan(query, query.question)
        writes_prose = self._is_llm(query) and models.settings.style != "phrase"
        if not (query.history or writes_prose) or query.choices:
            return Plan(query, query.question)
        if models.llm.skill is not Skill.INSTRUCTIONS:
            # It can't rewrite, so a question that finds no answer alone is joined to the last.
            stands_alone = _answers(self._best(query.question, query), query.question)
            joined = f"{query.history[-1].question} {query.question}"
            return Plan(query, query.question if stands_alone else joined)
        if writes_prose:
            planned = route(query, models.llm, models.embedder)
            if planned.intent != "search" and (planned.intent != "summary" or self._reads_passages):
                return planned
        return Plan(query, self._standing_alone(query) if query.history else query.question)

    def _standing_alone(self, query: Query) -> str:
        """An LLM may drag the last subject into a new one, whose own words then go unfound."""
        message, question = query.question, rewritten(query, self.scope.models.llm)
        if question == message or len(terms(message)) < _OWN_SUBJECT:
            return question
        if not (found := self._best(question, query)) or _answers(found, question):
            return question
        as_typed = self._best(message, query) or found
        said = {word for word in stems(message) if len(word) > 3 or not word.isascii()}
        own, other = (said & stems(hit.text) for hit in (as_typed, found))
        return message if as_typed.path != found.path and own and not other else question

    def _best(self, question: str, query: Query) -> Hit | None:
        found = find(self.scope, question, query.pictures) if self.scope.store.count() else []
        return next(iter(found), None)

    def gather(self, planned: Plan) -> Evidence:
        scope, query, question = self.scope, planned.query, planned.question
        counted = self._counted(question, query, with_reason=True)
        if (counted and not counted.abstained) or not self._reads_passages:
            return Evidence(counted=counted)
        if planned.intent == "chat":
            return Evidence()
        if planned.intent == "rework":
            texts = question, without_marks(query.history[-1].answer)
            found = (hit for text in texts for hit in find(scope, text)[:_REWORKED_FROM])
            return Evidence(found=list({hit.id: hit for hit in found}.values()))
        if planned.intent == "summary":
            return documents(scope, question, self._generator(query))
        if scope.models.settings.agent:
            evidence = Agent(scope, planned, self.methods[0]).gather(self.on_step)
        else:
            evidence = passages(scope, question, query.pictures, for_an_llm=self._is_llm(query))
        return replace(evidence, counted=counted)

    def pack(self, planned: Plan, evidence: Evidence) -> Generation:
        hits = evidence.parts[0] if evidence.parts else evidence.hits
        models = self.scope.models
        return Generation(planned, hits, self.methods, models, is_fixed=evidence.is_fixed)

    def _counted(self, question: str, query: Query, *, with_reason: bool = False) -> Answer | None:
        scope = self.scope
        if query.pictures or not self.counts_tracks:
            return None
        counted = from_tracks(scope.store, question, scope.models.settings, scope.under)
        return counted if with_reason or not (counted and counted.abstained) else None

    @property
    def _reads_passages(self) -> bool:
        return any(method.reads_passages for method in self.methods)

    def _generator(self, query: Query) -> Generator:
        return next(candidates(self.scope.models, self.methods, pictures=bool(query.pictures)))

    def _is_llm(self, query: Query) -> bool:
        return self._generator(query).skill is Skill.INSTRUCTIONS


def _answers(hit: Hit | None, question: str) -> bool:
    unranked = len(terms(question)) - _WHOLE_QUESTION
    return hit is not None and hit.signals.get("reranker", unranked) >= 0
