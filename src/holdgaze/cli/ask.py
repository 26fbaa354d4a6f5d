"""`ask`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from holdgaze.cli.files import describe, tally
from holdgaze.cli.options import (
    AlphaOption,
    AttachOption,
    ImageOption,
    IndexOption,
    JsonOption,
    MethodOption,
    ModelOption,
    PassagesOption,
    SourcesOption,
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

if TYPE_CHECKING:
    from holdgaze.pictures import Picture
    from holdgaze.settings import Settings


def ask(
    question: Annotated[str, Argument(help="What you want to know.")],
    image: ImageOption = None,
    sources: SourcesOption = None,
    under: UnderOption = None,
    k: PassagesOption = None,
    method: MethodOption = None,
    alpha: AlphaOption = None,
    attach: AttachOption = None,
    model: ModelOption = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> int:
    """Answer a question from your files, with citations."""
    from holdgaze.api import Assistant, Index
    from holdgaze.pictures import load_pictures
    from holdgaze.settings import Settings

    settings = Settings(index=index, model=model, method=method, alpha=alpha, k=k, attach=attach)
    pictures = load_pictures(image)
    status = index_first(sources, question, pictures, settings)
    stream = Assistant(Index(settings=settings)).stream(question, image=pictures, under=under)
    if as_json:
        show_json(stream.answer.to_dict())
    else:
        for piece in stream:
            print(printable(piece), end="", flush=True)
        _show_evidence(stream.answer)
    for note in stream.answer.notes:
        warn(note)
    return status


def index_first(
    sources: list[Path] | None, question: str, pictures: "tuple[Picture, ...]", settings: "Settings"
) -> int:
    """What `--from` does. It gives the exit status: 1 if a file failed."""
    from holdgaze.api import Index, check_request

    if not sources:
        return 0
    check_request(question, pictures, sources, settings)
    with progress_bar() as progress:
        reports = Index(settings=settings).sync(*sources, progress=progress)
    for report in reports:
        if report.status in ("failed", "partial"):
            warn(describe(report))
    if {report.status for report in reports} != {"unchanged"}:
        warn(tally(reports))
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
    method = answer.method if answer.ran == answer.method else f"{answer.method} ran {answer.ran}"
    show(f"{method}, {answer.model}, {answer.seconds:.1f} s", "dim")
