"""What the decoding rules have in common. Importing this module imports no torch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from holdgaze.models.local import Branch

if TYPE_CHECKING:
    from torch import Tensor


def log_probabilities(branches: Sequence[Branch]) -> Tensor:
    """Of each branch's next token, (branches, vocabulary)."""
    import torch

    return torch.stack([branch.logits for branch in branches]).log_softmax(-1)


def contrast(main: Tensor, other: Tensor, strength: float) -> Tensor:
    """(1 + a)·main − a·other: away from what `other` would say anyway."""
    return main + strength * (main - other)


def plausible(scores: Tensor, main: Tensor, cut: float) -> Tensor:
    """Forbid the tokens whose probability under the logits `main` is below `cut` × the top one."""
    return scores.masked_fill(main < main.max() + math.log(cut), -math.inf) if cut else scores


def divergence(logits: Tensor, others: Tensor) -> Tensor:
    """Jensen-Shannon divergence in nats, from 0 to ln 2, over the last axis."""
    p, q = logits.softmax(-1), others.softmax(-1)
    middle = (p + q) / 2
    return (p.xlogy(p) + q.xlogy(q) - 2 * middle.xlogy(middle)).sum(-1).clamp(min=0) / 2
