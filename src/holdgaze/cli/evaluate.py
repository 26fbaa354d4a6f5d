"""`eval`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Option

from holdgaze.cli.eval_summary import show_summary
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
from holdgaze.cli.terminal import counted, progress_bar, show, show_json
from holdgaze.core.errors import InputError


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
            show_default="auto for a set with files/, else closed, rag, swap, dual, mad, auto",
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
    evidence_only: Annotated[
        bool,
        Option(
            "--evidence-only", help="With no LLM, see how often the evidence reaches the prompt."
        ),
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
    again: Annotated[
        bool, Option("--again", help="Answer anew in --out, paying only for prompts that changed.")
    ] = False,
    replies: Annotated[
        Path | None,
        Option(
            "--replies",
            metavar="DIR",
            help="Where the LLM's replies are kept.",
            show_default="--out",
        ),
    ] = None,
    replay: Annotated[
        bool,
        Option(
            "--replay", help="Use replies written elsewhere, and list the prompts that lack one."
        ),
    ] = False,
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
    """Score answers on a data set, and find the stage that lost each miss."""
    from holdgaze.core.settings import Settings
    from holdgaze.evaluate import runner
    from holdgaze.evaluate.datasets import load_dataset

    if replay and not (out or replies):
        raise InputError("--replay needs a folder for its prompts and replies. Add --out DIR.")
    needs_answers = methods or retrieval_only or diagnose or replay or agent or adapter
    if evidence_only and (needs_answers or context != "retrieved"):
        raise InputError(
            "--evidence-only follows the default's own search, and writes nothing. Leave out "
            "--methods, --context, --retrieval-only, --diagnose, --replay, --agent and --adapter."
        )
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
        loaded = load_dataset(dataset, limit=limit, images=images, corpus=corpus)
        folder = out or Path(scratch)
        if evidence_only:
            summary = runner.trace_evidence(
                loaded, folder, settings, again=again, progress=progress
            )
        else:
            summary = runner.evaluate(
                loaded,
                folder,
                settings,
                method_names=[] if retrieval_only else listed(methods),
                context=context,
                diagnose=diagnose,
                verify=not no_verify,
                again=again,
                replies=replies,
                replay=replay,
                progress=progress,
            )
    if as_json:
        show_json(summary)
    else:
        if summary["questions"] or not summary["waiting"]:
            show_summary(summary)
        if waiting := summary["waiting"]:
            show(
                f"Waiting for replies: {counted(waiting, 'question')}. Answer the prompts in "
                f"{(replies or folder) / 'prompts.jsonl'}, and run this again.",
                "yellow",
            )
        report = "evidence-report.html" if evidence_only else "report.html"
        show(f"Report: {out / report}" if out else "For a report, add --out DIR.")
