"""RAG-Sequence (Lewis et al. 2020): one passage explains the whole answer.

Each passage proposes its greedy answer, and the likeliest under the mixture wins. Nothing is
certain before the end, so it does not stream.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, TypeAlias

from pydantic import Field

from holdgaze.core.prompt import Task
from holdgaze.methods.logits import log_probabilities
from holdgaze.methods.marginal import Marginal
from holdgaze.models.local import Branch, LocalReading

if TYPE_CHECKING:
    from torch import Tensor

Reply: TypeAlias = tuple[int, ...]  # with its stop token, whose probability counts too


def sequence_loss(log_prior: Tensor, log_probs: Tensor) -> Tensor:
    """−log p(y|x), of (..., passages) and the reply's own tokens' (..., passages, tokens)."""
    return -(log_prior + log_probs.sum(-1)).logsumexp(-1)


class RagSequence(Marginal):
    name = "rag-sequence"

    fast: bool = Field(
        False, description="Score an answer only under the passages that proposed it."
    )

    def tokens(self, reading: LocalReading, task: Task) -> Iterator[int]:
        starts = reading.branches(self.prompts(task))
        proposed = _follow(reading, starts, [None] * len(starts), task.max_new_tokens)
        replies = list(dict.fromkeys(reply for reply, _ in proposed))
        known = {(reply, z): log_prob for z, (reply, log_prob) in enumerate(proposed)}
        pairs = [(reply, z) for reply in replies for z in range(len(starts))]
        if not self.fast:
            rest = [pair for pair in pairs if pair not in known]
            forced = [reply for reply, _ in rest]
            scored = _follow(reading, [starts[z] for _, z in rest], forced, task.max_new_tokens)
            known |= {pair: log_prob for pair, (_, log_prob) in zip(rest, scored, strict=True)}

        log_prior = self.log_prior(task, starts[0].logits)
        log_probs = log_prior.new_tensor([known.get(pair, -math.inf) for pair in pairs])
        losses = sequence_loss(log_prior, log_probs.reshape(len(replies), len(starts), 1))
        best = replies[int(losses.argmin())]
        stops = reading.generator.stop_tokens
        reading.was_cut = best[-1] not in stops
        yield from (token for token in best if token not in stops)


def _follow(
    reading: LocalReading, starts: Sequence[Branch], forced: Sequence[Reply | None], longest: int
) -> list[tuple[Reply, float]]:
    """Each branch's reply, the forced one or else the greedy one, and its log probability."""
    replies: list[Reply] = [() for _ in starts]
    totals = [0.0] * len(starts)
    live = dict(enumerate(starts))
    while live:
        for at, log_probs in zip(live, log_probabilities(list(live.values())), strict=True):
            token = given[len(replies[at])] if (given := forced[at]) else int(log_probs.argmax())
            replies[at] += (token,)
            totals[at] += float(log_probs[token])
        going = [
            at
            for at in live
            if replies[at][-1] not in reading.generator.stop_tokens and len(replies[at]) < longest
        ]
        stepped = reading.step([live[at] for at in going], [replies[at][-1] for at in going])
        live = dict(zip(going, stepped, strict=True))
    return list(zip(replies, totals, strict=True))
