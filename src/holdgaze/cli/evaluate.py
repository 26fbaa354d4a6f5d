"""`eval`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from rich import box
from rich.table import Table
from typer import Argument, Option

from holdgaze.cli.options import AlphaOption, JsonOption, ModelOption, PassagesOption
from holdgaze.cli.terminal import counted, progress_bar, show, show_json


def evaluate(
    dataset: Annotated[Path, Argument(help="A folder with corpus.jsonl and questions.jsonl.")],
    methods: Annotated[
        str | None,
        Option("--methods", metavar="A,B", help="The methods to compare.", show_default="all"),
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
    k: PassagesOption = None,
    alpha: AlphaOption = None,
    model: ModelOption = None,
    out: Annotated[
        Path | None, Option("--out", metavar="DIR", help="Keep the run here, and resume from it.")
    ] = None,
    index: Annotated[
        Path | None,
        Option("--index", metavar="DIR", help="No effect: a data set has its own corpus."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Compare methods on a data set."""
    from holdgaze.evaluate import runner
    from holdgaze.evaluate.dataset import load_dataset
    from holdgaze.settings import Settings

    settings = Settings(index=index, model=model, alpha=alpha, k=k)
    names = methods.replace(",", " ").split() if methods else None
    with TemporaryDirectory() as scratch, progress_bar() as progress:
        summary = runner.evaluate(
            load_dataset(dataset),
            out or Path(scratch),
            settings,
            method_names=[] if retrieval_only else names,
            context=context,
            limit=limit,
            progress=progress,
        )
    if as_json:
        show_json(summary)
    else:
        _show_summary(summary)


def _show_summary(summary: Mapping[str, Any]) -> None:
    questions = counted(summary["questions"], "question")
    show(
        ", ".join(
            [summary["dataset"], f"{summary['context']} context", questions, *summary["models"]]
        ),
        "bold",
    )
    if retrieval := summary["retrieval"]:
        table = _table("search", f"on {counted(retrieval['questions'], 'question')}")
        for name, score in retrieval.items():
            if name != "questions":
                table.add_row(name, _interval(score))
        show(table)
    if methods := summary["methods"]:
        show(_scores(methods, summary["metric"]))
        if paired := [name for name, own in methods.items() if own["versus"]]:
            baselines = [
                name for name in methods if any(name in methods[each]["versus"] for each in paired)
            ]
            table = _table("method", *(f"minus {name}" for name in baselines))
            for name in paired:
                versus = methods[name]["versus"]
                table.add_row(
                    name,
                    *(_interval(versus[each], "+") if each in versus else "" for each in baselines),
                )
            show(table)
    if noted := summary["with_notes"]:
        show(
            f"For {counted(noted, 'answer')} some text was left out: see answers.jsonl.",
            "yellow",
        )
    show("Brackets hold 95% bootstrap intervals; differences are paired by question.", "dim")
    if any("lost" in own for own in methods.values()):
        show("Recovered: right, of those that closed got right and rag got wrong.", "dim")
        show("Lost: wrong, of those that rag got right.", "dim")


def _scores(methods: Mapping[str, Any], metric: str) -> Table:
    columns: dict[str, tuple[str, Callable[[Any], str]]] = {
        "score": (metric, _interval),
        "exact_match": ("exact match", _interval),
        "recovered": ("recovered", _share),
        "lost": ("lost", _share),
        "seconds": ("seconds", "{:.1f}".format),
    }
    used = {
        key: column
        for key, column in columns.items()
        if any(key in own for own in methods.values())
    }
    table = _table("method", *(heading for heading, _ in used.values()))
    for name, own in methods.items():
        table.add_row(
            name, *(write(own[key]) if key in own else "" for key, (_, write) in used.items())
        )
    return table


def _table(first: str, *headings: str) -> Table:
    table = Table(first, box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in headings:
        table.add_column(heading, justify="right")
    return table


def _interval(estimate: Mapping[str, float], sign: str = "") -> str:
    return f"{estimate['mean']:{sign}.1f} [{estimate['low']:.1f}, {estimate['high']:.1f}]"


def _share(share: Mapping[str, int]) -> str:
    return f"{share['count']} of {share['of']}"
