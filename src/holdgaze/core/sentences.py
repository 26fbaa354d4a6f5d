"""Cutting text into sentences. A list's item, a table's row and a heading are one or more."""

from collections.abc import Iterator
from typing import TypeAlias

import regex
from sentencex import get_sentence_boundaries

from holdgaze.core.language import language_of

Span: TypeAlias = tuple[int, int]

BULLET = regex.compile(r" *(?:\d{1,3}[.)]|[-*+•]) +")
# A line was only wrapped if the next begins in lower case, or hangs under a long unfinished one.
_WRAP = rf"\n(?=\p{{Ll}})|(?<=.{{55}}[\p{{Ll}},])\n(?!{BULLET.pattern})(?=  +\w)"
_LINE = regex.compile(rf"(?:```|#+ ).*|\S.*(?:(?:{_WRAP})(?!.* \| ).*)*")
_NUMBER_ALONE = regex.compile(r"[*_]*[\d.]+\s*")  # of a clause: "**5. Payment.**"
_GOES_ON = regex.compile(r"[\p{Ll}\p{Pe}\p{Pf},;]|[*_]+(?!\S)")
_ORDINAL = regex.compile(r"(?<![\d.,:])\d{1,2}\.\s*\Z")
_DOTS_ITS_ORDINALS = {"cs", "da", "de", "fi", "hr", "hu", "no", "pl", "sk", "sl", "tr"}


def is_row(line: str) -> bool:
    """Of a table, as the readers write one or as Markdown does."""
    return " | " in line or line.lstrip().startswith("|") or line.rstrip().endswith(" |")


def cells(row: str) -> list[str]:
    return [cell.strip() for cell in row.split("|")]


def with_column_names(row: str, header: str) -> str:
    """`Item: Desk; Price: 420`, so that a model need not count cells."""
    names = [*cells(header), *[""] * row.count("|")]
    pairs = zip(names, cells(row), strict=False)
    return "; ".join(f"{name}: {cell}" if name else cell for name, cell in pairs if cell)


def sentence_spans(text: str, language: str | None = None) -> list[Span]:
    language = language or language_of(text)
    return [
        (line.start() + start, line.start() + len(line[0][:end].rstrip()))
        for line in _LINE.finditer(text)
        for start, end in _in_line(line[0], language)
    ]


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def _in_line(line: str, language: str) -> Iterator[Span]:
    start, skipped = 0, bullet.end() if (bullet := BULLET.match(line)) else 0
    if not (is_row(line) or line.startswith("#")):
        for sentence in get_sentence_boundaries(language, line[skipped:].replace("\n", " "))[1:]:
            cut = len(line) - len(line[skipped + sentence["start_index"] :].lstrip())
            is_ordinal = language in _DOTS_ITS_ORDINALS and _ORDINAL.search(line, start, cut)
            is_numbering = is_ordinal or _NUMBER_ALONE.fullmatch(line, 0, cut)
            if start < cut < len(line) and not (is_numbering or _GOES_ON.match(line, cut)):
                yield start, cut
                start = cut
    yield start, len(line)
