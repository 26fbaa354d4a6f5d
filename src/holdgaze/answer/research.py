"""Research: plan and run again for what is missing, keeping the passages that bear on the question.

Passages can sway only the words of the next question, which is searched for in the same scope.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from pydantic import BaseModel

from holdgaze.answer.plan import calls_for
from holdgaze.answer.quotes import QuoteFinder
from holdgaze.answer.records import Plan, Query, Selection, Writer
from holdgaze.answer.select import selections
from holdgaze.answer.support import MAX_UNQUOTED, SUPPORTED, premise_of, unquoted_share
from holdgaze.answer.write import IS_ANSWERABLE, ChatDraft
from holdgaze.core.errors import InvalidReplyError
from holdgaze.core.records import Hit, Step
from holdgaze.models.chat.protocol import ChatModel, Message
from holdgaze.tools.evidence import Evidence, Scope, combined, distinct, in_turns
from holdgaze.tools.search import appraised
from holdgaze.tools.tracks import for_rewording

OnStep: TypeAlias = Callable[[Step], None]

FINDINGS_TOKENS = 400
BEST_KEPT = 3  # of the first search's hits: a small LLM leaves out facts that it needs
_TAKE_STOCK = (
    "Don't answer yet. Reply in JSON: "
    '{"facts": ["..."], "next_question": "..."}. "facts" copies the sentences above that are '
    'needed for the answer, up to five. If a fact is still missing, "next_question" is one simple '
    "question for it, with the names that you have found and in words that a document would use. "
    'If none is missing, it is "".'
)


class Findings(BaseModel):
    facts: list[str] = []
    next_question: str = ""


class Research:
    """For one question. It starts from what one pass found."""

    def __init__(
        self, scope: Scope, plan: Plan, writer: Writer, on_step: OnStep | None, runs_queries: bool
    ) -> None:
        self._scope, self._plan, self._writer, self._on_step = scope, plan, writer, on_step
        self._settings, self._runs_queries = scope.models.settings, runs_queries
        self._steps: list[Step] = []
        self._asked, self._read_ids = {plan.question}, set[str]()
        self._best: Sequence[Hit] = ()  # of each round
        self._useful: Sequence[Hit] = ()  # that the LLM has copied from

    def run(self, evidence: Evidence) -> Evidence:
        llm = self._writer.llm if self._writer.budget else None
        if not llm:  # a link takes a step of its own
            evidence = replace(evidence, hits=[hit for hit in evidence.hits if not hit.chain])
        selection = self._select(evidence)
        if selection.computed:  # it came from all the rows or files, so there is no more to find
            return evidence
        self._record(Step("text", self._plan.question, [*selection.passages]))
        self._best = evidence.hits[:BEST_KEPT]
        # With no searches, the plan chose its documents, such as the latest. No other may answer.
        while self._plan.searches and len(self._steps) < self._settings.agent_steps:
            count = len(self._steps)
            selection = self._search_on(selection, llm) if llm else self._follow_link(selection)
            if not any(step.found for step in self._steps[count:]):
                break
        return replace(selection.evidence, computed=None, steps=self._steps)

    def _search_on(self, selection: Selection, llm: ChatModel) -> Selection:
        """Keep the passages of use, and add unread ones unless those are enough."""
        findings, evidence = self._take_stock(selection, llm), selection.evidence
        useful = self._sources_of(findings.facts, selection.passages)
        self._useful = distinct([*useful, *self._useful])
        narrowed = self._select_from(evidence, [*self._useful, *self._best])
        question = " ".join(findings.next_question.split())
        if useful and (not question or self._is_enough(narrowed, llm)):
            return narrowed
        # With nothing to go on, or asked the same again, it reads further down the results.
        more = self._gather(question := question or self._plan.question)
        result = more.computed if more.computed and more.computed.values else None
        # A list of files is no answer to the user's question, but its passages may hold one.
        listed = [line.citation for line in more.computed.lines] if more.computed else []
        unread = [
            hit
            for hit in [*filter(None, listed), *more.hits]
            if hit.id not in self._read_ids and not evidence.misleads(hit)
        ]
        evidence = replace(
            evidence,
            found=in_turns([evidence.found, more.found]),
            partial_results={**evidence.partial_results, **({question: result} if result else {})},
            notes=[*evidence.notes, *(more.notes if result else ())],
        )
        hits = [*self._useful, *in_turns([unread, self._best]), *selection.passages]
        selection = self._select_from(evidence, hits)
        self._best = [*unread[:1], *self._best]
        if result:
            query, rows = result.formula or question, list[Hit](result.citations)
            self._record(Step("video" if result.tool == "tracks" else "table", query, rows))
        else:
            new = [hit for hit in selection.passages if hit.id not in self._read_ids]
            self._record(Step("text", question, new))
        return selection

    def _is_enough(self, selection: Selection, llm: ChatModel) -> bool:
        """Ask outright, on what will be the writer's KV cache: a small LLM always asks on."""
        if not llm.profile.has_logprobs:
            return False
        return llm.probability_of_yes(self._messages(selection, llm, IS_ANSWERABLE)) > SUPPORTED

    def _gather(self, question: str) -> Evidence:
        runs_queries = self._runs_queries and question not in self._asked
        self._asked.add(question)
        calls = calls_for(self._scope, Query(question), self._writer, runs_queries=runs_queries)
        return for_rewording(combined([call.run(self._scope) for call in calls]))

    def _follow_link(self, selection: Selection) -> Selection:
        """Read what the graph joins to the last step's passages, for want of an LLM."""
        evidence, last = selection.evidence, {hit.id for hit in self._steps[-1].found}
        linked = [
            hit
            for hit in evidence.found
            if hit.chain and hit.chain[-1].id in last and hit.id not in self._read_ids
        ]
        if not linked or len(evidence.hits) == self._settings.k:
            return selection
        new = appraised(self._scope, linked[:1], self._plan.question, self._plan.query.pictures)
        self._record(Step("graph", linked[0].chain[-1].entity, new))
        return self._select_from(replace(evidence, is_fixed=True), [*evidence.hits, *new])

    def _take_stock(self, selection: Selection, llm: ChatModel) -> Findings:
        messages = self._messages(selection, llm, _TAKE_STOCK)
        try:
            fits = llm.fits(messages, FINDINGS_TOKENS)
            return llm.extract(messages, Findings, FINDINGS_TOKENS) if fits else Findings()
        except InvalidReplyError:
            return Findings()

    def _messages(self, selection: Selection, llm: ChatModel, instruction: str) -> list[Message]:
        return ChatDraft(llm, self._settings, self._plan, selection).messages(instruction)

    def _sources_of(self, facts: Sequence[str], passages: Sequence[Hit]) -> list[Hit]:
        finder = QuoteFinder(passages, self._scope.models.embedder)
        covers = ((fact, finder.cover(fact, [], self._plan.question)) for fact in facts)
        return distinct(
            quote.hit
            for fact, quotes in covers
            if unquoted_share(fact, premise_of(quotes)) <= MAX_UNQUOTED
            for quote in quotes
        )

    def _select_from(self, evidence: Evidence, hits: Sequence[Hit]) -> Selection:
        hits = distinct(hits)[: self._settings.k]
        return self._select(replace(evidence, hits=hits, computed=None))

    def _select(self, evidence: Evidence) -> Selection:
        return selections(self._scope, evidence, lambda: self._writer.budget)[0]

    def _record(self, step: Step) -> None:
        self._steps.append(step)
        self._read_ids.update(hit.id for hit in step.found)
        if self._on_step:
            self._on_step(step)
