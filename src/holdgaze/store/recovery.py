"""The tables and the front matter that format 2 held only as the text of its passages."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from holdgaze.core.front_matter import FRONT_MATTER_AT, front_matter
from holdgaze.core.records import TITLE_SEPARATOR
from holdgaze.core.tables import CELL_SEPARATOR, Cells, TableData, typed_tables
from holdgaze.store.layout import FileRecord

_SHEETS = ("delimited", "spreadsheet")
READERS = (*_SHEETS, "markdown", "html", "pdf", "word", "slides", "epub")
_SURELY_WHOLE = 200  # characters: a passage of 256 tokens never cut so short a row


def recovered(
    record: FileRecord, passages: Sequence[dict[str, Any]]
) -> tuple[FileRecord, list[TableData]]:
    """Where a row may have been cut, the file gets no tables, and the next sync reads it again."""
    reader = record.recipe.get("reader")
    if reader == "markdown" and (passages[0]["span"] or [0])[0] == FRONT_MATTER_AT:
        record = replace(record, metadata=front_matter(passages[0]["text"].partition("\n\n")[0]))
    written = list(_tables(passages, reader))
    if None in written:
        return replace(record, recipe=record.recipe | {"version": 0}), []
    return record, list(typed_tables([*filter(None, written)]))


def _tables(passages: Sequence[dict[str, Any]], reader: str | None) -> Iterator[Cells | None]:
    """Each piece of a table has the same headings and header. None for one that isn't whole."""

    def lines(passage: dict[str, Any]) -> list[str]:
        return str(passage["text"]).removeprefix(passage["title"]).lstrip("\n").split("\n")

    # Only text has a span, and it may have bars too.
    for (title, header), run in groupby(passages, lambda each: (each["title"], lines(each)[0])):
        pieces = [lines(each)[1:] for each in run if not each["span"]]
        if not pieces or CELL_SEPARATOR not in f" {header}":
            continue
        rows = [line.split(CELL_SEPARATOR) for piece in pieces for line in piece]
        if header.startswith("|"):  # its first cell is empty
            header = f" {header}"
        names = header.split(CELL_SEPARATOR)
        may_be_cut = len(header) > _SURELY_WHOLE or any(
            len(piece) == 1 and len(piece[0]) > _SURELY_WHOLE for piece in pieces[:-1]
        )
        if may_be_cut or any(len(row) > len(names) for row in rows):
            yield None
            continue
        sheet, _, caption = title.partition(TITLE_SEPARATOR)
        yield Cells(
            [names, *rows],
            range(1, len(rows) + 2) if reader in _SHEETS else (),
            *((caption, sheet, False) if reader == "spreadsheet" else (title, None)),
        )
