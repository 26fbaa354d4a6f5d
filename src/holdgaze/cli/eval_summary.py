"""The results of `eval`, in the terminal."""

from collections.abc import Callable, Mapping
from textwrap import shorten
from typing import Any

from rich.table import Table

from holdgaze.cli.tables import interval, table
from holdgaze.cli.terminal import counted, show

_IDS_WIDTH = 38  # so that the funnel fits 80 columns


def show_summary(summary: Mapping[str, Any]) -> None:
    questions = counted(summary["questions"], "question")
    show(
        ", ".join(
            [summary["dataset"], f"{summary['context']} context", questions, *summary["models"]]
        ),
        "bold",
    )
    if retrieval := summary["retrieval"]:
        rows = table("search", f"on {counted(retrieval['questions'], 'question')}")
        for name, score in retrieval.items():
            if name != "questions":
                rows.add_row(name, interval(score))
        show(rows)
    if methods := summary["methods"]:
        show(_scores(methods, summary["metric"]))
        if summary["metric"] == "rouge-l":
            _show_long_answers(methods)
        if paired := [name for name, own in methods.items() if own["versus"]]:
            baselines = [
                name for name in methods if any(name in methods[each]["versus"] for each in paired)
            ]
            rows = table("method", *(f"minus {name}" for name in baselines))
            for name in paired:
                versus = methods[name]["versus"]
                rows.add_row(
                    name,
                    *(interval(versus[each], "+") if each in versus else "" for each in baselines),
                )
            show(rows)
    if verified := {name: own["verified"] for name, own in methods.items() if "verified" in own}:
        _show_verified(verified)
    if summary["funnel"]:
        _show_funnel(summary["funnel"])
    if summary["diagnosis"]:
        _show_diagnosis(summary["diagnosis"])
    if unscored := summary["unscored"]:
        show(f"No reference answers for {counted(unscored, 'question')}: not scored.", "yellow")
    if bare := summary["without_passages"]:
        show(f"There was no passage for {counted(bare, 'question')}.", "yellow")
    if noted := summary["with_notes"]:
        show(
            f"For {counted(noted, 'answer')} some text was left out: see answers.jsonl.",
            "yellow",
        )
    if summary["replies"] and (reused := summary["replies"]["reused"]):
        written = summary["replies"]["generated"]
        show(f"Replies: {reused:,} kept ones, which took no time, and {written:,} new.", "dim")
    if retrieval or methods or summary["funnel"]:
        show("Brackets hold 95% bootstrap intervals; differences are paired by question.", "dim")
    if any("hurt" in own for own in methods.values()):
        show("Hurt: wrong, of those that closed got right.", "dim")
    if any("lost" in own for own in methods.values()):
        show("Recovered: right, of those that rag hurt.", "dim")
        show("Lost: wrong, of those that rag got right.", "dim")
    if recommended := summary["recommended"]:
        show(f"Recommended: {recommended['reason']}")


def _show_funnel(funnel: Mapping[str, Any]) -> None:
    rows = table(f"of {funnel['answerable']} answerable", "lost", "left", "questions")
    for step in funnel["steps"]:
        ids = shorten(" ".join(step["ids"]), _IDS_WIDTH, placeholder=" …")
        rows.add_row(step["step"], str(step["lost"]), str(step["left"]), ids)
    show(rows)
    if funnel["right"]:
        right = f"{funnel['steps'][-1]['left']} of {funnel['answerable']}"
        show(f"Right and supported: {right}, or {interval(funnel['right'])} percent.")
    if unanswerable := funnel["unanswerable"]:
        refused = unanswerable - len(funnel["not_refused"])
        show(f"Rightly refused: {refused} of {unanswerable}.")
    if evidence := funnel["evidence"]:
        rows = table("evidence", f"on {counted(funnel['with_known_evidence'], 'question')}")
        for name, share in evidence.items():
            rows.add_row(name, interval(share))
        show(rows)


def _show_long_answers(methods: Mapping[str, Any]) -> None:
    rows = table("answerable", "ROUGE-L", "ROUGE-1", "words", "references'")
    for name, own in methods.items():
        scores = (interval(own[key]) if key in own else "" for key in ("rouge-l", "rouge-1"))
        rows.add_row(name, *scores, f"{own['words']:.0f}", f"{own['reference_words']:.0f}")
    show(rows)


def _show_verified(methods: Mapping[str, Any]) -> None:
    """Means alone, to fit 80 columns. The report has the intervals."""
    columns = {
        "score": "score with\nabstention",
        "answered": "answered",
        "wrong_if_answered": "wrong if\nanswered",
        "balanced_accuracy": "balanced\naccuracy",
        "faithfulness": "faithful",
    }
    used = [key for key in columns if any(own[key] for own in methods.values())]
    rows = table("verified", *(columns[key] for key in used))
    for name, own in methods.items():
        rows.add_row(name, *(f"{own[key]['mean']:.1f}" if own[key] else "" for key in used))
    show(rows)


def _show_diagnosis(diagnosis: Mapping[str, Any]) -> None:
    if alphas := diagnosis["alpha"]:
        rows = table("α", "mad")
        for alpha, score in alphas.items():
            rows.add_row(alpha, interval(score))
        show(rows)
    counts = diagnosis["passages"]
    rows = table("passages", *counts)
    for count in counts["rag"]:
        rows.add_row(count, *(interval(own[count]) for own in counts.values()))
    show(rows)
    if attention := diagnosis["attention"]:
        rows = table("method", "picture share, %", "change, %", "drift")
        for name, own in attention.items():
            moved = (
                interval(own["change"], "+"),
                f"{own['drift']['mean']:.2f}" if own["drift"] else "",
            )
            rows.add_row(name, interval(own["picture_share"]), *(moved if name != "closed" else ()))
        show(rows)


def _scores(methods: Mapping[str, Any], metric: str) -> Table:
    columns: dict[str, tuple[str, Callable[[Any], str]]] = {
        "score": (metric, interval),
        "exact_match": ("exact match", interval),
        "hurt": ("hurt", _share),
        "recovered": ("recovered", _share),
        "lost": ("lost", _share),
        "seconds": ("s", "{:.1f}".format),
    }
    used = {
        key: column
        for key, column in columns.items()
        if any(key in own for own in methods.values())
    }
    rows = table("method", *(heading for heading, _ in used.values()))
    for name, own in methods.items():
        rows.add_row(
            name, *(write(own[key]) if key in own else "" for key, (_, write) in used.items())
        )
    return rows


def _share(share: Mapping[str, int]) -> str:
    return f"{share['count']}/{share['of']}"
