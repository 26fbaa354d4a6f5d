"""ALFAR (An et al., "Adaptive Logits Fusion and Attention Reallocation", 2025).

First, in each layer, the predicting token's attention scores are moved from the picture to the
passages: the picture's are multiplied by 1 − k·s, and context token j's by 1 + k·ω_j. Then it
decodes (1 + λ_c/λ_v)·l_c − (1 − λ_v/λ_c)·l_p, where λ is the last layer's attention on the context
and on the picture, and l_c and l_p are the logits with and without the passages.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, cast

from pydantic import Field

from holdgaze.core.prompt import Kind, Prompt, Task
from holdgaze.methods.closed import closed_prompt
from holdgaze.methods.logits import plausible
from holdgaze.methods.method import Method
from holdgaze.methods.rag import rag_prompt
from holdgaze.models.generator import Access
from holdgaze.models.local import LocalReading

if TYPE_CHECKING:
    from torch import Tensor

    from holdgaze.models.decoder import DecoderReading
    from holdgaze.models.prefix import Prefix

_COSINES = ("title", "picture", "dense")
_TINY = 1e-12


class Alfar(Method):
    name = "alfar"
    needs = Access.ATTENTION_SCORES
    needs_picture = True
    weighs_passages = True

    reallocate: bool = Field(
        True, description="Take the first step, as the paper does. Its released code does not."
    )
    k: float = Field(0.4, ge=0, le=1, description="How far attention is moved.")
    cut: float = Field(
        0.7,
        gt=0,
        le=1,
        description="The least share of the top probability. 1 with `k=0` gives `rag`.",
    )

    def prompts(self, task: Task) -> list[Prompt]:
        return [rag_prompt(task), closed_prompt(task)]

    def tokens(self, reading: LocalReading, task: Task) -> Iterator[int]:
        if not task.sources:
            return super().tokens(reading, task)
        if self.reallocate:
            factors = partial(self._factors, task)
            informed = cast("DecoderReading", reading).rescaled(rag_prompt(task), factors)
            both: Sequence[Prefix] = [informed, *reading.branches([closed_prompt(task)])]
        else:
            both = reading.branches(self.prompts(task))
        return reading.decode(both, partial(self._rule, task), task.max_new_tokens)

    def _factors(self, task: Task, context: Prefix) -> Tensor:
        """(layers, heads, tokens). s is the highest cosine by which search matched a passage."""
        signals = [source.hit.signals for source in task.sources if source.hit]
        similarity = max([0.0, *(each.get(name, 0) for each in signals for name in _COSINES)])
        passages, question = context.positions(Kind.PASSAGE), context.positions(Kind.QUESTION)
        shape = len(context.queries), len(context.queries[0]), passages[-1] + 1
        factors = context.logits.new_ones(shape)
        factors[:, :, context.positions(Kind.PICTURE, len(task.pictures))] = 1 - self.k * similarity
        for layer, own in enumerate(factors):
            omega = context.scores(layer, passages, question).sum(-1).softmax(-1)
            own[:, passages] = 1 + self.k * omega
        return factors

    def _rule(self, task: Task, both: Sequence[Prefix]) -> Tensor:
        informed, closed = both
        attention = informed.attention(-1).mean(0)
        context = attention[informed.positions(Kind.PASSAGE)].sum() + _TINY
        picture = attention[informed.positions(Kind.PICTURE, len(task.pictures))].sum() + _TINY
        fused = (1 + context / picture) * informed.logits - (1 - picture / context) * closed.logits
        return plausible(fused, informed.logits, self.cut)
