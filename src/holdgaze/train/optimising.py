"""The loop that every stage trains in: AdamW, checkpoints, and gradients from all processes."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, distributed, nn

from holdgaze.models import hardware
from holdgaze.train.plan import BATCH, processes, rank

CHECKPOINT = "checkpoint.pt"
_CHECKPOINTS = 25  # in a stage
_WARM_UP_SHARE = 0.05
_MAX_GRADIENT_NORM = 1.0
_Item = TypeVar("_Item")


class Loss(NamedTuple):
    value: Tensor | None  # None if the example has nothing to teach
    figures: Mapping[str, float]  # for the log


def batch(items: Sequence[_Item], step: int) -> list[_Item]:
    """Give this process's share of a step."""
    start = (step * processes() + rank()) * BATCH % len(items)
    return list(islice(cycle(items), start, start + BATCH))


def warm_up_and_decay(step: int, steps: int) -> float:
    warm_up = math.ceil(_WARM_UP_SHARE * steps)
    return min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))


def optimise(
    rates: Mapping[nn.Module, float],
    losses: Callable[[int], Iterable[Loss]],
    steps: int,
    folder: Path,
    on_step: Callable[[int, int], None],
    schedule: Callable[[int, int], float] = lambda _step, _steps: 1.0,
) -> list[dict[str, float]]:
    """Train each model at its rate, from the folder's checkpoint. Return each step's figures."""
    groups = [[w for w in model.parameters() if w.requires_grad] for model in rates]
    weights = [weight for group in groups for weight in group]
    optimiser = torch.optim.AdamW([{"params": group} for group in groups])
    # In float16, small gradients would round to 0.
    is_float16 = any(w.dtype == torch.float16 for model in rates for w in model.parameters())
    scaler = torch.amp.GradScaler(hardware.device(), 2.0**8, enabled=is_float16)
    checkpoint, log = folder / CHECKPOINT, list[dict[str, float]]()
    if checkpoint.exists():
        saved, state, log = torch.load(checkpoint, hardware.device())
        optimiser.load_state_dict(state)
        for weight, value in zip(weights, saved, strict=True):
            weight.data.copy_(value)

    for step in range(len(log), steps):
        on_step(step, steps)
        started, figures = time.perf_counter(), []
        for loss in losses(step):
            figures.append(loss.figures)
            if loss.value is not None:
                scaler.scale(loss.value / BATCH).backward()
        _sum_over_processes(weights)
        if any(weight.grad is not None and weight.grad.any() for weight in weights):
            scaler.unscale_(optimiser)
            for group, rate in zip(optimiser.param_groups, rates.values(), strict=True):
                group["lr"] = rate * schedule(step, steps)
                nn.utils.clip_grad_norm_(group["params"], _MAX_GRADIENT_NORM)
            scaler.step(optimiser)
            scaler.update()
        optimiser.zero_grad()
        means = {name: fmean(each[name] for each in figures if each) for name in figures[0]}
        log.append({"step": step + 1, "seconds": time.perf_counter() - started, **means})
        if rank() == 0 and len(log) % math.ceil(steps / _CHECKPOINTS) == 0:
            torch.save((weights, optimiser.state_dict(), log), draft := folder / "checkpoint.draft")
            draft.replace(checkpoint)
    return log


def _sum_over_processes(weights: Sequence[Tensor]) -> None:
    for weight in weights if distributed.is_initialized() else ():
        if weight.grad is None:
            weight.grad = torch.zeros_like(weight)
        distributed.all_reduce(weight.grad)
