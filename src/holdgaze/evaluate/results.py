"""A run's summary.json and report.html, from its rows."""

from collections.abc import Mapping, Sequence
from typing import Any

from holdgaze.evaluate import diagnosis
from holdgaze.evaluate.advice import recommend
from holdgaze.evaluate.asking import DEFAULT
from holdgaze.evaluate.datasets import Dataset, Question
from holdgaze.evaluate.funnel import case_of, funnel
from holdgaze.evaluate.report import report
from holdgaze.evaluate.run_folder import RunFolder
from holdgaze.evaluate.summary import Scores, retrieval_summary


def conclude(
    dataset: Dataset,
    questions: Sequence[Question],
    run: RunFolder,
    methods: Sequence[str],
    context: str,
    usage: Mapping[str, Any],
    *,
    diagnosed: bool,
) -> dict[str, Any]:
    rows = [run.answers[each.id, method] for each in questions for method in methods]
    labelled = [each for each in questions if each.answers is not None]
    scores = sweeps = None
    if labelled and methods:
        answers = {name: [run.answers[each.id, name] for each in labelled] for name in methods}
        scores = Scores(labelled, answers, run.retrieved, dataset.metric)
        if diagnosed:
            sweeps = diagnosis.Sweeps(scores, [run.diagnoses[each.id] for each in labelled])
    cases = [
        case_of(each, run.traces[each.id], run.answers[each.id, str(DEFAULT)], dataset.metric)
        for each in labelled
        if each.id in run.traces and str(DEFAULT) in methods
    ]
    is_searched = context == "retrieved"
    summary = _blank(dataset, context, len(questions)) | {
        "unscored": len(questions) - len(labelled) if methods else 0,
        "without_passages": sum(not run.retrieved[each.id]["passages"] for each in questions),
        "models": sorted({row["model"] for row in rows} - {""}),
        "with_notes": sum(bool(row["notes"]) for row in rows),
        "retrieval": retrieval_summary(questions, run.retrieved) if is_searched else None,
        "methods": {method: scores.summary(method) for method in methods} if scores else {},
        "funnel": funnel(cases),
        "diagnosis": sweeps.summary() if sweeps else None,
        "recommended": recommend(scores, sweeps) if scores else None,
        **usage,
    }
    run.write_results(summary, report(summary, questions, run, scores, cases))
    return summary


def conclude_evidence(
    dataset: Dataset, questions: Sequence[Question], run: RunFolder
) -> dict[str, Any]:
    cases = [case_of(each, run.evidence[each.id], None, dataset.metric) for each in questions]
    summary = _blank(dataset, "retrieved", len(questions)) | {"funnel": funnel(cases)}
    run.write_results(summary, report(summary, [], run, None, cases))
    return summary


def _blank(dataset: Dataset, context: str, questions: int) -> dict[str, Any]:
    return {
        "dataset": dataset.name,
        "context": context,
        "questions": questions,
        "metric": dataset.metric,
        "models": [],
        "methods": {},
        **dict.fromkeys(("unscored", "waiting", "without_passages", "with_notes"), 0),
        **dict.fromkeys(("retrieval", "funnel", "diagnosis", "recommended", "replies")),
    }
