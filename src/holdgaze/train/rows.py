"""What each stage learns from. A row is a prompt as `ask` builds it, and its stage's fields."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from holdgaze.core.adapters import ReplyFormat
from holdgaze.core.prompt import Prompt, Task
from holdgaze.core.settings import Settings
from holdgaze.methods.judge import NO, YES, verdict_prompt
from holdgaze.models import catalogue
from holdgaze.models.decoder import Decoder
from holdgaze.models.tuning import user_text
from holdgaze.train import pairs
from holdgaze.train.examples import Example

Row = dict[str, Any]


@dataclass(frozen=True)
class Rows:
    settings: Settings
    reply_format: ReplyFormat

    def sft(self, example: Example) -> Iterator[Row]:
        for at, passage in enumerate(example.passages):
            yield self._verdict(example, at, completion=YES if passage["gold"] else NO)
        yield self._answer(example, completion=str(example.target(self.reply_format)))

    def dpo(self, example: Example, sampled: Mapping[str, Sequence[Any]]) -> Iterator[Row]:
        for at in pairs.misjudged(example, sampled["verdicts"]):
            chosen, rejected = (YES, NO) if example.passages[at]["gold"] else (NO, YES)
            yield self._verdict(example, at, kind="judgement", chosen=chosen, rejected=rejected)
        for kind, context, chosen, rejected in pairs.pairs(example, sampled["samples"]):
            yield self._answer(context, kind=kind, chosen=chosen, rejected=rejected)

    def grpo(self, example: Example, *, judges: bool) -> Row:
        """`passage` is the one that is judged, or None where the question is answered."""
        if not judges:
            return self._answer(example, passage=None)
        at = random.Random(example.question.id).randrange(len(example.passages))
        return self._verdict(example, at, passage=at)

    def task(self, example: Example) -> Task:
        return example.generation(self.settings, self.reply_format).fit(example.method).task

    def _verdict(self, example: Example, at: int, **fields: Any) -> Row:
        task = self.task(example)
        return self._row(example, verdict_prompt(task, task.sources[at]), fields)

    def _answer(self, example: Example, **fields: Any) -> Row:
        return self._row(example, example.method.prompts(self.task(example))[0], fields)

    def _row(self, example: Example, prompt: Prompt, fields: Row) -> Row:
        chat = cast(Decoder, catalogue.generator(str(self.settings.model))).chat
        question = example.question
        return {
            "id": question.id,
            "image": question.image,
            "prompt": user_text(chat, prompt),
        } | fields
