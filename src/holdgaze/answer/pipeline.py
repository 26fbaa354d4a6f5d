"""The one path from a question to its answer: plan, gather, pack, generate, verify.

`ask`, the server and MCP call `answer`. `explain` and `eval` call its stages, to run several
methods on the same evidence.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from holdgaze.answer import looking
from holdgaze.answer.abstain import answerable
from holdgaze.answer.agent import Agent
from holdgaze.answer.attachments import is_worth_a_look
from holdgaze.answer.claims import without_marks
from holdgaze.answer.generate import Generation, candidates, writer
from holdgaze.answer.photo_plan import plan_with_photos
from holdgaze.answer.plan import OWN_SUBJECT, rewritten, route
from holdgaze.answer.query import Plan, Query
from holdgaze.answer.response import Response
from holdgaze.answer.stream import AnswerStream
from holdgaze.answer.threshold import threshold
from holdgaze.answer.verify import SUPPORTED
from holdgaze.core import entities
from holdgaze.core.progress import Progress, no_progress
from holdgaze.core.records import OUT_OF_DATE, Answer, Excerpt, Hit, Step, Trace
from holdgaze.core.tracing import Stage, stage
from holdgaze.core.words import stems, terms
from holdgaze.methods import Method
from holdgaze.models import hardware
from holdgaze.models.generator import Generator, Skill
from holdgaze.models.lockstep import clock
from holdgaze.store import sources
from holdgaze.tools.documents import documents
from holdgaze.tools.evidence import Evidence, Request, Scope
from holdgaze.tools.passages import find, passages
from holdgaze.tools.photos import photos
from holdgaze.tools.queries import with_query

_WHOLE_QUESTION = 6  # words, where no reranker can tell
_SET_ASIDE = "The photo was not used, as the question names its own subject."
_REWORKED_FROM = 8  # passages for the earlier question, and as many for its answer


@dataclass(frozen=True)
class Pipeline:
    scope: Scope
    methods: Sequence[Method]
    on_step: Callable[[Step], None] | None = None
    runs_queries: bool = True  # and lets the LLM write of photos. Off to study one generator

    def answer(self, query: Query, progress: Progress = no_progress) -> AnswerStream:
        started, whole = clock(), Stage("ask")
        with hardware.device_lock(), whole.step():
            planned, evidence = self._gathered(query)
            if computed := evidence.answer:
                answer = replace(
                    self._noting_stale_files(computed),
                    seconds=round(clock() - started, 2),
                    steps=list(evidence.steps),
                    trace=_trace_of_a_query(computed, evidence),
                )
                return AnswerStream(
                    planned.question, whole.steps([answer.answer]), lambda _: answer
                )
            response = self._response(planned, evidence, progress)
            whole.note(model=response.model, method=str(self.methods[0]))

        def finish(text: str) -> Answer:
            with hardware.device_lock():
                return self._noting_stale_files(response.finish(text, started))

        return AnswerStream(
            planned.question,
            whole.steps(hardware.in_turns(response.pieces())),
            finish,
        )

    def trace_to_the_prompt(self, query: Query) -> Trace:
        """Run the stages of `answer` that come before any of the answer is written."""
        planned, evidence = self._gathered(query)
        if computed := evidence.answer:
            return _trace_of_a_query(computed, evidence)
        return self._response(planned, evidence, no_progress).trace()

    def _gathered(self, query: Query) -> tuple[Plan, Evidence]:
        with stage("plan") as planning:
            planning.note(intent=(planned := self.plan(query)).intent)
        with stage("gather") as gathering:
            gathering.note(passages=len((evidence := self.gather(planned)).hits))
        if query.pictures and not planned.query.pictures and planned.intent == "search":
            evidence = replace(evidence, notes=[_SET_ASIDE, *evidence.notes])
        return planned, evidence

    @stage("pack")
    def _response(self, planned: Plan, evidence: Evidence, progress: Progress) -> Response:
        generation = self.pack(planned, evidence)
        least, notes = threshold(self.scope.models, generation.generator.name)
        evidence = replace(evidence, notes=[*notes, *evidence.notes])
        return Response(generation, self.methods[0], evidence, least, progress)

    def _noting_stale_files(self, answer: Answer) -> Answer:
        citations = sources.marked_stale(self.scope.store, answer.citations)
        passages = sources.marked_stale(self.scope.store, answer.passages)
        notes = {
            f"{c.path.rpartition('/')[2]} {OUT_OF_DATE} {c.stale}" for c in citations if c.stale
        }
        return replace(
            answer, citations=citations, passages=passages, notes=[*answer.notes, *sorted(notes)]
        )

    def plan(self, query: Query) -> Plan:
        models = self.scope.models
        if query.pictures and (llm := self._writer(query)):
            routed = route(query, llm, models.embedder)
            if routed.intent in ("chat", "rework"):
                return replace(routed, query=query.without_photos)
            if planned := plan_with_photos(self.scope, query, llm):
                return planned
            query = query.without_photos
        # A count from a video's tracks needs no LLM.
        if not query.history and self._by_rules(query.question, query).answer:
            return Plan(query, query.question)
        writes_prose = self._is_llm(query) and models.settings.style != "phrase"
        if not (query.history or writes_prose) or query.choices:
            return Plan(query, query.question)
        if models.llm.skill is not Skill.INSTRUCTIONS:
            return Plan(query, self._joined(query))
        if writes_prose:
            planned = route(query, models.llm, models.embedder)
            if planned.intent != "search" and (planned.intent != "summary" or self._reads_passages):
                return planned
        return Plan(query, self._standing_alone(query) if query.history else query.question)

    def _standing_alone(self, query: Query) -> str:
        """An LLM may drag the last subject into a new one, whose own words then go unfound."""
        message, question = query.question, rewritten(query, self.scope.models.llm)
        if len(terms(message)) < OWN_SUBJECT:
            is_unchanged = question == message
            return (self._of_another(query) or self._joined(query)) if is_unchanged else question
        if question == message:
            return question
        if not (found := self._best(question, query)) or _answers(found, question):
            return question
        as_typed = self._best(message, query) or found
        said = {word for word in stems(message) if len(word) > 3 or not word.isascii()}
        own, other = (said & stems(hit.text) for hit in (as_typed, found))
        return message if as_typed.path != found.path and own and not other else question

    def _of_another(self, query: Query) -> str | None:
        """The last question, with its one name replaced by a document's that the message gives."""
        last = query.history[-1].question
        old, new = ([*dict.fromkeys(entities.names(each))] for each in (last, query.question))
        best = self._best(new[0], query) if len(old) == len(new) == 1 else None
        is_a_party = best and best.origin.terms.issuperset(terms(new[0]))
        return last.replace(old[0], new[0]) if is_a_party else None

    def _joined(self, query: Query) -> str:
        """With no rewrite to be had, a message that finds no answer alone is joined to the last."""
        stands_alone = _answers(self._best(query.question, query), query.question)
        return query.question if stands_alone else f"{query.history[-1].question} {query.question}"

    def _best(self, question: str, query: Query) -> Hit | None:
        found = find(self.scope, question, query.pictures) if self.scope.store.count() else []
        return next(iter(found), None)

    def gather(self, planned: Plan) -> Evidence:
        scope, query, question = self.scope, planned.query, planned.question
        if (counted := self._by_rules(question, query)).answer or not self._reads_passages:
            return counted
        if scope.store.is_narrowed and not scope.store.count():
            return Evidence(notes=["No document passes the filter."])
        if planned.intent == "chat":
            return Evidence()
        if planned.intent == "rework":
            texts = question, without_marks(query.history[-1].answer)
            found = (hit for text in texts for hit in find(scope, text)[:_REWORKED_FROM])
            return Evidence(found=list({hit.id: hit for hit in found}.values()))
        if planned.intent == "summary":
            return documents(scope, question, self._generator(query))
        if query.pictures and (llm := self._writer(query)):
            return self._of_photos(planned, llm)
        if scope.models.settings.agent:
            evidence = Agent(scope, planned, self.methods[0]).gather(self.on_step)
        else:
            evidence = passages(scope, question, query.pictures, for_an_llm=self._is_llm(query))
        if query.pictures or query.choices or evidence.behind or not self.runs_queries:
            return evidence
        llm = self._generator(query) if self._is_llm(query) else None
        as_phrase = scope.models.settings.style == "phrase"
        least, _ = threshold(scope.models, llm.name if llm else None)
        request = Request(
            question,
            query.language,
            llm,
            evidence.found,
            as_phrase,
            least,
            passages_answer=partial(self._is_answered, planned, evidence),
        )
        evidence = with_query(scope, request, evidence)
        if self._needs_a_look(query, evidence):
            return looking.at_the_best_hit(scope.models, planned, evidence)
        return evidence

    def _of_photos(self, planned: Plan, llm: Generator) -> Evidence:
        matched = photos(self.scope, planned.question, planned.query.pictures)
        if planned.is_visible and not llm.profile.sees_images:
            is_answered = partial(self._is_answered, planned, matched)
            return looking.at_the_photos(self.scope.models, planned, matched, is_answered)
        return matched

    def _is_answered(self, planned: Plan, evidence: Evidence) -> bool:
        generation = self.pack(planned, evidence)
        return answerable(generation, generation.fit(self.methods[0])) >= SUPPORTED

    def _needs_a_look(self, query: Query, evidence: Evidence) -> bool:
        """At the best hit's picture, by the vision model. An LLM that sees is shown it instead."""
        models, best = self.scope.models, next(iter(evidence.hits), None)
        if evidence.answer or not (
            best and models.settings.attach == "auto" and is_worth_a_look(best)
        ):
            return False
        llm = self._writer(query) if models.surely_sees_pictures else None
        return bool(llm and not llm.profile.sees_images)

    def pack(self, planned: Plan, evidence: Evidence) -> Generation:
        hits = evidence.parts[0] if evidence.parts else evidence.hits
        has_pictures = planned.query.pictures or any(hit.picture for hit in hits[:1])
        llm = self._writer(planned.query) if has_pictures else None
        if llm and not llm.profile.sees_images:
            planned = replace(planned, query=planned.query.without_photos)
        return Generation(
            planned,
            hits,
            self.methods,
            self.scope.models,
            is_fixed=evidence.is_fixed,
            may_drop=evidence.may_drop,
            llm_sees=bool(llm and llm.profile.sees_images),
            captions=evidence.captions,
            sight=evidence.sight,
        )

    def _by_rules(self, question: str, query: Query) -> Evidence:
        if query.pictures or not self.runs_queries:
            return Evidence()
        return with_query(self.scope, Request(question), Evidence())

    @property
    def _reads_passages(self) -> bool:
        return any(method.reads_passages for method in self.methods)

    def _writer(self, query: Query) -> Generator | None:
        is_free = self.runs_queries and not query.choices
        return writer(self.scope.models, self.methods) if is_free else None

    def _generator(self, query: Query) -> Generator:
        return next(candidates(self.scope.models, self.methods, pictures=bool(query.pictures)))

    def _is_llm(self, query: Query) -> bool:
        return self._generator(query).skill is Skill.INSTRUCTIONS


def _trace_of_a_query(computed: Answer, evidence: Evidence) -> Trace:
    rows = [*map(Excerpt.of, computed.citations)]
    found = [*map(Excerpt.of, evidence.found)]
    return Trace(tool=computed.method, found=found, selected=rows, read=rows, draft=computed.answer)


def _answers(hit: Hit | None, question: str) -> bool:
    unranked = len(terms(question)) - _WHOLE_QUESTION
    return hit is not None and hit.signals.get("reranker", unranked) >= 0
