"""An extracted table as a CSV or xlsx file, in which no cell can be taken for a formula."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from holdgaze.core.errors import InputError

SUFFIXES = (".csv", ".xlsx")
_FORMULA = re.compile(r"\s*[=+@-](?![\d.,]+ ?%?$)|[\t\r]")  # but -5 is a number
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")  # which XML can't hold
_COLUMN_WIDTH = 40


def require_suffix(suffix: str) -> str:
    if suffix.lower() not in SUFFIXES:
        raise InputError(
            f"A table can't be written as {suffix or 'that'}. Name a .csv or .xlsx file."
        )
    return suffix.lower()


def as_sheet(columns: Sequence[str], rows: Sequence[Mapping[str, Any]], suffix: str) -> bytes:
    """Write the values, and then their quotes. `rows` are as in the JSON."""
    lines = [[_CONTROL.sub(" ", text) for text in line] for line in _lines(columns, rows)]
    return _xlsx(lines) if require_suffix(suffix) == ".xlsx" else _csv(lines)


def _lines(columns: Sequence[str], rows: Sequence[Mapping[str, Any]]) -> Iterator[list[str]]:
    yield ["Document", *columns, *(f"{name}: quote" for name in columns)]
    for row in rows:
        cells = [row["cells"][name] for name in columns]
        quotes = ("\n".join(map(_quote, cell["citations"])) for cell in cells)
        yield [row["path"], *(cell["value"] or "" for cell in cells), *quotes]


def _quote(citation: Mapping[str, Any]) -> str:
    page = f" (page {citation['page']})" if citation["page"] else ""
    return f"“{' '.join(citation['quote'].split())}”{page}"


def _csv(lines: Sequence[Sequence[str]]) -> bytes:
    writer = csv.writer(text := io.StringIO())
    writer.writerows(
        [f"'{cell}" if _FORMULA.match(cell) else cell for cell in line] for line in lines
    )
    return text.getvalue().encode("utf-8-sig", "replace")  # by the mark, Excel knows it is UTF-8


def _xlsx(lines: Sequence[Sequence[str]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font

    sheet = (book := Workbook()).active
    for number, line in enumerate(lines, 1):
        for column, text in enumerate(line, 1):
            cell = sheet.cell(number, column, text or None)
            cell.data_type = "s"
            cell.alignment, cell.font = (
                Alignment(vertical="top", wrap_text=True),
                Font(bold=number == 1),
            )
            sheet.column_dimensions[cell.column_letter].width = _COLUMN_WIDTH
    sheet.freeze_panes = "B2"
    book.save(file := io.BytesIO())
    return file.getvalue()
