"""Answers about photos in the default style, under each design that `ask` could have.

    uv run python benchmarks/photo_answers.py DATASET RUN DESIGN N

    ask      the default: the LLM writes from the passage that the photo matches
    vision   the vision model writes, with `auto`'s passages and MAD-RAG
    caption  as `ask`, and the vision model always says what it sees
    both     as `ask`, and the LLM also gets the vision model's answer under MAD-RAG

RUN is the --out folder of `holdgaze eval DATASET --retrieval-only`. Rows are kept there.
"""

import argparse
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from holdgaze.answer.looking import look
from shared import interval, resumed

from holdgaze import Assistant, Index
from holdgaze.answer.claims import without_marks
from holdgaze.answer.decide import Response
from holdgaze.answer.records import Plan, Query
from holdgaze.core.pictures import load_pictures
from holdgaze.core.settings import DEFAULT_PICTURE_SIZE, DEFAULT_THRESHOLD
from holdgaze.evaluate.datasets import load_dataset
from holdgaze.evaluate.metrics import contains
from holdgaze.evaluate.run_folder import read_rows

DESIGNS = ("ask", "vision", "caption", "both")


def answer(assistant, design, question):
    query = Query(question.question, load_pictures(question.image))
    pipeline = assistant._pipeline(query, assistant.settings, None)
    vision_alone = replace(pipeline, runs_queries=False)
    if design in ("ask", "vision"):
        given = (pipeline if design == "ask" else vision_alone).answer(query).answer
    else:
        plan = pipeline.plan(query)
        evidence, models = pipeline.gather(plan), pipeline.scope.models
        what = Plan.as_asked("What is in this photo?")
        sight = look(models, what, query.pictures, DEFAULT_PICTURE_SIZE, "the photo")
        if design == "both":
            draft = vision_alone.pack(plan, vision_alone.gather(plan))
            said = "".join(draft.reply(draft.fit(pipeline.methods[0])))
            sight = replace(sight, question=plan.question, answer=said)
        # It informs the LLM, but can't stand in for a passage.
        evidence = replace(evidence, sight=evidence.sight or replace(sight, belief=0))
        generation = pipeline.pack(plan, evidence)
        response = Response(generation, pipeline.methods[0], evidence, DEFAULT_THRESHOLD)
        given = response.finish("".join(response.pieces()), time.perf_counter())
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
