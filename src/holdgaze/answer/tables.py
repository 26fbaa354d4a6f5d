"""Tables as sentences, for a model that was tuned on prose and can't count cells."""

import re

from holdgaze.answer.quotes import stems

_TABLE = re.compile(r"(?:^(?:.* )?\|(?: .*)?(?:\n|\Z)){2,}", re.MULTILINE)
_LONGEST = 1200  # characters, so that it fits Flan-T5's window


def as_prose(text: str, question: str) -> str:
    """Each cell gets its column's name. Of a long table, the rows nearest the question are kept."""
    if "```" in text:  # its bars are a shell's pipes
        return text
    asked = stems(question)

    def sentences(table: re.Match[str]) -> str:
        header, *rows = (_cells(line) for line in table[0].splitlines())
        if len(header) == 2:  # as often labels and their values as a header and rows
            header, rows = [], [header, *rows]
        written = [_sentence(header, row) for row in rows]
        kept: set[int] = set()
        room = _LONGEST
        for at in sorted(range(len(rows)), key=lambda at: -len(asked & stems(" ".join(rows[at])))):
            if (room := room - len(written[at])) >= 0 or not kept:
                kept.add(at)
        return " ".join(written[at] for at in sorted(kept)) + "\n"

    return _TABLE.sub(sentences, text).rstrip("\n")


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in re.split(r"(?<!\S)\|(?!\S)", line)]


def _sentence(header: list[str], row: list[str]) -> str:
    if not header:
        return f"{': '.join(row)}."
    names = [*header, *[""] * len(row)]
    cells = (
        f"the {name} is {cell}" if name else cell
        for name, cell in zip(names[1:], row[1:], strict=False)
        if cell
    )
    return f"For {names[0]} {row[0]}, {', '.join(cells)}."
