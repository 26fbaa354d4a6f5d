"""CSV and TSV, with whichever separator the spreadsheet chose."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from holdgaze.readers import limits
from holdgaze.readers.grid import tables
from holdgaze.readers.text import read_text
from holdgaze.records import Block, Document

_SEPARATORS = "\t;,|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)


def read(path: Path) -> Document:
    csv.field_size_limit(limits.TEXT_FILE_BYTES)
    text = read_text(path)
    if hint := _EXCEL_HINT.match(text):
        text = text[hint.end() :]
    separator = (
        hint[1] if hint else max(_SEPARATORS, key=lambda each: _regularity(text[:100_000], each))
    )
    blocks = []
    for table in tables(_rows(text, separator)):
        # A title is a passage of its own, so the table's are the same with it and without.
        blocks += [Block("\n".join(table.captions)), table.block]
    return Document(blocks)


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _regularity(text: str, separator: str) -> tuple[int, int]:
    """How many rows agree on a width over 1, and that width. `csv.Sniffer` trips on a title row."""
    widths = Counter(len(row) for row in islice(_rows(text, separator), 200) if len(row) > 1)
    rows, width = max(((rows, width) for width, rows in widths.items()), default=(0, 0))
    # On a tie the comma loses: it also stands in numbers and sentences.
    return rows, 0 if separator == "," else width
