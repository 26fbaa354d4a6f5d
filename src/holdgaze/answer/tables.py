"""Tables as sentences, for a model that was tuned on prose and can't count cells."""

import re
from itertools import zip_longest

from holdgaze.answer.quotes import stems

_TABLE = re.compile(r"(?:^(?:.* )?\|(?: .*)?(?:\n|\Z)){2,}", re.MULTILINE)
_EXTREME = re.compile(
    r"(?i)\b(?:most|least|(?:cheap|dear|high|low|larg|bigg|small|long|short|fast|slow|heavi|light|"
    r"old|new|earli|lat)est)\b"
)
_COST = re.compile(r"(?i)\b(?:costs?|prices?|how much is)\b")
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


def misreads(quoted: str, question: str, answer: str) -> bool:
    """Whether a short answer is from another cell of the quoted row than the one asked for.

    Where that one is empty, a small model gives its neighbour, and a small verifier agrees.
    """
    if not (table := _TABLE.search(quoted)) or len(lines := table[0].splitlines()) != 2:
        return False
    if (extreme := _EXTREME.search(question)) and extreme[0].lower() not in quoted.lower():
        return True  # one row can't show that it is the cheapest
    asked = stems(_COST.sub("price cost", question))
    row = list(zip_longest(*map(_cells, lines), fillvalue=""))
    # A column whose value is in the question only says which row is meant.
    wanted = [cell for name, cell in row if stems(name) & asked and not stems(cell) & asked]
    given = [name for name, cell in row if stems(cell) & stems(answer)]
    is_right = any(stems(cell) & stems(answer) for cell in wanted)
    return len(row) > 2 and bool(wanted and given) and not is_right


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
