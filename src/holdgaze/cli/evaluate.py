"""`eval`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from rich.table import Table
from typer import Argument, Option

from holdgaze.cli.options import (
    AdapterOption,
    AgentOption,
    AlphaOption,
    BaseUrlOption,
    JsonOption,
    ModelOption,
    PassagesOption,
    StyleOption,
    listed,
)
from holdgaze.cli.tables import interval, table
from holdgaze.cli.terminal import counted, progress_bar, show, show_json


def evaluate(
    dataset: Annotated[
        Path,
        Argument(
            help="A CSV of your questions, a data set's folder, or a published benchmark's file."
        ),
    ],
    methods: Annotated[
        str | None,
        Option(
            "--methods",
            metavar="A,B",
            help="The methods to compare, or `all`.",
            show_default="closed, rag, swap, dual, mad, auto",
        ),
    ] = None,
    context: Annotated[
        str, Option("--context", metavar="C", help="retrieved, gold, mixed or noise.")
    ] = "retrieved",
    limit: Annotated[
        int | None, Option("--limit", metavar="N", min=1, help="Only the first N questions.")
    ] = None,
    retrieval_only: Annotated[
        bool, Option("--retrieval-only", help="Score the search, and generate nothing.")
    ] = False,
    diagnose: Annotated[
        bool,
        Option("--diagnose", help="Also vary α and the number of passages, and watch attention."),
    ] = False,
    no_verify: Annotated[
        bool, Option("--no-verify", help="Don't check the answers, which is quicker.")
    ] = False,
    images: Annotated[
        Path | None,
        Option(
            "--images",
            metavar="DIR",
            help="Where the pictures are.",
            show_default="beside the questions",
        ),
    ] = None,
    corpus: Annotated[
        Path | None,
        Option("--corpus", metavar="FILE", help="Passages in JSON Lines, for a set that has none."),
    ] = None,
    agent: AgentOption = None,
    k: PassagesOption = None,
    alpha: AlphaOption = None,
    style: StyleOption = None,
    model: ModelOption = None,
    adapter: AdapterOption = None,
    base_url: BaseUrlOption = None,
    out: Annotated[
        Path | None,
        Option(
            "--out", metavar="DIR", help="Keep the run and its report here, and resume from it."
        ),
    ] = None,
    index: Annotated[
        Path | None,
        Option(
            "--index",
            metavar="DIR",
            help="The index to search, if the questions have no corpus.",
            show_default=".holdgaze",
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Compare methods on a data set."""
    from holdgaze.core.settings import Settings
    from holdgaze.evaluate import runner
    from holdgaze.evaluate.datasets import load_dataset

    settings = Settings(
        index=index,
        model=model,
        adapter=adapter,
        base_url=base_url,
        alpha=alpha,
        k=k,
        agent=agent,
        style=style,
    )
    with TemporaryDirectory() as scratch, progress_bar() as progress:
        summary = runner.evaluate(
            load_dataset(dataset, limit=limit, images=images, corpus=corpus),
            out or Path(scratch),
            settings,
            method_names=[] if retrieval_only else listed(methods),
            context=context,
            diagnose=diagnose,
            verify=not no_verify,
            progress=progress,
        )
    if as_json:
        show_json(summary)
    else:
        _show_summary(summary)
        show(f"Report: {out / 'report.html'}" if out else "For a report, add --out DIR.")


def _show_summary(summary: Mapping[str, Any]) -> None:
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
    if retrieval or methods:
        show("Brackets hold 95% bootstrap intervals; differences are paired by question.", "dim")
    if any("hurt" in own for own in methods.values()):
        show("Hurt: wrong, of those that closed got right.", "dim")
    if any("lost" in own for own in methods.values()):
        show("Recovered: right, of those that rag hurt.", "dim")
        show("Lost: wrong, of those that rag got right.", "dim")
    if recommended := summary["recommended"]:
        show(f"Recommended: {recommended['reason']}")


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
