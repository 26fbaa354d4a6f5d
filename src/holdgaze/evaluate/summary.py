"""From a run's rows to its scores."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from holdgaze.evaluate import metrics
from holdgaze.evaluate.causes import CAUSES, cause
from holdgaze.evaluate.datasets import Question
from holdgaze.evaluate.intervals import estimate, interval, resampled
from holdgaze.evaluate.trust import trust_summary

Row: TypeAlias = Mapping[str, Any]

# `swap` is among them because much of any gain over `rag` comes from putting the question last.
BASELINES = ("closed", "rag", "swap")
RIGHT = 0.5  # the score from which an answer counts as right
_RIGHT_BY_ROUGE = 0.25  # two people's right answers rarely reach a half


def right_from(metric: str) -> float:
    return _RIGHT_BY_ROUGE if metric == "rouge-l" else RIGHT


def retrieval_summary(
    questions: Sequence[Question], retrieved: Mapping[str, Row]
) -> dict[str, Any] | None:
    judged = [
        (retrieved[each.id]["passages"], {id: each.grades.get(id, 1) for id in each.gold})
        for each in questions
        if each.gold
    ]
    if not judged:
        return None
    return {
        "questions": len(judged),
        **{
            f"recall@{k}": estimate([metrics.recall(*pair, k) for pair in judged])
            for k in (1, 5, 10)
        },
        "mrr@10": estimate([metrics.reciprocal_rank(*pair, 10) for pair in judged]),
        "ndcg@10": estimate([metrics.ndcg(*pair, 10) for pair in judged]),
    }


class Scores:
    """Each method's answers to the questions that have references, scored and explained."""

    def __init__(
        self,
        questions: Sequence[Question],
        answers: Mapping[str, Sequence[Row]],
        retrieved: Mapping[str, Row],
        metric: str,
    ) -> None:
        """`answers` has each method's rows, in the order of `questions`."""
        self.questions, self.answers, self.metric = questions, answers, metric
        self.of = {method: self.scored(rows, metric) for method, rows in answers.items()}
        self.least = right_from(metric)
        self._right = {method: own >= self.least for method, own in self.of.items()}
        closed = self._right.get("closed", np.zeros(len(questions), bool))
        # None where the answer is right. `closed` reads nothing that could be at fault.
        self.causes = {
            method: [
                None
                if self._right[method][at]
                else cause(each, retrieved[each.id], rows[at], right_closed_book=closed[at])
                for at, each in enumerate(questions)
            ]
            for method, rows in answers.items()
            if method != "closed"
        }
        self.resampled = {method: self.resample(own) for method, own in self.of.items()}

    def scored(self, rows: Sequence[Row], metric: str) -> NDArray[np.float64]:
        return np.array(
            [
                metrics.score(metric, question, row["answer"], abstained=row["abstained"])
                for question, row in zip(self.questions, rows, strict=True)
            ]
        )

    def resample(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        return resampled(scores, [question.split for question in self.questions])

    def _of_long_answers(self, method: str) -> dict[str, Any]:
        """On the answerable questions alone. Copying a passage scores well, so length is given."""
        rows = self.answers[method]
        answerable = np.array([bool(question.answers) for question in self.questions])
        lengths = [
            (len(row["answer"].split()), np.mean([len(each.split()) for each in question.answers]))
            for question, row in zip(self.questions, rows, strict=True)
            if question.answers and not row["abstained"]
        ]
        own, theirs = np.array(lengths).mean(axis=0).round(1).tolist() if lengths else (0, 0)
        parts = {
            "rouge-l": self.of[method][answerable],
            "rouge-1": self.scored(rows, "rouge-1")[answerable],
            "rightly_abstained": self.of[method][~answerable],
        }
        estimates = {name: estimate(each) for name, each in parts.items() if len(each)}
        return estimates | {"words": own, "reference_words": theirs}

    def summary(self, method: str) -> dict[str, Any]:
        rows, right, means = self.answers[method], self._right, self.resampled
        summary: dict[str, Any] = {
            "score": interval(means[method]),
            "versus": {
                other: interval(means[method] - means[other])
                for other in BASELINES
                if other in means and other != method
            },
            "seconds": round(float(np.mean([row["seconds"] for row in rows])), 2),
        }
        if self.metric in ("f1", "hotpotqa"):
            summary["exact_match"] = estimate(self.scored(rows, "exact_match"))
        if self.metric == "rouge-l":
            summary |= self._of_long_answers(method)
        if method == "closed":
            return summary
        if all("confidence" in row for row in rows):
            summary["verified"] = trust_summary(
                self.questions, rows, self.of[method], right[method]
            )
        counts = Counter(self.causes[method])
        summary["causes"] = {name: counts[name] for name in CAUSES}
        if "closed" in right:
            summary["hurt"] = _share(~right[method], of=right["closed"])
        if "rag" in right and method != "rag":
            summary["lost"] = _share(~right[method], of=right["rag"])
            if "closed" in right:
                summary["recovered"] = _share(right[method], of=right["closed"] & ~right["rag"])
        return summary


def _share(cases: NDArray[np.bool_], of: NDArray[np.bool_]) -> dict[str, int]:
    return {"count": int((cases & of).sum()), "of": int(of.sum())}
