"""Answers through `ask`, with the defaults, beside plain top-5 RAG on the same model and engine.

    uv run python benchmarks/answers.py DATASET RUN N [--plain M] [--without-gold] [--skip 20]

RUN is the --out folder of `holdgaze eval DATASET --retrieval-only`, whose index serves here. The
questions before `--skip` were tuned on. `--plain` gives the first M of the N to the baseline too.
`--without-gold` hides each question's gold passages. Rows are kept in RUN, so it can resume.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from shared import interval, peak_gb, resumed

from holdgaze import Assistant, Index
from holdgaze.answer.claims import without_marks
from holdgaze.answer.records import Query
from holdgaze.core.history import turns
from holdgaze.core.language import language_of
from holdgaze.evaluate import intervals, metrics
from holdgaze.evaluate.datasets import load_dataset
from holdgaze.models.bundle import Models
from holdgaze.models.chat.protocol import Request
from holdgaze.store import narrowed

PLAIN = (
    'Answer the question from the context. If the context doesn\'t say, reply "unanswerable".'
    "\n\nContext:\n{}\n\nQuestion: {}"
)


def ours(assistant, question, without_gold):
    query = Query(question.question, history=turns(question.history))
    pipeline = assistant._pipeline(query, assistant.settings, None)
    if without_gold:  # `under` takes paths, which a corpus's ids are not
        others = [id for id in pipeline.scope.store.files() if id not in question.gold]
        pipeline = replace(
            pipeline, scope=replace(pipeline.scope, store=narrowed(pipeline.scope.store, others))
        )
    answer = pipeline.answer(query).answer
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


def plain(assistant, question, without_gold):
    """It searches for the last turn, and checks nothing."""
    model, hits = Models(assistant.settings).llm.model, assistant.index.search(question.question)
    earlier = [
        {"role": role, "content": text}
        for turn in question.history[-2:]
        for role, text in zip(("user", "assistant"), turn, strict=True)
    ]
    asked = PLAIN.format("\n\n".join(hit.text for hit in hits), question.question)
    messages = [*earlier, {"role": "user", "content": asked}]
    reply = model.complete(Request(messages, 256))
    return {
        "answer": reply,
        "abstained": "unanswerable" in reply.lower(),
        "tokens": model.prompt_tokens(messages),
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


def report_rewriting(index, questions, rows):
    def recall(text, gold):
        return metrics.recall([hit.path for hit in index.search(text)], gold, 5)

    pairs = [(q, row) for q, row in zip(questions, rows, strict=True) if q.history and q.gold]
    alone = np.array([recall(q.question, q.gold) for q, _ in pairs])
    rewritten = np.array([recall(row["searched"], q.gold) for q, row in pairs])
    print(f"recall@5 of {len(pairs)} follow-ups: {interval(alone)} for the last turn alone,")
    print(f"  {interval(rewritten)} rewritten, a gain of {interval(rewritten - alone)}")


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
    for way, count in ((ours, given.count), (plain, given.plain)):
        file = given.run / f"{way.__name__}{'-without-gold' * given.without_gold}.jsonl"
        ask = partial(way, assistant, without_gold=given.without_gold)
        rows[way] = resumed(file, questions[:count], ask, partial(assistant.ask, "Who is it?", k=1))
    report("ask", questions, rows[ours], metric)
    if dataset.corpus and any(each.history and each.gold for each in questions):
        report_rewriting(assistant.index, questions, rows[ours])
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
    else:
        print(f"peak memory: {peak_gb():.1f} GB")


if __name__ == "__main__":
    main()
