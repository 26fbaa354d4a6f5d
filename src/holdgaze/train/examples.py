"""Saturated contexts: a question with far more passages than it needs."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from textwrap import shorten
from typing import Any

from holdgaze.answer.records import Plan
from holdgaze.core.adapters import REASONING_CHARACTERS, Reply, ReplyFormat
from holdgaze.core.pictures import load_pictures
from holdgaze.core.quotes import best_quote
from holdgaze.core.records import Hit
from holdgaze.core.selection import probability
from holdgaze.core.settings import OFF, Settings
from holdgaze.evaluate import metrics
from holdgaze.evaluate.contexts import Contexts
from holdgaze.evaluate.datasets import Question
from holdgaze.methods import Method
from holdgaze.methods.dual import Dual
from holdgaze.methods.generation import Generation
from holdgaze.methods.swap import Swap
from holdgaze.models import catalogue
from holdgaze.models.bundle import Models

_SHUFFLED = 0.5  # of the contexts: the best verdict comes first, but must not be the only hint
_SOFTENING = 3  # of the reranker's log odds, or nearly every score would be 0


@dataclass(frozen=True)
class Example:
    question: Question
    passages: Sequence[dict[str, Any]]  # id, text, gold, and the reference's `relevance`, 0 to 1

    @cached_property
    def hits(self) -> list[Hit]:
        return [
            Hit(id=str(at), path=each["id"], text=each["text"], score=each["relevance"])
            for at, each in enumerate(self.passages)
        ]

    @property
    def has_gold(self) -> bool:
        """Hit-RAG's "right knowledge"."""
        return {each["id"] for each in self.passages if each["gold"]} >= set(self.question.gold)

    @property
    def method(self) -> Method:
        """Whose prompt `auto` uses. With a photo that is MAD-RAG's, so mixing can be added."""
        return Dual() if self.question.image else Swap()

    def generation(self, settings: Settings, reply_format: ReplyFormat | None = None) -> Generation:
        """The very code that `ask` builds its prompts with."""
        pictures = load_pictures(self.question.image or None)
        plan, models = Plan.as_asked(self.question.question, pictures), Models(settings)
        return Generation(
            plan, self.hits, [self.method], models, is_fixed=True, reply_format=reply_format
        )

    def hardest(self, count: int) -> "Example":
        """So many passages: the gold, and the distractors that the reference rates highest.

        One that holds the answer too is left out, since a no to it would be wrong.
        """
        gold = [each for each in self.passages if each["gold"]]
        others = [
            each
            for each in sorted(self.passages, key=lambda each: -each["relevance"])
            if not (each["gold"] or metrics.contains(each["text"], self.question.answers or []))
        ]
        kept = [*gold, *others][:count]
        if (seeded := random.Random(self.question.id)).random() < _SHUFFLED:
            seeded.shuffle(kept)
        return replace(self, passages=kept)

    def fitted(self, settings: Settings, reply_format: ReplyFormat) -> "Example":
        """What it trains on, with fewer distractors if it is too long. No text is ever cut."""
        for count in range(reply_format.reads or len(self.passages), 0, -1):
            example = self.hardest(count)
            fitted = example.generation(settings, reply_format).fit(self.method)
            if len(fitted.passages) == len(example.passages):
                return example
        return replace(self, passages=[])

    def without_gold(self) -> "Example":
        return replace(self, passages=[each for each in self.passages if not each["gold"]])

    def target(self, reply_format: ReplyFormat) -> Reply:
        """Its reasoning is the sentence of each gold passage that bears most on the answer."""
        references = self.question.answers or []
        gold = [hit for hit, each in zip(self.hits, self.passages, strict=True) if each["gold"]]
        evidence = " ".join(hit.text for hit in gold)
        answer = max(
            references,
            key=lambda each: (metrics.contains(evidence, [each]), references.count(each)),
        )
        found = filter(None, (best_quote(answer, self.question.question, hit) for hit in gold))
        quotes = sorted(found, key=lambda quote: metrics.contains(quote.text, [answer]))
        # All of it must fit the room that a reply has before its answer.
        room = REASONING_CHARACTERS // max(len(quotes), 1)
        reasoning = " ".join(shorten(each.text, room, placeholder="…") for each in quotes)
        return Reply(answer, reasoning=reasoning if reply_format.reasons else None)


def gather(
    contexts: Contexts, question: Question, settings: Settings, *, for_training: bool
) -> list[dict[str, Any]]:
    """Validation gets what `ask` would. Training also gets the gold that search has missed."""
    pictures = load_pictures(question.image or None)
    needs_scores = for_training and (bool(pictures) or settings.reranker == OFF)
    offer = contexts.offer(question, pictures, scored=needs_scores)
    hits, gold = offer.hits, contexts.evidence(question)
    texts = {hit.text for hit in gold}
    if for_training:
        hits = [*hits, *(each for each in gold if all(each.text != hit.text for hit in hits))]
    relevance = _relevance(question, hits, settings) if for_training else [0.0] * len(hits)
    return [
        {
            "id": hit.path,
            "gold": hit.text in texts,
            # The reward must not rank the gold low, where the reference has missed it.
            "relevance": 1.0 if hit.text in texts else round(own, 3),
            "text": hit.text,
        }
        for hit, own in zip(hits, relevance, strict=True)
    ]


def _relevance(question: Question, hits: Sequence[Hit], settings: Settings) -> list[float]:
    """The reranker's. It can't see a photo, so there search's own score stands in."""
    if question.image or settings.reranker == OFF:
        best = max((hit.score for hit in hits), default=0) or 1
        return [hit.score / best for hit in hits]
    unscored = [hit.text for hit in hits if "reranker" not in hit.signals]
    odds = iter(catalogue.reranker(settings.reranker).log_odds(question.question, unscored))
    each_odds = (
        hit.signals["reranker"] if "reranker" in hit.signals else next(odds) for hit in hits
    )
    return [probability(each / _SOFTENING) for each in each_odds]
