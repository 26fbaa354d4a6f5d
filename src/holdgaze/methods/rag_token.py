"""RAG-Token (Lewis et al. 2020): each token is drawn from the mixture over the passages."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from holdgaze.core.prompt import Task
from holdgaze.methods.logits import log_probabilities
from holdgaze.methods.marginal import Marginal
from holdgaze.models.local import LocalReading

if TYPE_CHECKING:
    from torch import Tensor


def mixture(log_prior: Tensor, log_probs: Tensor) -> Tensor:
    """logsumexp_z [log p(z|x) + log p(·|x, z)], of (..., passages) and (..., passages, n)."""
    return (log_prior[..., None] + log_probs).logsumexp(-2)


def token_loss(log_prior: Tensor, log_probs: Tensor) -> Tensor:
    """−log p(y|x). `log_probs` (..., passages, tokens) are those of the reply's own tokens."""
    return -mixture(log_prior, log_probs).sum(-1)


class RagToken(Marginal):
    name = "rag-token"

    def tokens(self, reading: LocalReading, task: Task) -> Iterator[int]:
        branches = reading.branches(self.prompts(task))
        log_prior = self.log_prior(task, branches[0].logits)
        return reading.decode(
            branches, lambda each: mixture(log_prior, log_probabilities(each)), task.max_new_tokens
        )
