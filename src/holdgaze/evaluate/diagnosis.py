"""`--diagnose`: accuracy against α and against the number of passages, and where attention goes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from holdgaze.core.records import Hit
from holdgaze.evaluate.gaze import can_watch, heat_maps, watch
from holdgaze.evaluate.intervals import interval, resampled
from holdgaze.evaluate.summary import Row, Scores
from holdgaze.methods import METHODS, Method
from holdgaze.methods.generation import Generation
from holdgaze.methods.mad import Mad

ALPHAS = (0.0, 0.25, 0.5, 0.75, 1.0)
COUNTS = (1, 2, 3, 5)
_COMPARED = ("rag", "swap", "mad")


def diagnose(generation: Generation, found: Sequence[Hit]) -> dict[str, Any]:
    """A question's row of diagnosis.jsonl. Each part is there if the generator allows it."""

    def answer(asked: Generation, method: Method) -> str:
        return "".join(asked.reply(asked.fit(method)))

    access = generation.generator.access
    methods = [METHODS[name] for name in _COMPARED if METHODS[name].needs <= access]
    row: dict[str, Any] = {"found": len(found), "alpha": {}, "attention": {}}
    if Mad.needs <= access:
        row["alpha"] = {str(alpha): answer(generation, Mad(alpha=alpha)) for alpha in ALPHAS}
    if generation.task.pictures and can_watch(generation):
        gazes = {
            method.name: watch(generation, generation.fit(method))
            for method in (METHODS["closed"], *methods)
        }
        maps = heat_maps(generation)
        row["attention"] = {
            name: {
                "by_layer": gaze.picture_by_layer.round(5).tolist(),
                "drift": round(maps.drift(gazes["closed"], gaze), 5) if maps else None,
            }
            for name, gaze in gazes.items()
        }
    ranked = sorted(found, key=lambda hit: -hit.score)
    closed = answer(generation, METHODS["closed"])
    row["passages"] = {
        method.name: {"0": closed}
        | {str(count): answer(generation.offering(ranked[:count]), method) for count in COUNTS}
        for method in methods
    }
    return row


class Sweeps:
    """The rows of diagnosis.jsonl, scored. They are in the order of the scores' questions."""

    def __init__(self, scores: Scores, rows: Sequence[Row]) -> None:
        def resample(answers: Sequence[str]) -> Any:
            as_rows = [{"answer": answer, "abstained": not answer} for answer in answers]
            return scores.resample(scores.scored(as_rows, scores.metric))

        self._rows = rows
        self.alpha = {
            alpha: resample([row["alpha"][alpha] for row in rows])
            for alpha in rows[0]["alpha"]
            if all(row["alpha"] for row in rows)
        }
        most = max(row["found"] for row in rows)
        # Past the first count that takes them all, the answers are the same.
        counts = [
            n for n, before in zip((0, *COUNTS), (-1, 0, *COUNTS), strict=False) if before < most
        ]
        self.passages = {
            method: {
                str(min(count, most)): resample(
                    [row["passages"][method][str(count)] for row in rows]
                )
                for count in counts
            }
            for method in _COMPARED
            if all(method in row["passages"] for row in rows)
        }

    def summary(self) -> dict[str, Any]:
        return {
            "alpha": {alpha: interval(own) for alpha, own in self.alpha.items()},
            "passages": {
                method: {count: interval(own) for count, own in counts.items()}
                for method, counts in self.passages.items()
            },
            "attention": _attention([row["attention"] for row in self._rows if row["attention"]]),
        }


def _attention(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """`change` is relative, in percent of the closed-book share, as the MAD-RAG paper gives it."""
    if not rows:
        return {}
    layers = {name: np.array([row[name]["by_layer"] for row in rows]) for name in rows[0]}
    shares = {name: resampled(own.mean(1)) for name, own in layers.items()}
    drifts = {name: [row[name]["drift"] for row in rows] for name in layers}
    return {
        name: {
            "picture_share": interval(shares[name]),
            "change": interval(shares[name] / shares["closed"] - 1),
            "drift": None if None in drifts[name] else interval(resampled(drifts[name]), scale=1),
            "by_layer": (100 * own.mean(0)).round(2).tolist(),
        }
        for name, own in layers.items()
    }
