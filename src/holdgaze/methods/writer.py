"""The research methods as a writer, and the choice between that and the product's own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from holdgaze.answer.forms import REFUSAL
from holdgaze.answer.pipeline import Pipeline
from holdgaze.answer.records import Budget, Draft, Plan, Query, Selection, Writer
from holdgaze.answer.write import ChatWriter, ResultDraft
from holdgaze.core.records import Excerpt, Hit, Step
from holdgaze.core.selection import is_answering, with_odds_times
from holdgaze.methods import Method
from holdgaze.methods.auto import Auto, with_chances
from holdgaze.methods.closed import Closed
from holdgaze.methods.generation import Generation, candidates
from holdgaze.methods.swap import Swap
from holdgaze.models.bundle import Models
from holdgaze.models.chat.protocol import ChatModel
from holdgaze.models.generator import Skill
from holdgaze.models.local import LocalReading
from holdgaze.search.matching import LIKELY
from holdgaze.tools.evidence import Scope, Seen
from holdgaze.tools.look import ODDS_WITH_NO_RIVAL

# Factors on the odds. Flan-T5 is too ready to find a question answerable; and where a passage
# answers the question otherwise, the picture's answer is often from memory.
_FLAN_ODDS, _ODDS_AGAINST_A_PASSAGE = 1 / 3, 1 / 4


def pipeline_for(
    scope: Scope,
    query: Query,
    methods: Sequence[Method],
    on_step: Callable[[Step], None] | None = None,
    *,
    runs_queries: bool = True,
) -> Pipeline:
    """Set up the pipeline for the first method, on a generator that can run them all."""
    models = scope.models

    def load_writer() -> Writer:
        llm = (
            runs_queries
            and not query.choices
            and default_llm(models, methods, has_photos=bool(query.pictures))
        )
        return ChatWriter(llm, models.settings) if llm else MethodWriter(models, methods, query)

    return Pipeline(scope, query, load_writer, on_step, runs_queries)


def default_llm(models: Models, methods: Sequence[Method], *, has_photos: bool) -> ChatModel | None:
    """Give the LLM that writes, unless a setting asks for a method or a generator of its own."""
    settings = models.settings
    is_chosen = settings.adapter or settings.style == "phrase" or [*methods] != [Auto()]
    if is_chosen or (has_photos and settings.k) or settings.attach in ("figures", "pages"):
        return None
    return models.chat


class MethodWriter:
    def __init__(self, models: Models, methods: Sequence[Method], query: Query) -> None:
        self._models, self._methods, self._query = models, methods, query
        self._generator = next(candidates(models, methods, pictures=bool(query.pictures)))
        self._is_llm = self._generator.skill is Skill.INSTRUCTIONS and not query.pictures
        self.reads_passages = any(method.reads_passages for method in methods)

    @cached_property
    def llm(self) -> ChatModel | None:
        is_needed = self._is_llm or (self._query.history and not self._query.pictures)
        return self._models.chat if is_needed else None

    @property
    def budget(self) -> Budget | None:
        settings, profile = self._models.settings, self._generator.profile
        if not (self._is_llm or (settings.trim and not self._query.pictures)):
            return None
        return Budget(
            profile.evidence_tokens(settings.context_tokens), self._generator.count_tokens
        )

    def write(self, plan: Plan, selection: Selection) -> Draft:
        if selection.computed:
            return ResultDraft(selection.computed)
        return MethodDraft(
            generation_of(plan, selection, self._methods, self._models), self._methods[0]
        )


def generation_of(
    plan: Plan, selection: Selection, methods: Sequence[Method], models: Models
) -> Generation:
    is_fixed, may_drop = selection.evidence.is_fixed, selection.evidence.may_drop
    return Generation(
        plan, selection.passages, methods, models, is_fixed=is_fixed, may_drop=may_drop
    )


class MethodDraft(Draft):
    def __init__(self, generation: Generation, method: Method) -> None:
        self._generation, self._method, self._fitted = generation, method, generation.fit(method)
        self.model, self.is_phrase = generation.generator.name, generation.wants_phrase
        self.method, self.ran, self.notes = (
            str(method),
            str(self._fitted.method),
            self._fitted.notes,
        )
        self.passages = _with_matches(generation.judged(method) or self._fitted.passages)
        self.read = [*map(Excerpt.of, self._fitted.passages)]

    def pieces(self) -> Iterator[str]:
        generation, fitted, reply = self._generation, self._fitted, ""
        try:
            for piece in generation.reply(fitted):
                reply += piece
                yield piece
        finally:
            prompt, scored = fitted.method.prompts(fitted.task)[0], generation.scored
            self.usage = generation.reading.usage(prompt, str(scored or reply))
            self.relevance = generation.relevance(self._method)
            self.reasoning = scored.reasoning if scored else None
            reply_format = generation.generator.reply_format
            if reply_format and reply_format.version >= 3:
                scores = zip(self.passages, self.relevance or (), strict=False)
                self.selected = [passage for passage, score in scores if score]
            elif scored and not self.relevance and self.passages:
                unscored = "The adapter didn't score each passage. It may need more training."
                self.notes = [*self.notes, unscored]

    def sufficiency(self) -> float:
        """Read how likely a generator of phrases is to refuse. An LLM refuses in its reply."""
        task, reading = self._fitted.task, self._generation.reading
        may_refuse = (
            self._generation.generator.skill is Skill.PHRASES and REFUSAL in task.instruction
        )
        if not (may_refuse and task.sources and isinstance(reading, LocalReading)):
            return 1.0
        refusal = reading.probability_of_opening(Swap().prompts(task)[0], REFUSAL)
        return with_odds_times(1 - refusal, _FLAN_ODDS)

    def look(self) -> Seen | None:
        if not self._generation.task.pictures:
            return None
        answer, likelihood = self._generation.short_answer(Closed())
        if self.passages and is_answering(self.passages[0]):
            odds = _ODDS_AGAINST_A_PASSAGE
        else:
            has_rival = any(hit.signals.get("match", 0) >= LIKELY for hit in self.passages)
            odds = 1 if has_rival else ODDS_WITH_NO_RIVAL
        question = self._generation.plan.question
        return Seen("the photo", question, answer, with_odds_times(likelihood, odds), self.model)


def _with_matches(hits: list[Hit]) -> list[Hit]:
    """Give each the probability that it, and no rival, is about the photo."""
    if not all("depicted_z" in hit.signals for hit in hits):
        return hits
    return [
        replace(hit, signals={**hit.signals, "match": match})
        for hit in with_chances(hits)
        # Search also saw the rivals that were not offered.
        for match in [min(hit.signals["match"], hit.signals.get("unrivalled", 1))]
    ]
