"""A trained reader beside the default LLM, on the questions that its run held out.

    uv run python benchmarks/trained_reader.py DATASET ADAPTER N

ADAPTER is the --out of `holdgaze train DATASET`. The LLM reads as many passages through `ask`, and
its answers are kept there. It writes sentences, so both are marked by whether they give the answer.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from shared import interval, resumed

from holdgaze import Settings
from holdgaze.answer.claims import without_marks
from holdgaze.core.adapters import Card
from holdgaze.core.progress import no_progress
from holdgaze.evaluate import metrics
from holdgaze.evaluate.contexts import Contexts
from holdgaze.evaluate.datasets import load_dataset
from holdgaze.evaluate.run_folder import read_rows


def asked(contexts, settings, question):
    answer = contexts.as_asked(question, settings).answer().answer
    text = without_marks(answer.answer)
    is_right = metrics.score("value", question, text, abstained=answer.abstained)
    return {"answer": text, "abstained": answer.abstained, "has_reference": is_right}


def main():
    parser = argparse.ArgumentParser()
    for name in ("dataset", "adapter"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("count", type=int)
    given = parser.parse_args()
    dataset, card, work = (
        load_dataset(given.dataset),
        Card.read(given.adapter),
        given.adapter / "work",
    )
    by_id = {question.id: question for question in dataset.questions}
    held_out = [by_id[row["id"]] for row in read_rows(work / card.stage / "answers.jsonl")]
    questions, results = held_out[: given.count], {}
    for name, adapter in (("reader", given.adapter), ("llm", None)):
        settings = Settings(adapter=adapter, k=card.reply_format.passages)
        (contexts := Contexts(dataset, "retrieved", settings)).prepare(work / "index", no_progress)
        ask = partial(asked, contexts, settings)
        rows = resumed(work / f"{name}.jsonl", questions, ask, partial(ask, held_out[-1]))
        right, seconds = (
            np.array([row[key] for row in rows]) for key in ("has_reference", "seconds")
        )
        print(f"{name}, of {len(rows)}: {interval(right)} right, in {seconds.mean():.1f} s each")
        results[name] = right, seconds
    (ours, our_seconds), (theirs, their_seconds) = results.values()
    print(f"the reader less the LLM: {interval(ours - theirs)}")
    print(f"the reader's time, in percent of the LLM's: {interval(our_seconds / their_seconds)}")


if __name__ == "__main__":
    main()
