"""Fitting the abstention threshold to a chosen error rate.

Each of a few thresholds gets an exact binomial test, with Bonferroni's correction, as in Learn then
Test (Angelopoulos et al. 2021). The lowest that passes is kept, since it answers the most.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from scipy.stats import binom

from holdgaze.core.errors import HoldgazeError, InputError
from holdgaze.core.progress import Progress
from holdgaze.core.settings import DEFAULT_THRESHOLD, Settings, override
from holdgaze.evaluate import metrics, runner
from holdgaze.evaluate.datasets import Dataset
from holdgaze.evaluate.run_folder import RunFolder, resumed
from holdgaze.evaluate.summary import right_from
from holdgaze.methods import find_method
from holdgaze.store import Store
from holdgaze.store.calibration import store_threshold

THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.85, 0.95)
DOUBT = 0.1  # the chance, over samples of questions, that the true error rate is higher


def calibrate(
    dataset: Dataset, out: Path, settings: Settings, error_rate: float, progress: Progress
) -> dict[str, Any]:
    """Answer the questions in `out`, and store the threshold in the settings' index."""
    if not 0 < error_rate < 1:
        raise InputError(f"The error rate is {error_rate:g}. Give a share, such as 0.1 for 10%.")
    Store(settings.index).required_manifest()
    questions = [question for question in dataset.questions if question.answers is not None]
    if len(questions) < (fewest := fewest_answers(error_rate)):
        raise InputError(
            f"{len(questions)} questions are too few: an error rate of {error_rate:.0%} takes at "
            f"least {fewest} to show, even if all are answered right. Add more with `holdgaze "
            "questions`, or allow a higher --error-rate."
        )
    if not find_method(settings.method).reads_passages:
        raise InputError("The method closed never abstains. Unset the `method` setting.")
    method = str(find_method(settings.method))
    # Confidences don't depend on the threshold, which is fixed here so that `out` can be reused.
    # The answers are in the style that `ask` uses, whatever the set's metric was made for.
    if (out / "run.json").exists() and any(
        "missing" not in row for row in RunFolder(out).answers.values()
    ):
        out /= "refit"  # an earlier release's confidences meant something else. Its rows stay
    settings = resumed(out, settings)
    summary = runner.evaluate(
        dataset if settings.style == "phrase" else _for_any_style(dataset),
        out,
        override(settings, threshold=DEFAULT_THRESHOLD),
        method_names=[method],
        progress=progress,
    )
    answers = RunFolder(out).answers
    metric = summary["metric"]
    outcomes = [
        (row["confidence"], metrics.score(metric, each, row["answer"]) >= right_from(metric))
        for each in questions
        for row in [answers[each.id, method]]
    ]
    fit = fit_threshold(outcomes, error_rate)
    store_threshold(settings, fit, summary["models"])
    return fit


def _for_any_style(dataset: Dataset) -> Dataset:
    return replace(dataset, names_its_metric=dataset.metric in metrics.OF_PROSE)


def fewest_answers(error_rate: float) -> int:
    return math.ceil(math.log(DOUBT / len(THRESHOLDS)) / math.log1p(-error_rate))


def fit_threshold(outcomes: Sequence[tuple[float, bool]], error_rate: float) -> dict[str, Any]:
    """From each answer's confidence, and whether it is right."""
    fits = [
        {"threshold": threshold, "answered": len(given), "wrong": given.count(False)}
        for threshold in THRESHOLDS
        if (given := [right for confidence, right in outcomes if confidence >= threshold])
    ]
    for fit in fits:
        if binom.cdf(fit["wrong"], fit["answered"], error_rate) <= DOUBT / len(THRESHOLDS):
            return fit | {"questions": len(outcomes), "error_rate": error_rate}
    if not fits:
        raise HoldgazeError("No answer was supported, so nothing was changed. Check with `eval`.")
    best = min(fits, key=lambda fit: fit["wrong"] / fit["answered"])
    advice = (
        "There are too few questions to be sure of it: add more"
        if best["wrong"] < error_rate * best["answered"]
        else "Choose a better model"
    )
    raise HoldgazeError(
        f"No threshold shows an error rate under {error_rate:.0%}, so nothing was changed. "
        f"The best, {best['threshold']}, had {best['wrong']} wrong of {best['answered']} answered. "
        f"{advice}, or allow a higher --error-rate."
    )
