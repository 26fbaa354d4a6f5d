"""Answers through `ask`, with the defaults, beside plain top-5 RAG on the same model and engine.

    uv run python benchmarks/answers.py DATASET RUN N [--plain M] [--without-gold] [--skip 20]

RUN is the --out folder of `holdgaze eval DATASET --retrieval-only`, whose index serves here. The
questions before `--skip` were tuned on. `--plain` gives the first M of the N to the baseline too.
`--without-gold` hides each question's gold passages. Rows are kept in RUN, so it can resume.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from shared import interval, peak_gb

from holdgaze import Assistant, Index
from holdgaze.answer.claims import without_marks
from holdgaze.core.language import language_of
from holdgaze.evaluate import intervals, metrics
from holdgaze.evaluate.datasets import load_dataset
from holdgaze.evaluate.run_folder import append_row, read_rows
from holdgaze.models import catalogue

PLAIN = (
    'Answer the question from the context. If the context doesn\'t say, reply "unanswerable".'
    "\n\nContext:\n{}\n\nQuestion: {}"
)


def ours(assistant, question, without_gold):
    under = None
    if without_gold:
        under = [path for path in assistant.index._store.files() if path not in question.gold]
        assistant.index._places = lambda _: under  # ids of a corpus are no paths
    answer = assistant.ask(question.question, history=question.history, under=under)
    ids = [int(each.id.rpartition("-")[2]) for each in answer.citations]
    return {
        "answer": without_marks(answer.answer),
        "shown": answer.answer,
        "abstained": answer.abstained,
        "searched": answer.question,
        "cited": [sum(bool(each.citations) for each in answer.claims), len(answer.claims)],
        "thirds": sorted({3 * at // len(answer.passages) for at in ids}) if answer.steps else [],
        "tokens": answer.usage.prompt_tokens,
    }


def plain(assistant, question, _):
    """It searches for the last turn, reuses no KV cache, drafts nothing and checks nothing."""
    engine, hits = (
        catalogue.quantised(catalogue.DEFAULT_LLM),
        assistant.index.search(question.question),
    )
    turns = [
        {"role": role, "content": text}
        for turn in question.history[-2:]
        for role, text in zip(("user", "assistant"), turn, strict=True)
    ]
    asked = PLAIN.format("\n\n".join(hit.text for hit in hits), question.question)
    chat = engine.request("apply-template", messages=[*turns, {"role": "user", "content": asked}])
    reply = engine.reading(0)._complete(
        chat["prompt"], 256, cache_prompt=False, **{"speculative.n_max": 0}
    )
    return {
        "answer": reply["content"],
        "abstained": "unanswerable" in reply["content"].lower(),
        "tokens": reply["tokens_evaluated"],
        "drafted": reply["timings"].get("draft_n", 0),
    }


def report(name, questions, rows, metric):
    def show(what, values):
        if len(values):
            print(f"  {what}: {interval(values)} of {len(values)}")

    def scores(metric, pairs):
        return [metrics.score(metric, q, r["answer"], abstained=r["abstained"]) for q, r in pairs]

    pairs = list(zip(questions, rows, strict=False))
    answerable = [(q, r) for q, r in pairs if q.answers]
    given = [(q, r) for q, r in pairs if not r["abstained"]]
    seconds, tokens = (np.mean([row[key] for row in rows]) for key in ("seconds", "tokens"))
    print(f"{name}: {seconds:.1f} s and {tokens:.0f} prompt tokens an answer")
    show(f"{metric}, answerable", scores(metric, answerable))
    show("abstained, answerable", [r["abstained"] for _, r in answerable])
    show("abstained, unanswerable", [r["abstained"] for q, r in pairs if not q.answers])
    show("in the question's language", [
        language_of(r["answer"], own := language_of(q.question)) == own for q, r in given
    ])  # fmt: skip
    if metric == "rouge-l":
        show("rouge-1, answerable", scores("rouge-1", answerable))
        words = [
            (len(r["answer"].split()), np.mean([len(each.split()) for each in q.answers]))
            for q, r in given
            if q.answers
        ]
        print(f"  length, to the references': {np.divide(*np.sum(words, axis=0)):.2f}")
    else:
        show("right, all", scores(metric, pairs))
        wrong = scores(metric, given).count(0)
        show("answered and not right", [at < wrong for at in range(len(pairs))])


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("dataset", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("--skip", type=int, default=20)
    parser.add_argument("--plain", type=int, default=0)
    parser.add_argument("--without-gold", action="store_true")
    given = parser.parse_args()
    dataset = load_dataset(given.dataset)
    metric = dataset.metric if dataset.names_its_metric else "contains"
    questions = dataset.questions[given.skip :][: given.count]
    assistant, rows = Assistant(Index(given.run / "index")), {}
    is_warm = False
    for way, count in ((ours, given.count), (plain, given.plain)):
        file = given.run / f"{way.__name__}{'-without-gold' * given.without_gold}.jsonl"
        done = {row["id"]: row for row in read_rows(file)}
        for question in [each for each in questions[:count] if each.id not in done]:
            is_warm = is_warm or bool(assistant.ask("Who is it?", k=1))
            started = time.perf_counter()
            row = way(assistant, question, given.without_gold)
            done[question.id] = row | {"id": question.id, "seconds": time.perf_counter() - started}
            append_row(file, done[question.id])
        rows[way] = [done[each.id] for each in questions[:count]]
    report("ask", questions, rows[ours], metric)
    if paired := rows[ours][: given.plain]:
        report("ask, on the baseline's questions", questions, paired, metric)
        report("plain", questions, rows[plain], metric)
        own, other = (
            intervals.resampled([row["seconds"] for row in each]) for each in (paired, rows[plain])
        )
        print(
            "time, to plain's: {mean:.2f} [{low:.2f}, {high:.2f}]".format(
                **intervals.interval(own / other, scale=1)
            )
        )
    print(f"peak memory: {peak_gb():.1f} GB")


if __name__ == "__main__":
    main()
