"""One question put to a generator, under methods that share its KV cache."""

import copy
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from heapq import nlargest

from holdgaze.answer.records import Plan
from holdgaze.answer.write import label
from holdgaze.core.adapters import Reply
from holdgaze.core.errors import InputError
from holdgaze.core.prompt import LETTER_ANSWER, SHORT_ANSWER, Source, Task
from holdgaze.core.records import Hit
from holdgaze.methods import Method, judge, quoting, require_support
from holdgaze.methods.attachments import attachments
from holdgaze.methods.tasks import task_for
from holdgaze.models.bundle import Models
from holdgaze.models.generator import Access, Generator, Skill
from holdgaze.tools.figures import legible_size
from holdgaze.tools.look import SHORT_ANSWER_TOKENS

_MOST_UNKNOWN = 0.1  # of a question's characters, that its model may have no tokens for


@dataclass(frozen=True)
class Fitted:
    """What will run: a method, never `auto`, and a task that fits the model's window."""

    method: Method
    task: Task
    notes: list[str]

    @property
    def passages(self) -> list[Hit]:
        return [source.hit for source in self.task.sources if source.hit]


def candidates(models: Models, methods: Sequence[Method], *, pictures: bool) -> Iterator[Generator]:
    """The generators that can run these methods, best first."""
    needs = max((method.needs for method in methods), default=Access.TEXT)
    for generator in models.generators(pictures=pictures, needs=needs):
        if pictures and not generator.profile.sees_images:
            raise InputError(
                f"{generator.name} reads only text. Leave out the picture, or use a vision model."
            )
        for method in methods:
            require_support(method, generator, pictures=pictures)
        yield generator


class Generation:
    def __init__(
        self,
        plan: Plan,
        hits: Sequence[Hit],
        methods: Sequence[Method],
        models: Models,
        *,
        is_fixed: bool = False,
        may_drop: bool = False,
    ) -> None:
        """`is_fixed` hits are read whole and all, as far as the window allows.

        With `may_drop`, a method that weighs passages still chooses among them.
        """
        self.plan, self.models, settings = plan, models, models.settings
        self.scored: Reply | None = None  # the last reply, if it was in such a format
        self._verdicts: dict[str, float] = {}  # by the passage's text
        self._is_fixed, self._may_drop, pictures = is_fixed, may_drop, plan.query.pictures
        attached = attachments(hits, settings, has_photo=bool(pictures))
        if settings.attach == "auto" and any(attached) and not models.surely_sees_pictures:
            attached = []
        self._attached = {hit.id: each for hit, each in zip(hits, attached, strict=False) if each}
        size = legible_size(settings) if self._attached and not pictures else settings.picture_size
        text = "\n".join([plan.question, *(hit.text for hit in hits)])
        # The first that can spell the text and hold the passages; failing that, the last.
        for generator in candidates(models, methods, pictures=bool(pictures or self._attached)):
            self.generator, self.reading = generator, generator.reading(size)
            self._format = generator.reply_format
            self.task = self._task(self._sources(hits))
            self._lost = generator.unknown_characters(text)
            if not any(map(str.isalpha, self._lost)) and all(
                self._fits(method, task, len(task.sources) if is_fixed else 1)
                for method, task in map(self._settle, methods)
            ):
                break
        if sum(each in self._lost for each in plan.question) > _MOST_UNKNOWN * len(plan.question):
            raise InputError(
                f"{generator.name} can't read the question's script. Choose a multilingual model."
            )

    @property
    def wants_phrase(self) -> bool:
        asked = self.plan.query.choices or self.models.settings.style == "phrase"
        return bool(asked or self._format or self.generator.skill is Skill.PHRASES)

    def offering(self, hits: Sequence[Hit], *, may_drop: bool = False) -> "Generation":
        """The same question with these hits, whole, on the same generator and its KV cache."""
        other = copy.copy(self)
        other._is_fixed, other._may_drop = True, may_drop
        other.task = self.task.keeping(other._sources(hits))
        return other

    def fit(self, method: Method) -> Fitted:
        """Drop whole passages, the last first, until the prompt fits. The question is never cut."""
        method, task = self._settle(method)
        task = self._best_judged(task)
        offered, name = len(task.sources), self.generator.name
        kept = bisect_left(range(offered + 1), True, key=lambda n: not self._fits(method, task, n))
        if (kept := kept - 1) < 0:
            raise InputError(
                f"The question alone is too long for {name}. Shorten it, or choose another model."
            )
        notes = []
        if lost := " ".join(sorted(self._lost)[:8]):
            notes.append(f"{name} has no tokens for {lost}; it read the text without them.")
        if kept < offered:
            notes.append(
                f"Left out {offered - kept} of {offered} passages to fit the model's window."
            )
        task = task.keeping(task.sources[:kept])
        room = min(self.reading.room(each, task.max_new_tokens) for each in method.prompts(task))
        return Fitted(method, replace(task, max_new_tokens=room), notes)

    def judged(self, method: Method) -> list[Hit]:
        """All that a trained reader gives a verdict on. Any other generator judges nothing."""
        is_judging = self._format and self._format.reads
        return [each.hit for each in self._settle(method)[1].sources if each.hit and is_judging]

    def relevance(self, method: Method) -> list[int] | None:
        """A trained reader's score for each passage that it was offered."""
        if self.judged(method):
            return judge.scores([*map(self._verdict, self._settle(method)[1].sources)])
        return self.scored.scores if self.scored else None

    def _best_judged(self, task: Task) -> Task:
        reads = self._format.reads if self._format else None
        if not reads or len(task.sources) <= reads:
            return task
        return task.keeping(nlargest(reads, task.sources, key=self._verdict))

    def _verdict(self, source: Source) -> float:
        if source.text not in self._verdicts:
            self._verdicts[source.text] = judge.verdict(self.reading, self.task, source)
        return self._verdicts[source.text]

    def keep_to_format(self, task: Task) -> None:
        """From now on, a list of scores ends with this task's last passage."""
        if self._format and self._format.version == 1:
            self.reading.allows = partial(self._format.allows, len(task.sources))

    def reply(self, fitted: Fitted) -> Iterator[str]:
        self.keep_to_format(fitted.task)
        pieces = fitted.method.reply(self.reading, fitted.task)
        if not self._format:
            return pieces
        self.scored = self._parsed("".join(pieces), fitted.task)
        return iter([self.scored.answer])

    def short_answer(self, method: Method) -> tuple[str, float]:
        """The short answer that the method's prompt gets, and its probability."""
        task = self.fit(method).task
        if self._format:
            self.keep_to_format(task)
            text, likelihood = self.reading.weighed_reply(
                method.prompts(task)[0], task.max_new_tokens
            )
            return self._parsed(text, task).answer, likelihood
        if self.generator.skill is not Skill.PHRASES:
            task = replace(task, instruction=SHORT_ANSWER, closed_instruction=None)
        return self.reading.weighed_reply(method.prompts(task)[0], SHORT_ANSWER_TOKENS)

    def _parsed(self, text: str, task: Task) -> Reply:
        if self._format and self._format.version < 3:
            return Reply.parse(text, len(task.sources))
        return quoting.parse(text, [source.text for source in task.sources])

    def _task(self, sources: Sequence[Source]) -> Task:
        settings = self.models.settings
        task = task_for(self.plan, self.generator, settings, as_phrase=self.wants_phrase)
        if self._format:
            task = replace(
                task,
                instruction=self._format.instruction,
                closed_instruction=LETTER_ANSWER if self.plan.query.choices else SHORT_ANSWER,
                max_new_tokens=task.max_new_tokens
                + self._format.tokens_before_answer(len(sources)),
                numbered=self._format.version == 1,
            )
            if self._format.version >= 3:
                task = quoting.as_trained(task, with_quotes=self._format.reasons)
        return replace(task, alpha=settings.alpha).keeping(sources)

    def _sources(self, hits: Sequence[Hit]) -> list[Source]:
        return [
            Source(hit.text, hit, self._attached.get(hit.id), label(hit.origin, hit.text))
            for hit in hits
        ]

    def _settle(self, method: Method) -> tuple[Method, Task]:
        """An LLM's passages were chosen to fill its budget, so `auto` drops none."""
        is_filled = self.generator.skill is Skill.INSTRUCTIONS and not self.plan.query.pictures
        may_drop = self._may_drop or not (self._is_fixed or is_filled)
        return method.settle(self.generator, self.task, may_drop=may_drop)

    def _fits(self, method: Method, task: Task, passages: int) -> bool:
        own = method.prompts(task.keeping(task.sources[:passages]))
        return all(self.reading.fits(each, task.max_new_tokens) for each in own)
