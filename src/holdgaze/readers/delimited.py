"""CSV and TSV, with whichever separator the spreadsheet chose."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from holdgaze.core.errors import InputError
from holdgaze.core.records import Document
from holdgaze.readers import limits
from holdgaze.readers.blocks import block_of
from holdgaze.readers.grid import tables
from holdgaze.readers.text import decode, unfenced

_SEPARATORS = "\t;,|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)


def read(path: Path) -> Document:
    text, remark = decode(path)
    rows = (dict(enumerate(row, 1)) for _, row in _numbered_rows(unfenced(text)))
    return Document([*map(block_of, tables(enumerate(rows, 1)))], remark=remark)


def numbered_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row, and the line on which it starts. A stray quote is refused, not guessed at."""
    line = 1
    try:
        for line, row in _numbered_rows(decode(path).text, strict=True):
            yield line, row
            line += _lines_in(row)
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a cell's quotes don't pair up. Close the cell with a quote, "
            "and write a quote inside it twice."
        ) from error


def _lines_in(row: list[str]) -> int:
    return 1 + sum(cell.count("\n") for cell in row)


def _numbered_rows(text: str, *, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(limits.TEXT_FILE_BYTES)
    line = 1
    if hint := _EXCEL_HINT.match(text):
        text, line = text[hint.end() :], 2
    separator = (
        hint[1] if hint else max(_SEPARATORS, key=lambda each: _regularity(text[:100_000], each))
    )
    lines = text.removesuffix("\n").split("\n")
    start = 0
    while start < len(lines):
        rest = (f"{lines[at]}\n" for at in range(start, len(lines)))
        try:
            for row in _rows(rest, separator, strict=True):
                yield line + start, row
                start += _lines_in(row)
            return
        except csv.Error:
            if strict:
                raise
            # A quote that is never closed would swallow the rows below it, so its row is one line.
            yield line + start, next(_rows([lines[start]], separator))
            start += 1


def _rows(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _regularity(text: str, separator: str) -> tuple[int, int]:
    """How many rows agree on a width over 1, and that width. `csv.Sniffer` trips on a title row."""
    widths = Counter(
        len(row) for row in islice(_rows(io.StringIO(text), separator), 200) if len(row) > 1
    )
    rows, width = max(((rows, width) for width, rows in widths.items()), default=(0, 0))
    # On a tie the comma loses: it also stands in numbers and sentences.
    return rows, 0 if separator == "," else width
