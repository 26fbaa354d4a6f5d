"""From answers to scores, with 95% intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from holdgaze.evaluate import metrics
from holdgaze.evaluate.dataset import Question

# `swap` is among them because much of any gain over `rag` comes from putting the question last.
BASELINES = ("closed", "rag", "swap")
# For hurt, recovered and lost, an answer is right from this score.
_RIGHT = 0.5
_RESAMPLES = 5000


def estimate(values: ArrayLike) -> dict[str, float]:
    """The mean and its bootstrap interval, in points. For a paired one, pass the differences."""
    points = 100 * np.asarray(values, float)
    random = np.random.default_rng(0)
    means = [random.choice(points, len(points)).mean() for _ in range(_RESAMPLES)]
    low, high = np.percentile(means, [2.5, 97.5])
    return {"mean": round(points.mean(), 2), "low": round(low, 2), "high": round(high, 2)}


def retrieval_summary(
    questions: Sequence[Question], rankings: Mapping[str, Sequence[str]]
) -> dict[str, Any] | None:
    if not (judged := [(rankings[each.id], each.gold) for each in questions if each.gold]):
        return None
    return {
        "questions": len(judged),
        **{
            f"recall@{k}": estimate([metrics.recall(*pair, k) for pair in judged])
            for k in (1, 5, 10)
        },
        "ndcg@10": estimate([metrics.ndcg(*pair, 10) for pair in judged]),
    }


def method_summaries(
    questions: Sequence[Question], answers: Mapping[str, Sequence[Mapping[str, Any]]], metric: str
) -> dict[str, dict[str, Any]]:
    """`answers` has each method's rows, in the order of `questions`."""

    def scored(method: str, measure: Any) -> NDArray[np.float64]:
        return np.array(
            [
                measure(row["answer"], question.answers) if question.answers else row["abstained"]
                for question, row in zip(questions, answers[method], strict=True)
            ],
            float,
        )

    scores = {method: scored(method, metrics.ANSWER_METRICS[metric]) for method in answers}
    right = {method: own >= _RIGHT for method, own in scores.items()}
    summaries = {}
    for method, own in scores.items():
        summary: dict[str, Any] = {
            "score": estimate(own),
            "versus": {
                other: estimate(own - scores[other])
                for other in BASELINES
                if other in scores and other != method
            },
            "seconds": round(float(np.mean([row["seconds"] for row in answers[method]])), 2),
        }
        if metric == "f1":
            summary["exact_match"] = estimate(scored(method, metrics.exact_match))
        if "rag" in scores and method not in ("closed", "rag"):
            summary["lost"] = _share(~right[method], of=right["rag"])
            if "closed" in scores:
                summary["recovered"] = _share(right[method], of=right["closed"] & ~right["rag"])
        summaries[method] = summary
    return summaries


def _share(cases: NDArray[np.bool_], of: NDArray[np.bool_]) -> dict[str, int]:
    return {"count": int((cases & of).sum()), "of": int(of.sum())}
