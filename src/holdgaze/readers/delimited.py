"""CSV and TSV, with whichever separator the spreadsheet chose."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from holdgaze.readers import limits
from holdgaze.readers.grid import tables
from holdgaze.readers.text import decode
from holdgaze.records import Block, Document

_SEPARATORS = "\t;,|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)


def read(path: Path) -> Document:
    csv.field_size_limit(limits.TEXT_FILE_BYTES)
    text, remark = decode(path)
    if hint := _EXCEL_HINT.match(text):
        text = text[hint.end() :]
    separator = (
        hint[1] if hint else max(_SEPARATORS, key=lambda each: _regularity(text[:100_000], each))
    )
    blocks = []
    for table in tables(_whole_rows(text, separator)):
        # A title is a passage of its own, so the table's are the same with it and without.
        blocks += [Block("\n".join(table.captions)), table.block]
    return Document(blocks, remark=remark)


def _rows(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _whole_rows(text: str, separator: str) -> Iterator[list[str]]:
    """A quote that is never closed would swallow the rows below it. Then each line is one row."""
    try:
        deque(_rows(io.StringIO(text), separator, strict=True), maxlen=0)
    except csv.Error:
        return (row for line in io.StringIO(text) for row in _rows([line], separator))
    return _rows(io.StringIO(text), separator)


def _regularity(text: str, separator: str) -> tuple[int, int]:
    """How many rows agree on a width over 1, and that width. `csv.Sniffer` trips on a title row."""
    widths = Counter(
        len(row) for row in islice(_rows(io.StringIO(text), separator), 200) if len(row) > 1
    )
    rows, width = max(((rows, width) for width, rows in widths.items()), default=(0, 0))
    # On a tie the comma loses: it also stands in numbers and sentences.
    return rows, 0 if separator == "," else width
