"""Whether real files are read well enough for search to find an answer in them.

    uv run python benchmarks/documents.py FOLDER

FOLDER has files/ and a questions.jsonl whose rows have `question`, `answers`, `gold` (a file) and
`page`. A question counts if a top-five hit from that file and page holds an answer.
"""

import json
import sys
import tempfile
from pathlib import Path

from shared import interval

import holdgaze
from holdgaze.core.words import fold


def holds_answer(hit: holdgaze.Hit, question: dict) -> bool:
    text = " ".join(fold(hit.text).split())
    return (
        hit.path.endswith(question["gold"][0])
        and question["page"] in (None, hit.page)
        and any(fold(answer) in text for answer in question["answers"])
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    questions = [json.loads(line) for line in (folder / "questions.jsonl").read_text().splitlines()]
    with tempfile.TemporaryDirectory() as scratch:
        index = holdgaze.Index(scratch)
        for report in index.sync(folder / "files"):
            print(report.status, Path(report.path).name, report.passages, report.reason or "")
        found = []
        for question in questions:
            ranks = [
                n
                for n, hit in enumerate(index.search(question["question"]), 1)
                if holds_answer(hit, question)
            ]
            found.append(bool(ranks))
            print(ranks[0] if ranks else "-", question["question"])
    print(f"{sum(found)} of {len(found)}: {interval(found)}")
