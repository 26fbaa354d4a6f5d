"""From each stage's answers and log to the run's summary."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from holdgaze.evaluate.intervals import estimate
from holdgaze.evaluate.summary import RIGHT

_FEW = 30
_CURVES = ("loss", "reward", "pairs ranked right")
_FAILURES = ("neglect", "fragility", "collapse")


def stage_summaries(results: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """Differences are paired by question. A stage that didn't run has only its note."""
    summaries: dict[str, dict[str, Any]] = {}
    base = before = np.array([row["score"] for row in results["base"]["answers"]])
    for name, result in results.items():
        log = result.get("log", [])
        summary = summaries[name] = {
            "counts": result.get("counts", {}),
            "steps": len(log),
            "note": _note(name, log),
            "curves": {key: [row[key] for row in log] for key in _CURVES if log and key in log[0]},
        }
        if not (answers := result.get("answers")):
            continue
        scores = np.array([row["score"] for row in answers])
        summary["score"] = estimate(scores)
        if name != "base":
            summary["minus_base"] = estimate(scores - base)
            # The control is set against the end of the stages that it stands in for.
            summary["minus_last"] = estimate(scores - before)
        if "dense" in answers[0]:
            summary["dense"] = estimate([row["dense"] for row in answers])
        if "abstained" in answers[0]:
            summary["wrong"] = estimate(
                [is_wrong(row["score"], row["abstained"]) for row in answers]
            )
        if "has_reference" in answers[0]:
            summary["has_reference"] = estimate([row["has_reference"] for row in answers])
        if tried := [row for row in answers if row.get("abstains_rightly") is not None]:
            summary["abstains_rightly"] = estimate([row["abstains_rightly"] for row in tried])
        if informed := [row for row in answers if row.get("had_gold")]:
            summary["gold_first"] = estimate([row["gold_first"] for row in informed])
            summary["abstains_wrongly"] = estimate([row["abstained"] for row in informed])
            summary["failures"] = {
                kind: estimate([row["failure"] == kind for row in informed]) for kind in _FAILURES
            }
        before = scores
    return summaries


def best_stage(summaries: Mapping[str, Mapping[str, Any]]) -> str | None:
    """Of those that trained; the earlier one on a tie."""
    trained = [name for name, own in summaries.items() if name != "base" and "score" in own]
    return max(trained, key=lambda name: summaries[name]["score"]["mean"], default=None)


def cautions(kept: Mapping[str, Any], validation: int) -> list[str]:
    """What to know before using the stage whose summary is `kept`."""
    gain = kept["minus_base"]
    doubts = {
        "It did worse than the base, so don't use it. Train on more questions.": gain["high"] < 0,
        "It is no better than its base, as far as these questions can tell.": gain["low"]
        <= 0
        <= gain["high"],
        f"Under {_FEW} validation questions are too few to trust the intervals.": validation < _FEW,
    }
    return [doubt for doubt, applies in doubts.items() if applies]


def is_wrong(score: float, abstained: bool) -> bool:
    return not abstained and score < RIGHT


def _note(name: str, log: list[dict[str, float]]) -> str | None:
    if name == "dpo" and not log:
        return "It had no pairs of a right and a wrong sample. It was left out."
    if name != "base" and not log:
        return "It had no examples whose gold is indexed and fits the window. It was left out."
    if flat := sum(row.get("has spread") == 0 for row in log):
        return f"In {flat} of {len(log)} steps the rewards had no spread, so those taught nothing."
    return None
