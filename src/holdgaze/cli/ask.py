"""`ask`."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import holdgaze
from holdgaze.cli.answers import save_frames, show_evidence, show_step
from holdgaze.cli.files import describe, describe_stale, tally
from holdgaze.cli.options import (
    AdapterOption,
    AgentOption,
    AlphaOption,
    AttachOption,
    BaseUrlOption,
    ImageOption,
    IndexOption,
    JsonOption,
    MethodOption,
    ModelOption,
    PassagesOption,
    SourcesOption,
    StyleOption,
    UnderOption,
    WhereOption,
)
from holdgaze.cli.terminal import (
    printable,
    progress_bar,
    show,
    show_json,
    warn,
)
from holdgaze.core.errors import HoldgazeError
from holdgaze.core.filters import conditions
from holdgaze.core.records import UNREAD, Answer

if TYPE_CHECKING:
    from holdgaze.core.pictures import Picture
    from holdgaze.core.settings import Settings
    from holdgaze.core.stream import AnswerStream


def ask(
    question: Annotated[
        str | None, Argument(help="What you want to know. With none, a conversation starts.")
    ] = None,
    image: ImageOption = None,
    sources: SourcesOption = None,
    under: UnderOption = None,
    where: WhereOption = None,
    agent: AgentOption = None,
    k: PassagesOption = None,
    method: MethodOption = None,
    alpha: AlphaOption = None,
    attach: AttachOption = None,
    style: StyleOption = None,
    instructions: Annotated[
        str | None,
        Option("--instructions", metavar="TEXT", help="Your own, such as: Use bullet points."),
    ] = None,
    threshold: Annotated[
        float | None,
        Option(
            "--threshold",
            metavar="T",
            help="Abstain below this confidence. At 0, any answer that is written is shown.",
            show_default="0.5, or as calibrated",
        ),
    ] = None,
    frames: Annotated[
        Path | None,
        Option("--frames", metavar="DIR", help="Save the frame of each cited track there."),
    ] = None,
    model: ModelOption = None,
    adapter: AdapterOption = None,
    base_url: BaseUrlOption = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> int:
    """Answer a question from your files, with citations."""
    from holdgaze.cli.warm import warm_server
    from holdgaze.core.pictures import load_pictures
    from holdgaze.core.settings import Settings

    settings = Settings(
        index=index,
        model=model,
        adapter=adapter,
        base_url=base_url,
        method=method,
        alpha=alpha,
        k=k,
        agent=agent,
        attach=attach,
        style=style,
        instructions=instructions,
        threshold=threshold,
    )
    pictures = load_pictures(image)
    conditions(where)  # a slip shows now, rather than after indexing
    start: Callable[..., AnswerStream]
    if server := warm_server(settings, image):
        status, start = _sync(sources, settings), partial(server.stream, image=image)
    else:
        from holdgaze.cli.cold import cold_index

        status = index_first(sources, "?" if question is None else question, pictures, settings)
        opened = cold_index(settings, for_answers=True)
        assistant = holdgaze.Assistant(opened)
        start = partial(assistant.stream, image=pictures)
        if question is None:
            opened.status()  # so that a missing index shows before anything is typed
    history: list[Answer] = []
    for asked in _typed_questions() if question is None else [question]:
        try:
            stream = start(
                asked,
                under=under,
                where=where,
                history=history,
                on_step=None if as_json else show_step,
                progress=_show_progress,
            )
            if history and not as_json:
                print()
            history.append(answer := _show(stream, asked, as_json, one_line=question is None))
            if frames:
                save_frames(answer, frames)
            elif not as_json and any(each.frame_s is not None for each in answer.citations):
                warn("Add --frames DIR to see each track in a frame.")
        except HoldgazeError as error:
            if question is not None:
                raise
            warn(f"Error: {error}")  # the conversation goes on
            status = 1
    return status


def _typed_questions() -> Iterator[str]:
    is_typed = sys.stdin.isatty()
    if is_typed:
        warn("Ask a question, then any follow-ups. Type exit to stop.")
    while True:
        if is_typed:
            print("\n> ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        if not line or line.strip().lower() in ("exit", "quit"):
            return
        if line.strip():
            yield line.strip()


def _show_progress(what: str, done: int, total: int) -> None:
    """In lines, since a bar would draw over the answer. On a terminal its text shows enough."""
    if total > 1 and not (done and sys.stdout.isatty()):
        warn(f"{what} part {done + 1} of {total}")


def _show(stream: "AnswerStream", asked: str, as_json: bool, *, one_line: bool) -> Answer:
    if as_json:
        show_json(stream.answer.to_dict(), one_line=one_line)
    else:
        if stream.question != asked:
            show(f"Searched for: {stream.question}", "dim")
        try:
            for piece in stream:
                print(printable(piece), end="", flush=True)
        finally:  # so that an error has a line of its own
            print("\n", flush=True)
        show_evidence(stream.answer)
    for note in stream.answer.notes:
        warn(note)
    return stream.answer


def index_first(
    sources: list[Path] | None, question: str, pictures: "tuple[Picture, ...]", settings: "Settings"
) -> int:
    """What `--from` does. It gives the exit status: 1 if a file failed."""
    if sources:
        from holdgaze.api.assistant import check_request

        check_request(question, pictures, sources, settings)
    return _sync(sources, settings)


def _sync(sources: list[Path] | None, settings: "Settings") -> int:
    if not sources:
        return 0
    with progress_bar() as progress:
        reports = holdgaze.Index(settings=settings).sync(*sources, progress=progress)
    for report in reports:
        if report.status in ("failed", "partial"):
            warn(describe(report))
    for line in describe_stale(reports):
        warn(line)
    if {report.status for report in reports} != {"unchanged"}:
        warn(tally(reports))
    return int(any(report.status in UNREAD for report in reports))
