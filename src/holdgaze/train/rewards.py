"""GRPO's reward, w₁·R_ans + w₂·R_disc."""

from collections.abc import Sequence

from scipy.stats import spearmanr

from holdgaze.core.adapters import Reply
from holdgaze.evaluate import metrics
from holdgaze.evaluate.summary import RIGHT
from holdgaze.train.examples import Example

WEIGHTS = [1.0, 0.5]


def is_right(reply: Reply, example: Example, metric: str) -> bool:
    return metrics.score(metric, example.question, reply.answer) >= RIGHT


def agreement(scores: Sequence[int] | None, reference: Sequence[float]) -> float:
    """Rank correlation, floored at 0. One minus the mean error would reward all zeros."""
    if scores is None or len(set(scores)) < 2 or len(set(reference)) < 2:
        return 0.0
    return max(float(spearmanr(scores, reference).statistic), 0.0)
