"""Running methods over a data set."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from holdgaze.adapters import WEIGHTS
from holdgaze.answer.inquiry import Inquiry, candidates, with_adapters_count
from holdgaze.answer.threshold import threshold
from holdgaze.errors import InputError
from holdgaze.evaluate import diagnosis
from holdgaze.evaluate.advice import recommend
from holdgaze.evaluate.answers import answer_row, counted_row
from holdgaze.evaluate.contexts import Contexts, Offer
from holdgaze.evaluate.datasets import Dataset, Question
from holdgaze.evaluate.report import report
from holdgaze.evaluate.run_folder import RunFolder, open_run, predates_graph
from holdgaze.evaluate.summary import Scores, retrieval_summary
from holdgaze.evaluate.trust import verdict_fields
from holdgaze.indexing.changes import digest
from holdgaze.methods import Method, find_method, require_picture, usable_methods
from holdgaze.models import catalogue
from holdgaze.models.lockstep import in_lockstep
from holdgaze.pictures import load_pictures
from holdgaze.progress import Progress
from holdgaze.prompt import LETTER_ANSWER
from holdgaze.settings import DEFAULT_THRESHOLD, Settings, override, precision

_USUAL_METHODS = ("closed", "rag", "swap", "dual", "mad", "auto")
_SHORT_ANSWER_TOKENS = 32
_DECISIVE_SETTINGS = {
    "embedder", "picture_embedder", "reranker", "model", "base_url",
    "alpha", "k", "attach", "picture_size", "max_new_tokens", "verifier", "threshold",
    "span_reader", "graph", "agent", "agent_steps", "trim",
}  # fmt: skip


def evaluate(
    dataset: Dataset,
    out: Path,
    settings: Settings,
    *,
    method_names: Sequence[str] | None,
    context: str = "retrieved",
    diagnose: bool = False,
    verify: bool = True,
    progress: Progress,
) -> dict[str, Any]:
    """Answer what `out` doesn't hold yet, write the report there, and return the summary.

    `method_names` is None for the usual ones, and empty for search alone. It may hold `all`.
    """
    settings = override(
        with_adapters_count(settings),
        style="phrase",
        graph=settings.graph and not predates_graph(out),
        max_new_tokens=min(settings.max_new_tokens, _SHORT_ANSWER_TOKENS),
        # A calibration is of the user's index, and says nothing of a data set's own corpus.
        threshold=DEFAULT_THRESHOLD
        if dataset.corpus and settings.threshold is None
        else threshold(settings)[0],
    )
    contexts = Contexts(dataset, context, settings)
    questions = contexts.questions
    if method_names is None and all(each.answers is None and each.gold for each in questions):
        method_names = []  # a test of search, as BEIR's sets are
    if not contexts.has_passages and (diagnose or list(method_names or ()) != ["closed"]):
        raise InputError(
            f"{dataset.name} has no passages of its own, and the index at {settings.index} has "
            "none either. Index your files, or give --index, --corpus or --methods closed."
        )
    methods = _methods(method_names, settings, questions)
    diagnose = diagnose and bool(methods)
    setup = {
        "dataset": dataset.digest,
        "index": contexts.index_digest,
        "context": context,
        "verify": verify,
        "precision": precision(),
        "adapter": settings.adapter and digest(settings.adapter.expanduser() / WEIGHTS),
    }

    with open_run(out, setup | settings.model_dump(include=_DECISIVE_SETTINGS)) as run:

        def answer(done: int, question: Question) -> None:
            undiagnosed = diagnose and question.id not in run.diagnoses
            due = [method for method in methods if (question.id, str(method)) not in run.answers]
            if due or undiagnosed or question.id not in run.retrieved:
                contexts.prepare(run.index, progress)
                progress("Answering" if methods else "Searching", done, len(questions))
                _ask(
                    question,
                    run,
                    contexts,
                    settings,
                    methods,
                    due,
                    diagnose=undiagnosed,
                    verify=verify,
                )

        jobs = (partial(answer, *each) for each in enumerate(questions))
        in_lockstep(jobs, catalogue.questions_at_once() if methods else 1)
        return _conclude(
            dataset, questions, run, [str(each) for each in methods], context, diagnose
        )


def _methods(
    names: Sequence[str] | None, settings: Settings, questions: Sequence[Question]
) -> list[Method]:
    if names is not None and not names:
        return []
    pictures = [bool(question.image) for question in questions]
    named = [find_method(name) for name in names or () if name.lower() != "all"]
    for method in named:
        require_picture(method, pictures=all(pictures))
    generator = next(candidates(settings, named, pictures=any(pictures)))
    usable = usable_methods(generator, pictures=all(pictures))
    if names is None:
        return [method for method in usable if method.name in _USUAL_METHODS]
    return list(dict.fromkeys(named if len(named) == len(names) else [*usable, *named]))


def _ask(
    question: Question,
    run: RunFolder,
    contexts: Contexts,
    settings: Settings,
    methods: Sequence[Method],
    due: Sequence[Method],
    *,
    diagnose: bool,
    verify: bool,
) -> None:
    pictures = load_pictures(question.image or None)
    appraised = bool(verify and due and pictures) or any(method.needs_appraisal for method in due)
    scored = diagnose or appraised or any(method.weighs_passages for method in due)
    if counted := due and not diagnose and contexts.counted(question):
        offer = Offer(counted.passages, counted.passages)
    elif settings.agent:
        offer = contexts.agents_offer(question, pictures, next(iter(methods), find_method("swap")))
        settings = override(settings, k=len(offer.hits) or None)  # it has chosen them
    else:
        offer = contexts.offer(question, pictures, scored=scored)
    if question.id not in run.retrieved:
        run.add_retrieved(contexts.row(question, offer))
    if counted:
        for method in due:
            run.add_answer({"id": question.id} | counted_row(counted, method, verify=verify))
    if counted or not (due or diagnose):
        return

    started = time.perf_counter()
    hits = offer.hits
    if appraised:
        hits = contexts.appraised(hits, question, pictures)
    appraisal = time.perf_counter() - started
    inquiry = Inquiry(
        question.question,
        pictures,
        hits,
        methods,
        # Methods are compared on one generator: that of the question's earlier rows.
        override(settings, model=run.models.get(question.id)),
        instruction=LETTER_ANSWER if question.choices else None,
        needs_all=contexts.are_given,
    )
    for method in due:
        extra = appraisal * method.needs_appraisal + offer.seconds * method.reads_passages
        row = answer_row(inquiry, method, extra)
        if verify and method.reads_passages:
            fitted, least = inquiry.fit(method), settings.threshold or 0
            row |= verdict_fields(inquiry, fitted, question, row["answer"], least)
        run.add_answer({"id": question.id} | row)
    if diagnose:
        run.add_diagnosis({"id": question.id} | diagnosis.diagnose(inquiry, offer.found))


def _conclude(
    dataset: Dataset,
    questions: Sequence[Question],
    run: RunFolder,
    methods: Sequence[str],
    context: str,
    diagnosed: bool,
) -> dict[str, Any]:
    rows = [run.answers[each.id, method] for each in questions for method in methods]
    labelled = [each for each in questions if each.answers is not None]
    scores = sweeps = None
    if labelled and methods:
        answers = {name: [run.answers[each.id, name] for each in labelled] for name in methods}
        scores = Scores(labelled, answers, run.retrieved, dataset.metric)
        if diagnosed:
            sweeps = diagnosis.Sweeps(scores, [run.diagnoses[each.id] for each in labelled])
    summary = {
        "dataset": dataset.name,
        "context": context,
        "questions": len(questions),
        "unscored": len(questions) - len(labelled) if methods else 0,
        "without_passages": sum(not run.retrieved[each.id]["passages"] for each in questions),
        "metric": dataset.metric,
        "models": sorted({row["model"] for row in rows}),
        "with_notes": sum(bool(row["notes"]) for row in rows),
        "retrieval": retrieval_summary(questions, run.retrieved)
        if context == "retrieved"
        else None,
        "methods": {method: scores.summary(method) for method in methods} if scores else {},
        "diagnosis": sweeps.summary() if sweeps else None,
        "recommended": recommend(scores, sweeps) if scores else None,
    }
    run.write_results(summary, report(summary, questions, run, scores))
    return summary
