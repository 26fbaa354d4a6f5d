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
from holdgaze.answer.support import MAX_UNQUOTED, premise_of, unquoted_share
from holdgaze.answer.write import ChatDraft
from holdgaze.core.errors import InvalidReplyError
from holdgaze.core.records import Hit, Step
from holdgaze.models.chat.protocol import ChatModel
from holdgaze.tools.evidence import Evidence, Scope, combined, distinct, in_turns
from holdgaze.tools.search import appraised
from holdgaze.tools.tracks import for_rewording

OnStep: TypeAlias = Callable[[Step], None]

FINDINGS_TOKENS = 400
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

    def run(self, evidence: Evidence) -> Evidence:
        llm = self._writer.llm if self._writer.budget else None
        if not llm:  # a link takes a step of its own
            evidence = replace(evidence, hits=[hit for hit in evidence.hits if not hit.chain])
        selection = self._select(evidence)
        if selection.computed:  # it came from all the rows or files, so there is no more to find
            return evidence
        self._record(Step("text", self._plan.question, [*selection.passages]))
        # With no searches, the plan chose its documents, such as the latest. No other may answer.
        while self._plan.searches and len(self._steps) < self._settings.agent_steps:
            count = len(self._steps)
            evidence = self._search_on(evidence, llm) if llm else self._follow_link(evidence)
            if not any(step.found for step in self._steps[count:]):
                break
        return replace(evidence, computed=None, steps=self._steps)

    def _search_on(self, evidence: Evidence, llm: ChatModel) -> Evidence:
        """Put unread passages in the place of those that the LLM has no use for."""
        selection = self._select(evidence)
        findings = self._take_stock(selection, llm)
        kept = self._sources_of(findings.facts, selection.passages)
        question = " ".join(findings.next_question.split())
        if not question and kept:
            return replace(evidence, hits=kept)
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
            hits=distinct([*kept, *unread, *selection.passages])[: self._settings.k],
            found=in_turns([evidence.found, more.found]),
            computed=None,
            partial_results={**evidence.partial_results, **({question: result} if result else {})},
            notes=[*evidence.notes, *(more.notes if result else ())],
        )
        if result:
            query, rows = result.formula or question, list[Hit](result.citations)
            self._record(Step("video" if result.tool == "tracks" else "table", query, rows))
        else:
            new = [hit for hit in self._select(evidence).passages if hit.id not in self._read_ids]
            self._record(Step("text", question, new))
        return evidence

    def _gather(self, question: str) -> Evidence:
        runs_queries = self._runs_queries and question not in self._asked
        self._asked.add(question)
        calls = calls_for(self._scope, Query(question), self._writer, runs_queries=runs_queries)
        return for_rewording(combined([call.run(self._scope) for call in calls]))

    def _follow_link(self, evidence: Evidence) -> Evidence:
        """Read what the graph joins to the last step's passages, for want of an LLM."""
        last = {hit.id for hit in self._steps[-1].found}
        linked = [
            hit
            for hit in evidence.found
            if hit.chain and hit.chain[-1].id in last and hit.id not in self._read_ids
        ]
        if not linked or len(evidence.hits) == self._settings.k:
            return evidence
        new = appraised(self._scope, linked[:1], self._plan.question, self._plan.query.pictures)
        self._record(Step("graph", linked[0].chain[-1].entity, new))
        return replace(evidence, hits=[*evidence.hits, *new], is_fixed=True)

    def _take_stock(self, selection: Selection, llm: ChatModel) -> Findings:
        messages = ChatDraft(llm, self._settings, self._plan, selection).messages(_TAKE_STOCK)
        try:
            fits = llm.fits(messages, FINDINGS_TOKENS)
            return llm.extract(messages, Findings, FINDINGS_TOKENS) if fits else Findings()
        except InvalidReplyError:
            return Findings()

    def _sources_of(self, facts: Sequence[str], passages: Sequence[Hit]) -> list[Hit]:
        finder = QuoteFinder(passages, self._scope.models.embedder)
        covers = ((fact, finder.cover(fact, [], self._plan.question)) for fact in facts)
        return distinct(
            quote.hit
            for fact, quotes in covers
            if unquoted_share(fact, premise_of(quotes)) <= MAX_UNQUOTED
            for quote in quotes
        )

    def _select(self, evidence: Evidence) -> Selection:
        return selections(self._scope, evidence, lambda: self._writer.budget)[0]

    def _record(self, step: Step) -> None:
        self._steps.append(step)
        self._read_ids.update(hit.id for hit in step.found)
        if self._on_step:
            self._on_step(step)
