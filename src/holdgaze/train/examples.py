"""Saturated contexts: the prompt that `ask` builds for a question, and the reply that it wants."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from holdgaze.answer.forms import REFUSAL
from holdgaze.core.adapters import REASONING_CHARACTERS
from holdgaze.core.pictures import load_picture
from holdgaze.core.prompt import Kind, Prompt, Segment
from holdgaze.core.quotes import best_quote
from holdgaze.core.records import Hit
from holdgaze.core.settings import Settings
from holdgaze.evaluate import metrics
from holdgaze.evaluate.contexts import Contexts
from holdgaze.evaluate.datasets import Question
from holdgaze.evaluate.evidence import may_be_quoted
from holdgaze.methods import quoting
from holdgaze.methods.auto import Auto
from holdgaze.methods.writer import generation_of
from holdgaze.tools.evidence import Evidence, distinct
from holdgaze.tools.search import find

Row = dict[str, Any]
SHARE_WITHOUT_EVIDENCE = 0.3


@dataclass(frozen=True)
class Example:
    question: Question
    segments: Sequence[Sequence[str]]  # of its prompt: each one's kind and text
    passages: Sequence[Row]  # in the prompt: id, text, and whether it is gold
    target: str

    @property
    def prompt(self) -> Prompt:
        photo = load_picture(self.question.image) if self.question.image else None
        return [
            Segment(Kind[kind], text, photo if Kind[kind] is Kind.PICTURE else None)
            for kind, text in self.segments
        ]

    @property
    def gold(self) -> set[int]:
        """The places of its gold passages. With any, it has Hit-RAG's "right knowledge"."""
        return {at for at, passage in enumerate(self.passages) if passage["gold"]}


class Searched:
    """A question that `ask` has planned and searched for. `settings` name an adapter."""

    def __init__(self, contexts: Contexts, question: Question, settings: Settings) -> None:
        self.question, self._are_given = question, contexts.are_given
        self.pipeline, self.plan, self.evidence = contexts.gathered(
            question, [Auto()], settings, scored=bool(question.image), runs_queries=False
        )
        self._gold = contexts.evidence(question) if question.answers else []

    def without_evidence(self) -> Evidence | None:
        """Put search's next hits in the place of the gold, and of any other with the answer.

        Give None if a photo may show the answer, or if a shorter prompt would give the label away.
        """
        question, evidence = self.question, self.evidence
        if question.image or not self.has_all_gold(self._gold):
            return None
        answers, found, count = question.answers or [], evidence.found, len(evidence.hits)
        if len(found) == count and not self._are_given:
            found = find(self.pipeline.scope, self.plan.question, depth=2 * count)
        # Unless the answer's words point out its passage, any part of a gold file may give it.
        is_located = may_be_quoted(question) and any(
            metrics.contains(hit.text, answers) for hit in self._gold
        )
        others = [
            hit
            for hit in distinct([*evidence.hits, *found])
            if not (self._is_gold(hit) or metrics.contains(hit.text, answers))
            if is_located or hit.path not in question.gold
        ]
        return (
            replace(evidence, hits=others[:count], found=others) if len(others) >= count else None
        )

    def marked(self, hits: Sequence[Hit]) -> list[Row]:
        return [{"id": hit.path, "gold": self._is_gold(hit), "text": hit.text} for hit in hits]

    def has_all_gold(self, hits: Sequence[Hit]) -> bool:
        found = {hit.text for hit in hits if self._is_gold(hit)}
        return bool(self._gold) and len(found) >= len(set(self.question.gold))

    def example(self, *, with_quotes: bool) -> Row:
        """Make an `Example`'s fields. It has no target if its gold isn't indexed or doesn't fit."""
        seeded, pipeline = random.Random(self.question.id), self.pipeline
        emptied = self.without_evidence() if seeded.random() < SHARE_WITHOUT_EVIDENCE else None
        evidence = emptied or self._with_gold(seeded)
        selection, models = pipeline.selections(evidence)[0], pipeline.scope.models
        fitted = generation_of(self.plan, selection, [Auto()], models).fit(Auto())
        target = None
        if emptied or not self.question.answers:
            target = self._refusal(fitted.passages[:1] if with_quotes else [])
        elif self.has_all_gold(fitted.passages):
            target = self._target(with_quotes)
        prompt = fitted.method.prompts(fitted.task)[0]
        return {
            "segments": [(segment.kind.name, segment.text) for segment in prompt],
            "passages": self.marked(fitted.passages),
            "target": target if fitted.passages else None,
        }

    def _is_gold(self, hit: Hit) -> bool:
        return any(hit.text == gold.text for gold in self._gold)

    def _with_gold(self, seeded: random.Random) -> Evidence:
        """Put any gold that search missed among its hits, in the place of the last distractors."""
        hits = list(self.evidence.hits)
        for gold in self._gold:
            if all(hit.text != gold.text for hit in hits):
                distractors = [hit for hit in hits if not self._is_gold(hit)]
                if distractors and len(hits) >= (self.pipeline.scope.models.settings.k or 0):
                    hits.remove(distractors[-1])
                hits.insert(seeded.randint(0, len(hits)), gold)
        return replace(self.evidence, hits=hits)

    def _refusal(self, nearest: Sequence[Hit]) -> str:
        """Quote the nearest miss first: a small model can judge a sentence, but not 20 at once."""
        found = filter(None, (best_quote("", self.question.question, hit) for hit in nearest))
        return quoting.written([excerpt(q.text, "", REASONING_CHARACTERS) for q in found], REFUSAL)

    def _target(self, with_quotes: bool) -> str:
        """Quote the sentence of each gold passage that bears most on the answer, which is last."""
        references, asked = self.question.answers or [], self.question.question
        evidence = " ".join(hit.text for hit in self._gold)
        answer = max(
            references,
            key=lambda each: (metrics.contains(evidence, [each]), references.count(each)),
        )
        telling = " ".join(self.question.evidence) or answer
        found = filter(None, (best_quote(telling, asked, hit) for hit in self._gold))
        sentences = sorted((q.text for q in found), key=lambda s: metrics.contains(s, [answer]))
        room = REASONING_CHARACTERS // max(len(sentences), 1)
        quotes = [excerpt(sentence, answer, room) for sentence in sentences]
        return quoting.written(quotes if with_quotes else [], answer)


def excerpt(sentence: str, answer: str, characters: int) -> str:
    """Cut a long sentence down to the whole words around the answer."""
    sentence = " ".join(sentence.split())
    middle = max(sentence.lower().find(answer.lower()), 0) + len(answer) // 2
    start = max(min(middle - characters // 2, len(sentence) - characters), 0)
    kept = sentence[start : start + characters]
    if start:
        kept = kept.split(" ", 1)[-1]
    return kept.rsplit(" ", 1)[0] if start + characters < len(sentence) else kept
