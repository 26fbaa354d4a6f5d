"""Results go to standard output; progress and warnings to standard error."""

import json
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.progress import MofNCompleteColumn
from rich.progress import Progress as Bars
from rich.text import Text

from holdgaze.core.progress import Progress
from holdgaze.core.records import Citation, Hit
from holdgaze.core.words import player_time

_ESTIMATE_SECONDS = 3600  # Rich's 30 is less than one step of training
_LOG_SECONDS = 60  # between the lines that a log gets in place of a bar
# A document or a file name must not be able to send commands to the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)


def show(content: str | RenderableType = "", style: str = "") -> None:
    """A string stays on one line, so that a path in it can be copied."""
    if isinstance(content, str):
        Console().print(Text(printable(content), style), soft_wrap=True)
    else:
        Console().print(content)


def show_indented(text: str) -> None:
    show(Padding(Text(printable(text)), (0, 0, 0, 4), expand=False))


def show_json(content: Any, *, one_line: bool = False) -> None:
    print(json.dumps(content, indent=None if one_line else 2), flush=True)


def warn(message: str) -> None:
    print(printable(message).replace("\n", " "), file=sys.stderr)


def short_path(path: str) -> str:
    here = Path.cwd()
    short = str(Path(path).relative_to(here)) if Path(path).is_relative_to(here) else path
    return "\\n".join(short.splitlines())  # or a name could pass for a line of ours


def place(hit: Hit) -> str:
    times = dict.fromkeys(player_time(at) for at in (hit.start_s, hit.end_s) if at is not None)
    parts = (
        short_path(hit.path),
        f"page {hit.page}" if hit.page else hit._lines_in_words,
        " to ".join(times),
    )
    return ", ".join(
        filter(None, [*parts, hit._rows_in_words if isinstance(hit, Citation) else ""])
    )


def dated_place(hit: Hit) -> str:
    """Add its document's date, unless its name shows that."""
    return place(hit) + (f" ({hit.date})" if hit.date and hit.date not in hit.origin.name else "")


def show_chain(hit: Hit) -> None:
    """How the graph reached it, if it did."""
    if hit.chain:
        steps = (
            f'{link.title or short_path(link.path or "the question")} → "{link.entity}"'
            for link in hit.chain
        )
        show(f"    Linked: {' → '.join(steps)} → this passage", "dim")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """It appears at the first report, so that it doesn't draw over a model's download."""
    console = Console(stderr=True)
    bars = Bars(
        *Bars.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        speed_estimate_period=_ESTIMATE_SECONDS,
    )
    logged = time.monotonic()

    def update(what: str, done: int, total: int) -> None:
        nonlocal logged
        if [task.description for task in bars.tasks] != [what]:
            bars.start()
            for earlier in bars.task_ids:
                bars.remove_task(earlier)
            bars.add_task(what, total=total, completed=done)
        (task,) = bars.tasks
        bars.update(task.id, completed=done, total=total)
        if not console.is_terminal and time.monotonic() - logged >= _LOG_SECONDS:
            logged, left = time.monotonic(), task.time_remaining
            warn(f"{what}: {done} of {total}" + (f", {player_time(left)} to go" if left else ""))

    try:
        yield update
    finally:
        if console.is_terminal:
            bars.stop()
