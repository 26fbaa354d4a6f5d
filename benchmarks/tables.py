"""Questions on tables through `ask`, beside the same model reading the table as text.

    uv run python benchmarks/tables.py DATASET RUN N [--skip 20] [--text M]

The questions before `--skip` were tuned on. `--text` gives the first M of the N to the baseline
too, which reads as much of the question's file as fits the window. RUN keeps the results.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from shared import interval, resumed

from holdgaze import Assistant, Index, Settings
from holdgaze.answer.claims import without_marks
from holdgaze.core.prompt import Kind, Segment
from holdgaze.evaluate import metrics
from holdgaze.evaluate.datasets import load_dataset
from holdgaze.models.bundle import Models

REPLY_TOKENS = 48


def ours(index, dataset, question):
    answer = Assistant(index).ask(question.question, under=question.under or None)
    query = next((step.query for step in answer.steps), None)
    return {"answer": without_marks(answer.answer), "abstained": answer.abstained, "query": query}


def text(index, dataset, question):
    reading = Models(index.settings).llm.reading(0)
    lines = (dataset.files / question.under).read_text().splitlines()

    def prompt():
        asked = f"\n\nQuestion: {question.question}\nAnswer from the table, in one short sentence."
        return [Segment(Kind.INSTRUCTION, "\n".join(lines) + asked)]

    while not reading.fits(prompt(), REPLY_TOKENS):
        lines.pop()
    return {"answer": reading.whole_reply(prompt(), REPLY_TOKENS), "abstained": False}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("dataset", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("--skip", type=int, default=20)
    parser.add_argument("--text", type=int, default=0)
    given = parser.parse_args()
    dataset = load_dataset(given.dataset)
    questions = dataset.questions[given.skip :][: given.count]
    index, right = Index(given.run / "index", settings=Settings(picture_embedder="none")), {}
    index.sync(dataset.files)
    for way, asked in ((ours, questions), (text, questions[: given.text])):
        file = given.run / f"{way.__name__}.jsonl"
        if rows := resumed(file, asked, partial(way, index, dataset)):
            refused = np.array([row["abstained"] for row in rows])
            scores = [
                metrics.score("value", q, r["answer"]) for r, q in zip(rows, asked, strict=True)
            ]
            right[way] = np.array(scores) * ~refused
            print(
                f"{way.__name__}, of {len(rows)}: {interval(right[way])} right, "
                f"{interval(1 - right[way] - refused)} wrong without abstaining, "
                f"{np.mean([row['seconds'] for row in rows]):.0f} s an answer"
            )
    if given.text:
        print(f"ours less text: {interval(right[ours][: given.text] - right[text])}")


if __name__ == "__main__":
    main()
