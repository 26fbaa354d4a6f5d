"""Answers about photos in the default style, under each design that `ask` could have.

    uv run python benchmarks/photo_answers.py DATASET RUN DESIGN N

    ask      the default: the LLM writes from the passage that the photo matches
    vision   the vision model writes, with `auto`'s passages and MAD-RAG

RUN is the --out folder of `holdgaze eval DATASET --retrieval-only`. Rows are kept there.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from shared import interval, resumed

from holdgaze import Assistant, Index
from holdgaze.answer.claims import without_marks
from holdgaze.evaluate.datasets import load_dataset
from holdgaze.evaluate.metrics import contains
from holdgaze.evaluate.run_folder import read_rows
from holdgaze.models.defaults import PICTURE_GENERATOR

DESIGNS = ("ask", "vision")


def answer(assistant, design, question):
    assistant = (
        assistant if design == "ask" else Assistant(assistant.index, model=PICTURE_GENERATOR)
    )
    given = assistant.ask(question.question, image=question.image)
    return {
        "answer": given.answer,
        "abstained": given.abstained,
        "basis": given.basis,
        "claims": [(each.text, round(each.support, 2)) for each in given.claims],
        "confidence": given.confidence,
        "matched": given.matched and (given.matched.title, given.matched.strength),
    }


def outcomes(questions, rows):
    """Whether each is right, and whether it is wrong without abstaining."""
    given = np.array([not row["abstained"] for row in rows])
    held = [
        contains(without_marks(r["answer"]), q.answers)
        for q, r in zip(questions, rows, strict=False)
    ]
    return given * np.array(held), given * (1 - np.array(held))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("dataset", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("design", choices=DESIGNS)
    parser.add_argument("count", type=int)
    given = parser.parse_args()
    questions = load_dataset(given.dataset).questions[: given.count]
    ask = partial(answer, Assistant(Index(given.run / "index")), given.design)
    rows = resumed(given.run / f"{given.design}.jsonl", questions, ask)
    right, wrong = outcomes(questions, rows)
    print(f"{given.design}, of {len(rows)}: right {interval(right)}, wrong {interval(wrong)}")
    others = {row["id"]: row for row in read_rows(given.run / "ask.jsonl")}
    if given.design != "ask" and all(each.id in others for each in questions):
        asks, _ = outcomes(questions, [others[each.id] for each in questions])
        print(f"right, minus ask's: {interval(right - asks)}")


if __name__ == "__main__":
    main()
