"""A run's report.html."""

from collections.abc import Mapping, Sequence
from typing import Any

from holdgaze.core.pictures import data_url, load_picture
from holdgaze.evaluate.causes import CAUSES
from holdgaze.evaluate.datasets import Question
from holdgaze.evaluate.funnel import LOSSES, Case
from holdgaze.evaluate.pages import render
from holdgaze.evaluate.run_folder import RunFolder
from holdgaze.evaluate.summary import Scores

_MOST_CASES = 300  # each brings its picture into the file
_MOST_AT_A_STEP = 100
_THUMBNAIL = 280


def report(
    summary: Mapping[str, Any],
    questions: Sequence[Question],
    run: RunFolder,
    scores: Scores | None,
    traced: Sequence[Case],
) -> str:
    # The cases are judged by the method that the user would run.
    focus = None
    if scores and scores.causes:
        advised = (summary["recommended"] or {}).get("settings", {}).get("method")
        focus = advised if advised in scores.causes else list(scores.causes)[-1]
    cases = (
        [_scored_case(scores, at, focus) for at in range(len(scores.questions))]
        if scores
        else [_unscored_case(question, run) for question in questions]
    )
    cases.sort(key=lambda case: ("hurt" not in case["tags"], not case["tags"]))
    for case in (shown := cases[:_MOST_CASES]):
        question = case["question"]
        case["retrieved"] = run.retrieved[question.id]
        case["picture"] = question.image and data_url(load_picture(question.image), _THUMBNAIL)
    counts = [own["causes"] for own in summary["methods"].values() if "causes" in own]
    causes = {
        name: meaning
        for name, meaning in CAUSES.items()
        if name != "unknown" or any(own[name] for own in counts)
    }
    lost = {
        outcome: [case for case in traced if case.outcome == outcome][:_MOST_AT_A_STEP]
        for outcome in (*LOSSES, "not refused")
    }
    of_the_funnel = {"lost": lost, "losses": LOSSES}
    return render(
        "report.html", **summary, **of_the_funnel, cases=shown, focus=focus, causes=causes
    )


def _scored_case(scores: Scores, at: int, focus: str | None) -> dict[str, Any]:
    right = {method: bool(own[at] >= scores.least) for method, own in scores.of.items()}
    hurt = right.get("closed") and right.get("rag") is False
    tags = {
        "hurt": hurt,
        "recovered": hurt and focus and right[focus],
        "lost": right.get("rag") and focus and not right[focus],
        "helped": right.get("closed") is False and focus and right[focus],
    }
    if focus and (cause := scores.causes[focus][at]):
        tags[cause] = True
    return {
        "question": scores.questions[at],
        "tags": [tag for tag, applies in tags.items() if applies],
        "answers": [
            {
                **rows[at],
                "right": right[method],
                "cause": scores.causes[method][at] if method in scores.causes else None,
            }
            for method, rows in scores.answers.items()
        ],
    }


def _unscored_case(question: Question, run: RunFolder) -> dict[str, Any]:
    best = run.retrieved[question.id]["passages"][:5]
    missed = set(question.gold) - set(best)
    return {
        "question": question,
        "tags": ["gold not in the top 5"] if missed else [],
        "answers": [
            {**run.answers[question.id, method], "right": None, "cause": None}
            for method in run.methods
            if (question.id, method) in run.answers
        ],
    }
