"""`check` on RAGTruth's sentences, and `extract` on a folder's labelled cells.

    uv run python benchmarks/review.py check DATA RUN [--skip 100] [--count 204]
    uv run python benchmarks/review.py extract DATA RUN [--skip 0] [--count 12] [--apart]

`check` also changes a number, a name or a negation in each true sentence, by rule.
For `extract`, `--skip` and `--count` choose among each folder's documents, and `--apart` times
`ask` on each cell too. RUN keeps the indexes and the rows, so that it can resume.
"""

import argparse
import json
import re
import time
from itertools import groupby
from pathlib import Path

from shared import interval

from holdgaze import Assistant, Index, Settings
from holdgaze.evaluate.run_folder import append_row, read_rows

NUMBER = re.compile(r"(?<=[ $])\d+")
NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{3,}(?: [A-Z][a-z]+)*")
VERB = re.compile(r"\b(is|are|was|were|has|had|will|can|should|does|did)( not)?\b(?!')")
BACKED = ("stated", "computed", "inferred")


def changed(sentence):
    """Yield the sentence as it is, and with each kind of change that it allows."""
    yield "unchanged", sentence
    changes = {
        "number": NUMBER.sub(lambda found: str(int(found[0]) + 3), sentence, 1),
        "name": NAME.sub("Lindqvist", sentence, 1),
        "negation": VERB.sub(lambda v: v[1] if v[2] else f"{v[1]} not", sentence, 1),
    }
    yield from ((kind, text) for kind, text in changes.items() if text != sentence)


def check(given):
    index = Index(given.run / "ragtruth", settings=Settings(picture_embedder="none"))
    assistant, file = Assistant(index), given.run / "check.jsonl"
    claims = read_rows(given.data / "ragtruth/claims.jsonl")
    names = {
        text: f"{at}.txt" for at, text in enumerate(dict.fromkeys(c["document"] for c in claims))
    }
    chosen = range(given.skip, len(claims))[: given.count]
    done = {(row["at"], row["kind"]) for row in read_rows(file)}
    (folder := given.run / "documents").mkdir(parents=True, exist_ok=True)
    for text, name in names.items():
        if not (folder / name).exists() and any(claims[at]["document"] == text for at in chosen):
            (folder / name).write_text(text, "utf-8")
    index.sync(folder)
    for at in chosen:
        claim = claims[at]
        for kind, text in [*changed(claim["claim"])][: None if claim["supported"] else 1]:
            if (at, kind) not in done:
                found = assistant.check(text, under=folder / names[claim["document"]]).claims
                statuses = [each.status for each in found]
                append_row(file, {"at": at, "kind": kind, "text": text, "statuses": statuses})
    rows = [row for row in read_rows(file) if row["at"] in chosen]
    true = [row for row in rows if claims[row["at"]]["supported"]]

    def is_backed(row):
        return all(status in BACKED for status in row["statuses"])

    show("supported, kept", [is_backed(row) for row in true if row["kind"] == "unchanged"])
    show("unsupported, caught", [not is_backed(row) for row in rows if row not in true])
    for kinds in (
        ["unchanged"],
        ["number"],
        ["name"],
        ["negation"],
        ["number", "name", "negation"],
    ):
        own = [row for row in true if row["kind"] in kinds]
        show(f"{', '.join(kinds)}: contradicted", ["contradicted" in r["statuses"] for r in own])
        show("  not backed", [not is_backed(row) for row in own])


def extract(given):
    files, file = given.data / "workplace/files", given.run / "extract.jsonl"
    (index := Index(given.run / "workplace")).sync(files)
    assistant, done = Assistant(index), {row["file"] for row in read_rows(file)}
    labels = read_rows(given.data / "workplace/extract.jsonl")
    chosen = []
    for _, folder in groupby(labels, lambda label: label["under"]):
        documents = [(name, [*own]) for name, own in groupby(folder, lambda label: label["file"])]
        chosen += documents[given.skip :][: given.count]
    for name, own in (each for each in chosen if each[0] not in done):
        started = time.perf_counter()
        columns = {label["column"]: label["question"] for label in own}
        (row,) = assistant.extract(columns, under=files / name).rows
        seconds, started = time.perf_counter() - started, time.perf_counter()
        for question in columns.values() if given.apart else ():
            assistant.ask(question, under=files / name)
        cells = [label | {"value": row.cells[label["column"]].value} for label in own]
        apart = time.perf_counter() - started if given.apart else None
        append_row(file, {"file": name, "cells": cells, "seconds": seconds, "apart": apart})
    rows = [row for row in read_rows(file) if row["file"] in dict(chosen)]
    cells = [cell for row in rows for cell in row["cells"]]
    show("right", [*map(is_right, cells)])
    show("wrong", [bool(cell["value"]) and not is_right(cell) for cell in cells])
    show(
        "time, in percent of asking apart", [r["seconds"] / r["apart"] for r in rows if r["apart"]]
    )
    for cell in (each for each in cells if not is_right(each)):
        print(json.dumps({key: cell[key] for key in ("file", "column", "value")}))


def is_right(cell):
    value = (cell["value"] or "").lower()
    has_facts = all(any(each.lower() in value for each in fact) for fact in cell["must"])
    return has_facts if cell["must"] else not value


def show(what, values):
    if values:
        print(f"{what}: {interval(values)} of {len(values)}")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("task", choices=["check", "extract"])
    for name in ("data", "run"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--count", type=int)
    parser.add_argument("--apart", action="store_true")
    given = parser.parse_args()
    {"check": check, "extract": extract}[given.task](given)


if __name__ == "__main__":
    main()
