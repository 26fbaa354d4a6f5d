"""Answers through `ask`, with the defaults, beside plain top-5 RAG on the same model and engine.

    uv run python benchmarks/answers.py DATASET RUN N [--skip 20] [--plain] [--agent]

The questions before `--skip` were tuned on. `--without-gold` hides each question's gold passages.
`--agent` asks again with the research loop, and `--closed` with no passage to be found.
`--answerable` and `--leave-out KIND` drop questions.
`--f1` has the LLM cut each answer down to a phrase, and scores that as HotpotQA does.
RUN keeps the index and the answers, so that it can resume, and so that they can be read.
"""

import argparse
import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from shared import interval, resumed

from holdgaze import Settings
from holdgaze.answer.claims import without_marks
from holdgaze.answer.short import Filled
from holdgaze.core.progress import no_progress
from holdgaze.evaluate import metrics
from holdgaze.evaluate.contexts import Contexts
from holdgaze.evaluate.datasets import load_dataset
from holdgaze.evaluate.needs import needs_of
from holdgaze.models.chat.protocol import Request, chat
from holdgaze.store import Store, narrowed
from holdgaze.tools.search import find

PLAIN = (
    'Answer the question from the context. If the context doesn\'t say, reply "unanswerable".'
    "\n\nContext:\n{}\n\nQuestion: {}"
)
SHORTEN = """Copy from the answer just the few words that the question asks for. Reply in JSON.

Question: The mill that Ada Lund ran stood on which river?
Answer: Ada Lund ran Birch Mill, which stood on the river Aire in Leeds.
{"value": "Aire"}
Question: Which is older, the Oak Inn or the Elm Hotel?
Answer: The Elm Hotel opened in 1890, and the Oak Inn in 1920. So the Elm Hotel is older.
{"value": "the Elm Hotel"}
Question: Are Ada Lund and Tom Reed both painters?
Answer: Ada Lund is a painter, while Tom Reed is a poet.
{"value": "no"}"""


def shortened(llm, question, answer):
    """Cut an answer down to a phrase, for a metric that counts every other word against it."""
    return llm.extract(chat(SHORTEN, f"Question: {question}\nAnswer: {answer}"), Filled).value


def ours(pipeline, question):
    answer = pipeline.answer().answer
    needs = needs_of(question, is_quotable=False)
    return {
        "answer": without_marks(answer.answer),
        "shown": answer.answer,
        "abstained": answer.abstained,
        "versions": [version.answer for version in answer.disagreement],
        "has_evidence": all(need.is_met(answer.trace.read) for need in needs),
    }


def plain(pipeline, question):
    """Search for the last turn, and check nothing."""
    hits = find(pipeline.scope, question.question)[:5]
    earlier = [
        {"role": role, "content": text}
        for turn in question.history[-2:]
        for role, text in zip(("user", "assistant"), turn, strict=True)
    ]
    asked = PLAIN.format("\n\n".join(hit.text for hit in hits), question.question)
    reply = pipeline.writer.llm.complete(
        Request([*earlier, {"role": "user", "content": asked}], 256)
    )
    return {"answer": reply, "abstained": "unanswerable" in reply.lower()}


def report(name, questions, rows, metric):
    """Print the figures, and give the score of each answerable question."""
    pairs = list(zip(questions, rows, strict=True))
    answerable = [(q, row) for q, row in pairs if q.answers]
    scores = [
        metrics.score(metric, q, r["answer"], abstained=r["abstained"]) for q, r in answerable
    ]
    print(f"{name}: a median of {np.median([row['seconds'] for row in rows]):.1f} s an answer")
    figures = {
        metric: scores,
        "answered, with under half the score": [
            not row["abstained"] and score < 0.5
            for (_, row), score in zip(answerable, scores, strict=True)
        ],
        "the prompt holds the evidence": [
            r["has_evidence"] for _, r in answerable if name != "plain"
        ],
        "abstained, answerable": [row["abstained"] for _, row in answerable],
        "abstained, unanswerable": [row["abstained"] for q, row in pairs if not q.answers],
    }
    for what, values in figures.items():
        if values:
            print(f"  {what}: {interval(values)} of {len(values)}")
    return np.array(scores)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("dataset", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("--skip", type=int, default=20)
    parser.add_argument("--leave-out", nargs="*", default=[])
    parser.add_argument("--plain", action="store_true")
    parser.add_argument("--without-gold", action="store_true")
    parser.add_argument("--agent", action="store_true")
    parser.add_argument("--closed", action="store_true")
    parser.add_argument("--answerable", action="store_true")
    parser.add_argument("--f1", action="store_true")
    given = parser.parse_args()
    dataset, settings = load_dataset(given.dataset), Settings()
    metric = (
        dataset.metric if dataset.names_its_metric and dataset.metric != "contains" else "value"
    )
    metric = "hotpotqa" if given.f1 else metric
    lines = (given.dataset / "questions.jsonl").read_text().splitlines()
    kinds = {str(row["id"]): row.get("kind") for row in map(json.loads, lines)}
    contexts = Contexts(dataset, "retrieved", settings)
    store = contexts.prepare(given.run / "index", no_progress)
    if not (empty := Store(given.run / "empty")).manifest():
        empty.create(store.required_manifest())
    questions = [q for q in contexts.questions[given.skip :] if kinds[q.id] not in given.leave_out]
    questions = [q for q in questions if q.answers or not given.answerable][: given.count]

    def ask(name, way, question):
        own = settings.model_copy(update={"agent": name == "agent"})
        pipeline = contexts.as_asked(question, own)
        if given.without_gold or name == "closed":
            kept = [id for id in store.files() if id not in question.gold]
            others = empty if name == "closed" else narrowed(store, kept)
            pipeline = replace(pipeline, scope=replace(pipeline.scope, store=others))
        row = way(pipeline, question)
        if metric == "facts":  # such as both sides, where files disagree
            row["answer"] = " ".join([row["answer"], *row.get("versions", ())])
        if given.f1 and not row["abstained"] and (llm := pipeline.writer.llm):
            row["answer"] = shortened(llm, question.question, row["answer"])
        return row

    def scores(name, way):
        file = given.run / f"{name}{'-without-gold' if given.without_gold else ''}.jsonl"
        rows = resumed(
            file,
            questions,
            partial(ask, name, way),
            partial(ask, name, way, contexts.questions[-1]),
        )
        return report(name, questions, rows, metric)

    own = scores("ask", ours)
    if given.plain:
        print(f"ask less plain: {interval(own - scores('plain', plain))}")
    if given.closed:
        print(f"ask less closed: {interval(own - scores('closed', ours))}")
    if given.agent:
        print(f"agent less ask: {interval(scores('agent', ours) - own)}")


if __name__ == "__main__":
    main()
