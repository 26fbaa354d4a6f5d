"""`train`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from holdgaze.cli.options import IndexOption, JsonOption, listed
from holdgaze.cli.tables import interval, table
from holdgaze.cli.terminal import counted, progress_bar, show, show_json

_RATES = {
    "gold_first": "selects the gold, where search found it",
    "abstains_wrongly": "abstains though it has the gold",
    "abstains_rightly": "abstains with no evidence",
}


def train(
    dataset: Annotated[
        Path, Argument(help="Questions with answers and gold, as `eval` takes them.")
    ],
    out: Annotated[
        Path, Option("--out", metavar="DIR", help="Keep the adapter here, and resume from it.")
    ] = Path("adapter"),
    stages: Annotated[
        str, Option("--stages", metavar="A,B", help="Some of sft,dpo,grpo,control, or retriever.")
    ] = "sft",
    model: Annotated[
        str | None, Option("--model", metavar="NAME", help="The decoder to start from.")
    ] = None,
    k: Annotated[
        int | None,
        Option(
            "-k",
            metavar="N",
            help="Passages for each question.",
            show_default="20, or 5 for the retriever",
        ),
    ] = None,
    context: Annotated[
        str, Option("--context", metavar="C", help="retrieved or mixed.")
    ] = "retrieved",
    limit: Annotated[
        int | None, Option("--limit", metavar="N", min=1, help="Only the first N questions.")
    ] = None,
    steps: Annotated[
        str | None,
        Option(
            "--steps",
            metavar="N,M",
            help="Steps of all stages, or of each.",
            show_default="one pass",
        ),
    ] = None,
    samples: Annotated[
        int, Option("--samples", metavar="N", min=2, help="Replies to a prompt, in DPO and GRPO.")
    ] = 8,
    validation: Annotated[
        float, Option("--validation", metavar="S", help="The share of questions to hold out.")
    ] = 0.2,
    reasoning: Annotated[
        bool,
        Option("--reasoning/--no-reasoning", help="Teach it to quote its evidence first."),
    ] = True,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> int:
    """Train the reader, or the retriever, on your questions."""
    from holdgaze.core.settings import Settings
    from holdgaze.evaluate.datasets import load_dataset
    from holdgaze.train import runner
    from holdgaze.train.plan import Plan, rank

    counts = tuple(int(each) if each.isdecimal() else 0 for each in listed(steps) or ())
    plan = Plan(
        tuple(listed(stages.lower()) or ()), counts, samples, validation, context, reasoning
    )
    settings = Settings(index=index, model=model, k=k)
    with progress_bar() as progress:
        summary = runner.train(load_dataset(dataset, limit=limit), out, settings, plan, progress)
    if rank() == 0:  # one of accelerate's processes speaks for all
        show_json(summary) if as_json else _show_summary(summary, out)
    return int(summary["kept"] is None)


def _show_summary(summary: Mapping[str, Any], out: Path) -> None:
    stages = summary["stages"]
    show(f"{summary['model']} on {summary['dataset']}", "bold")
    show(f"Questions: {summary['training']} to train on, {summary['validation']} held out.")
    if summary["unused"]:
        show(
            f"{counted(summary['unused'], 'question')} had no gold, or no answer on record.",
            "yellow",
        )
    others = ["wrong"] if "wrong" in stages["base"] else []
    scores = table("stage", summary["metric"], "minus base", *others)
    for name, own in stages.items():
        if "score" in own:
            gain = interval(own["minus_base"], "+") if "minus_base" in own else ""
            scores.add_row(name, interval(own["score"]), gain, *(interval(own[c]) for c in others))
    show(scores)
    best = stages[summary["kept"] or "base"]
    for name, told in _RATES.items():
        if name in best:
            show(f"{summary['kept'] or 'base'} {told}: {interval(best[name])} percent.")
    if rates := best.get("failures"):
        shares = ", ".join(f"{kind} {own['mean']:.0f}%" for kind, own in rates.items())
        show(f"Still wrong with the gold at hand: {shares}.")
    for name, own in stages.items():
        if own["counts"]:
            show(f"{name}: " + ", ".join(f"{kind} {n}" for kind, n in own["counts"].items()))
        if own["note"]:
            show(f"{name}: {own['note']}", "yellow")
    if kept := summary["kept"]:
        show(f"Kept {kept}, the best stage by validation, for --adapter {out}")
    for caution in summary["cautions"]:
        show(caution, "yellow")
    show(f"Report: {out / 'report.html'}")
