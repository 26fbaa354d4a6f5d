"""`check` and `extract`."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.table import Table
from rich.text import Text
from typer import Argument, Option

import holdgaze
from holdgaze.cli.options import (
    BaseUrlOption,
    IndexOption,
    JsonOption,
    ModelOption,
    UnderOption,
    WhereOption,
)
from holdgaze.cli.terminal import (
    counted,
    dated_place,
    printable,
    progress_bar,
    short_path,
    show,
    show_indented,
    show_json,
    warn,
)
from holdgaze.core.errors import InputError
from holdgaze.core.records import Claim
from holdgaze.core.writing import writing_to

if TYPE_CHECKING:
    from holdgaze.review.records import Extraction

_COLOURS = {"contradicted": "bold red", "unsupported": "yellow", "inferred": "cyan"}


def check(
    file: Annotated[
        Path, Argument(help="The draft, in any format that is indexed; or - for standard input.")
    ],
    under: UnderOption = None,
    where: WhereOption = None,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check each sentence of a draft against your files."""
    assistant = _assistant(index, model, base_url)
    draft = sys.stdin.read() if str(file) == "-" else file
    if as_json:
        with progress_bar() as progress:
            checked = assistant.check(draft, under=under, where=where, progress=progress)
        show_json(checked.to_dict())
        return
    claims = assistant.check(draft, under=under, where=where, on_claim=_show_claim).claims
    statuses = Counter(claim.status for claim in claims).most_common()
    tally = ", ".join(f"{count} {status}" for status, count in statuses)
    show(f"{counted(len(claims), 'claim')}: {tally}." if claims else "It makes no claim.", "bold")


def extract(
    columns: Annotated[
        list[str],
        Option(
            "--column",
            metavar="NAME=QUESTION",
            help="What to ask of each document. Can be repeated.",
        ),
    ],
    under: UnderOption = None,
    where: WhereOption = None,
    out: Annotated[
        Path | None, Option("--out", metavar="FILE", help="Write a .csv or .xlsx file.")
    ] = None,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a table with a row for each document and a column for each question."""
    from holdgaze.review.sheets import as_sheet, require_suffix

    questions = _questions(columns)
    if out and require_suffix(out.suffix) and not out.parent.is_dir():
        raise InputError(f"There is no folder {out.parent}. Choose another --out.")
    assistant = _assistant(index, model, base_url)
    try:
        with progress_bar() as progress:
            table = assistant.extract(questions, under=under, where=where, progress=progress)
    except KeyboardInterrupt:
        warn("Stopped. The same command goes on from here.")
        raise
    if out:
        with writing_to(out):
            out.write_bytes(as_sheet([*questions], table.to_dict()["rows"], out.suffix))
        warn(f"Wrote {counted(len(table.rows), 'row')} to {out}.")
    if as_json:
        show_json(table.to_dict())
    elif not out:
        _show_table(table, [*questions])
    for note in table.notes:
        warn(note)


def _assistant(index: Path | None, model: str | None, base_url: str | None) -> "holdgaze.Assistant":
    settings = holdgaze.Settings(index=index, model=model, base_url=base_url)
    return holdgaze.Assistant(holdgaze.Index(settings=settings))


def _questions(columns: list[str]) -> dict[str, str]:
    """Read `Name=Question`. A question alone is its own name."""
    pairs = [[part.strip() for part in column.split("=", 1)] for column in columns]
    questions = {pair[0]: pair[-1] for pair in pairs}
    if len(questions) < len(pairs):
        raise InputError("Two columns have the same name. Give each its own.")
    return questions


def _show_claim(claim: Claim) -> None:
    show(f"[{claim.status}] {' '.join(claim.text.split())}", _COLOURS.get(claim.status, "green"))
    if claim.formula:
        show_indented(f"Computed: {claim.formula}")
    for citation in claim.citations:
        show_indented(f'{dated_place(citation)}: "{" ".join(citation.quote.split())}"')
    show()


def _show_table(table: "Extraction", names: list[str]) -> None:
    shown = Table(show_lines=True)
    for name in ("Document", *names):
        shown.add_column(Text(printable(name)), overflow="fold")
    for row in table.rows:
        texts = [short_path(row.path), *(row.cells[name].value or "" for name in names)]
        shown.add_row(*(Text(printable(text)) for text in texts))
    show(shown)
    warn("An empty cell means that no answer was found. --out or --json gives each cell's quote.")
