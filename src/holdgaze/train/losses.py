"""Hit-RAG's three objectives (Liu et al. 2026), each for one example."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean, pstdev

import torch
from torch import Tensor

from holdgaze.models.tuning import Tunable
from holdgaze.train.examples import Example
from holdgaze.train.optimising import Loss

DPO_BETA = 0.1


def sft_loss(tunable: Tunable, example: Example) -> Loss:
    # A sum over tokens: with a mean, a short reply's tokens would outweigh a long one's.
    loss = -tunable.log_likelihoods(example.prompt, [example.target])[0]
    return Loss(loss, {"loss": loss.item()})


def margin(tunable: Tunable, example: Example, chosen: str, rejected: str) -> Tensor:
    """Give the log odds of one reply against another."""
    likelihoods = tunable.log_likelihoods(example.prompt, [chosen, rejected])
    return likelihoods[0] - likelihoods[1]


def dpo_loss(
    tunable: Tunable, example: Example, chosen: str, rejected: str, reference_margin: float
) -> Loss:
    """Widen the margin beyond the reference model's (Rafailov et al. 2023)."""
    gain = margin(tunable, example, chosen, rejected) - reference_margin
    loss = -torch.nn.functional.logsigmoid(DPO_BETA * gain)
    return Loss(loss, {"loss": loss.item(), "pairs ranked right": float(gain.item() > 0)})


def grpo_losses(
    tunable: Tunable, example: Example, replies: Sequence[str], rewards: Sequence[float]
) -> Iterator[Loss]:
    """Weigh each reply by its reward's standing in the group (Shao et al. 2024).

    The replies are drawn from the present weights and used once, so the ratio that GRPO clips is 1.
    """
    mean, spread = fmean(rewards), pstdev(rewards)
    yield Loss(None, {"reward": mean, "has spread": float(spread > 0)})
    if not spread:
        return
    advantages: dict[str, float] = defaultdict(float)  # a repeated reply is read once
    for reply, reward in zip(replies, rewards, strict=True):
        advantages[reply] += (reward - mean) / spread / len(replies)
    # Where each reply has a pass of its own, only one's activations are held at a time.
    for group in [[*advantages]] if tunable.shares_prompts else ([each] for each in advantages):
        likelihoods = tunable.log_likelihoods(example.prompt, group)
        yield Loss(-likelihoods.new_tensor([advantages[each] for each in group]) @ likelihoods, {})
