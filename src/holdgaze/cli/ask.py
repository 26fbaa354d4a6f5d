"""`ask`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from holdgaze.cli.files import describe, tally
from holdgaze.cli.options import (
    AlphaOption,
    ImageOption,
    IndexOption,
    JsonOption,
    ModelOption,
    PassagesOption,
    UnderOption,
)
from holdgaze.cli.terminal import (
    place,
    printable,
    progress_bar,
    show,
    show_indented,
    show_json,
    warn,
)
from holdgaze.records import Answer


def ask(
    question: Annotated[str, Argument(help="What you want to know.")],
    image: ImageOption = None,
    sources: Annotated[
        list[Path] | None,
        Option("--from", metavar="PATH", help="Index this file or folder first. Can be repeated."),
    ] = None,
    under: UnderOption = None,
    k: PassagesOption = None,
    method: Annotated[
        str | None,
        Option(
            "--method",
            metavar="M",
            help="closed, rag, swap, dual or mad.",
            show_default="mad with a picture, otherwise swap",
        ),
    ] = None,
    alpha: AlphaOption = None,
    attach: Annotated[
        str | None,
        Option(
            "--attach",
            metavar="WHAT",
            help="Retrieved pictures to show the model: auto, none, figures or pages.",
            show_default="auto",
        ),
    ] = None,
    model: ModelOption = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> int:
    """Answer a question from your files, with citations."""
    from holdgaze.api import Assistant, Index, check_request
    from holdgaze.pictures import load_pictures
    from holdgaze.settings import Settings

    settings = Settings(index=index, model=model, method=method, alpha=alpha, k=k, attach=attach)
    pictures = load_pictures(image)
    library = Index(settings=settings)
    reports = []
    if sources:
        check_request(question, pictures, sources, settings)
        with progress_bar() as progress:
            reports = library.sync(*sources, progress=progress)
        for report in reports:
            if report.status in ("failed", "partial"):
                warn(describe(report))
        if {report.status for report in reports} != {"unchanged"}:
            warn(tally(reports))

    stream = Assistant(library).stream(question, image=pictures, under=under)
    if as_json:
        show_json(stream.answer.to_dict())
    else:
        for piece in stream:
            print(printable(piece), end="", flush=True)
        _show_evidence(stream.answer)
    for note in stream.answer.notes:
        warn(note)
    return int(any(report.status == "failed" for report in reports))


def _show_evidence(answer: Answer) -> None:
    print("The model gave no answer.\n" if answer.abstained else "\n")
    for citation in answer.citations:
        show(f"[{citation.n}] {place(citation)}", "bold cyan")
        show_indented(f'"{" ".join(citation.quote.split())}"')
    if answer.basis == "picture":
        show("This comes from the picture alone, not from your files.", "yellow")
    elif answer.basis == "none" and not answer.abstained:
        show("No passage holds this answer, so check it before you rely on it.", "yellow")
    cited = {citation.n for citation in answer.citations}
    for n, passage in enumerate(answer.passages, 1):
        if n not in cited:
            show(f"Read but not cited: [{n}] {place(passage)}", "dim")
    show(f"{answer.method}, {answer.model}, {answer.seconds:.1f} s", "dim")
