"""Running methods over a data set."""

import random
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from holdgaze.answer.inquiry import Inquiry, candidates
from holdgaze.errors import InputError
from holdgaze.evaluate.corpus import given_hits, index_corpus
from holdgaze.evaluate.dataset import Dataset, Question
from holdgaze.evaluate.run_folder import open_run
from holdgaze.evaluate.summary import method_summaries, retrieval_summary
from holdgaze.methods import METHODS, Method, find_method
from holdgaze.pictures import Picture, load_pictures
from holdgaze.progress import Progress
from holdgaze.records import Hit
from holdgaze.search.ranking import search
from holdgaze.search.selection import worth_reading
from holdgaze.settings import Settings, override
from holdgaze.store import Store

CONTEXTS = ("retrieved", "gold", "mixed", "noise")
_SHORT_ANSWER_TOKENS = 32
_SEARCHED = 30
_DECISIVE_SETTINGS = {
    "embedder", "picture_embedder", "reranker", "model",
    "alpha", "k", "attach", "picture_size", "max_new_tokens",
}  # fmt: skip


def evaluate(
    dataset: Dataset,
    out: Path,
    settings: Settings,
    *,
    method_names: Sequence[str] | None,
    context: str,
    limit: int | None,
    progress: Progress,
) -> dict[str, Any]:
    """Answer what `out` doesn't hold yet, and return the summary.

    `method_names` is None for every method that the generator can run, and empty for search alone.
    """
    questions = dataset.questions[:limit]
    _require_context(context, questions)
    settings = override(settings, max_new_tokens=min(settings.max_new_tokens, _SHORT_ANSWER_TOKENS))
    methods = _methods(method_names, settings, pictures=any(each.image for each in questions))
    setup = {"dataset": dataset.digest, "context": context} | settings.model_dump(
        include=_DECISIVE_SETTINGS
    )

    with open_run(out, setup) as run:
        store = None
        for done, question in enumerate(questions):
            unanswered = [
                method for method in methods if (question.id, method.name) not in run.answers
            ]
            if question.id in run.rankings and not unanswered:
                continue
            if context == "retrieved" and store is None:
                store = index_corpus(dataset, run.index, settings, progress)
            progress("Answering" if methods else "Searching", done, len(questions))
            pictures = load_pictures(dataset.folder / question.image if question.image else None)
            if store:
                found = _search(store, question.question, pictures, settings)
                hits = found[: settings.k] if settings.k else worth_reading(found)
            else:
                found = hits = given_hits(dataset, _given(question, context))
            if question.id not in run.rankings:
                run.add_ranking(question.id, _ids(found))
            if unanswered:
                # Methods are compared on one generator: that of the question's earlier rows.
                same = override(settings, model=run.models.get(question.id))
                inquiry = Inquiry(
                    question.question,
                    pictures,
                    hits,
                    methods,
                    same,
                    short=True,
                    needs_all=not store,
                )
                for method in unanswered:
                    run.add_answer({"id": question.id} | _answer(inquiry, method))

        answers = {
            method.name: [run.answers[each.id, method.name] for each in questions]
            for method in methods
        }
        summary = {
            "dataset": dataset.folder.resolve().name,
            "context": context,
            "questions": len(questions),
            "metric": dataset.metric,
            "models": sorted({row["model"] for rows in answers.values() for row in rows}),
            "with_notes": sum(bool(row.get("notes")) for rows in answers.values() for row in rows),
            "retrieval": retrieval_summary(questions, run.rankings)
            if context == "retrieved"
            else None,
            "methods": method_summaries(questions, answers, dataset.metric),
        }
        run.write_summary(summary)
    return summary


def _methods(names: Sequence[str] | None, settings: Settings, *, pictures: bool) -> list[Method]:
    named = list(dict.fromkeys(map(find_method, names or ())))
    if names is not None and not named:
        return []
    generator = next(candidates(settings, named, pictures=pictures))
    return named or [method for method in METHODS.values() if method.needs <= generator.access]


def _require_context(context: str, questions: Sequence[Question]) -> None:
    if context not in CONTEXTS:
        raise InputError(f"Unknown context {context!r}. Choose from {', '.join(CONTEXTS)}.")
    if context != "retrieved" and not any(_given(question, context) for question in questions):
        raise InputError(
            f"No question lists the passages that the context {context} needs. "
            "Add `gold` or `distractors`, or use --context retrieved."
        )


def _given(question: Question, context: str) -> list[str]:
    if context != "mixed":
        return question.gold if context == "gold" else question.distractors
    ids = question.gold + question.distractors
    random.Random(question.id).shuffle(ids)
    return ids


def _search(store: Store, query: str, pictures: Sequence[Picture], settings: Settings) -> list[Hit]:
    """Deep enough to rank ten different items, though a long one can fill many places."""
    depth = max(settings.k or 0, _SEARCHED)
    while (
        len(found := search(store, query, pictures, depth, settings.reranker)) == depth
        and len(_ids(found)) < 10
    ):
        depth *= 4
    return found


def _answer(inquiry: Inquiry, method: Method) -> dict[str, Any]:
    started = time.perf_counter() + inquiry.reading.seconds_saved
    fitted = inquiry.fit(method)
    answer = "".join(inquiry.reply(fitted))
    return {
        "method": method.name,
        "answer": answer,
        "abstained": not answer,
        "passages": _ids(fitted.passages),
        "seconds": round(time.perf_counter() + inquiry.reading.seconds_saved - started, 3),
        "model": inquiry.model,
        "notes": fitted.notes,
    }


def _ids(hits: Sequence[Hit]) -> list[str]:
    return list(dict.fromkeys(hit.path for hit in hits))
