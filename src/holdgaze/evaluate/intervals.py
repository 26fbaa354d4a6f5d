"""Means with 95% bootstrap intervals."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Estimate: TypeAlias = dict[str, float]
_ROUNDS, _RESAMPLES_A_ROUND = 50, 100  # in rounds, so that memory stays small


def resampled(
    values: ArrayLike, splits: Sequence[str] | None = None, seed: int = 0
) -> NDArray[np.float64]:
    """The mean, then that of each resample. With several splits, their means' harmonic mean.

    With one seed every call draws the same resamples, so two results are paired by question.
    """
    values = np.asarray(values, float)
    names = np.array(splits or [""] * len(values))
    random = np.random.default_rng(seed)
    means = []
    for own in (values[names == name] for name in np.unique(names)):
        shape = _RESAMPLES_A_ROUND, len(own)
        drawn = (random.choice(own, shape).mean(1) for _ in range(_ROUNDS))
        means.append(np.concatenate([[own.mean()], *drawn]))
    with np.errstate(divide="ignore"):
        return means[0] if len(means) == 1 else 1 / np.mean(1 / np.array(means), axis=0)


def interval(statistics: NDArray[np.float64], scale: float = 100) -> Estimate:
    """Of what `resampled` gives; in points, by default."""
    low, high = np.percentile(statistics[1:], [2.5, 97.5])
    ends = {"mean": statistics[0], "low": low, "high": high}
    return {name: round(float(scale * value), 2) for name, value in ends.items()}


def estimate(values: ArrayLike) -> Estimate:
    return interval(resampled(values))
