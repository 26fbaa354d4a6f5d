"""The user's own questions, in a CSV file as a spreadsheet saves it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from holdgaze.core.errors import InputError
from holdgaze.core.words import fold
from holdgaze.evaluate.datasets.picture_files import SUFFIXES
from holdgaze.evaluate.datasets.types import Contents, Question
from holdgaze.readers.delimited import numbered_rows

# What a column may be called. A number may follow, as in "Answer 2".
_HEADINGS = {
    "id": r"(question )?id|no|nr|number|#",
    "question": r"(user )?(questions?|query|queries)( text)?",
    "answers": r"((expected|correct|right|reference|gold) )?answers?|ground truths?",
    "image": r"(image|img|photo|picture)s?( ?(file|path|name|id))*",
    "gold": r"gold|((gold|source) )?(files?|documents?)( ?name)?|sources?",
    "distractors": r"distractors?",
    "evidence": r"evidence|quotes?",
}
_LISTS = ("answers", "gold", "distractors", "evidence")


def read(file: Path) -> Contents:
    return Contents(_questions(file), {}, "")


def _questions(file: Path) -> Iterator[tuple[str, Question]]:
    # A row with no letter or digit is empty, or a rule such as "---" or "```".
    rows = ((line, row) for line, row in numbered_rows(file) if re.search(r"\w", "".join(row)))
    columns = _header(file, (row for _, row in rows))
    for number, (line, row) in enumerate(rows, 1):
        place = f"{file}, line {line}"
        if any(map(str.strip, row[len(columns) :])):
            raise InputError(
                f"{place}: it has more cells than the header. Put quotes round a cell that holds "
                "the separator."
            )
        cells: dict[str | None, list[str]] = {name: [] for name in columns}
        for name, cell in zip(columns, row, strict=False):
            parts = re.split(r"[|\n]", cell) if name in _LISTS else [cell]
            cells[name] += filter(None, map(str.strip, parts))
        if not cells["question"]:
            if not any(own for name, own in cells.items() if name not in (None, "id")):
                continue  # a numbered row that was never filled in
            raise InputError(f"{place}: the question is empty. Write it, or delete the row.")
        stray = [cell for cell in cells.get(None, []) if Path(cell).suffix.lower() in SUFFIXES]
        if stray and "image" not in columns:
            raise InputError(f"{place}: {stray[0]} looks like a picture. Name its column `image`.")
        if len(images := cells.get("image", [])) > 1:
            raise InputError(f"{place}: it names {len(images)} pictures. Keep one.")
        yield (
            place,
            Question(
                id=(cells.get("id") or [f"line {line}" if "id" in columns else str(number)])[0],
                question=cells["question"][0],
                answers=cells.get("answers"),
                image="".join(images),
                gold=cells.get("gold", []),
                distractors=cells.get("distractors", []),
                evidence=cells.get("evidence", []),
            ),
        )


def _header(file: Path, rows: Iterator[Sequence[str]]) -> list[str | None]:
    """What each column holds. The rows above the header, such as a title, are passed over."""
    for row in rows:
        columns = [_meaning(cell) for cell in row]
        if "question" in columns and {"answers", "gold"} & set(columns):
            if columns.count("question") > 1:
                raise InputError(f"{file} has more than one column of questions. Keep one.")
            return columns
    raise InputError(
        f"{file} has no header row with the columns `question` and `answer`. Add one; `image` and "
        "`gold` are optional."
    )


def _meaning(heading: str) -> str | None:
    plain = " ".join(re.sub(r"\(.*\)|[_.:*-]|\d+\s*$", " ", fold(heading)).split())
    return next((name for name, forms in _HEADINGS.items() if re.fullmatch(forms, plain)), None)
