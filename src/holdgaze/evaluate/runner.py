"""Running methods over a data set."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from holdgaze.answer.generate import candidates
from holdgaze.answer.threshold import threshold
from holdgaze.core.adapters import WEIGHTS, with_adapters_count
from holdgaze.core.errors import InputError
from holdgaze.core.progress import Progress
from holdgaze.core.settings import DEFAULT_THRESHOLD, Settings, override, precision
from holdgaze.evaluate import diagnosis, metrics
from holdgaze.evaluate.advice import recommend
from holdgaze.evaluate.answers import answer_row, computed_row
from holdgaze.evaluate.contexts import Contexts
from holdgaze.evaluate.datasets import Dataset, Question
from holdgaze.evaluate.report import report
from holdgaze.evaluate.run_folder import RunFolder, open_run, resumed
from holdgaze.evaluate.summary import Scores, retrieval_summary
from holdgaze.evaluate.trust import verified_row
from holdgaze.indexing.changes import digest
from holdgaze.methods import Method, find_method, require_picture, usable_methods
from holdgaze.models import defaults
from holdgaze.models.bundle import Models
from holdgaze.models.generator import Skill
from holdgaze.models.lockstep import in_lockstep

_USUAL_METHODS = ("closed", "rag", "swap", "dual", "mad", "auto")
_SHORT_ANSWER_TOKENS = 32
_DECISIVE_SETTINGS = {
    "embedder", "picture_embedder", "reranker", "model", "base_url",
    "alpha", "k", "attach", "picture_size", "max_new_tokens", "verifier", "threshold",
    "graph", "agent", "agent_steps", "trim",
    "style", "instructions", "context_tokens",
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
    settings = resumed(out, with_adapters_count(settings))
    if (
        settings.style == "auto"
        and dataset.names_its_metric
        and dataset.metric not in metrics.OF_PROSE
    ):
        settings = override(settings, style="phrase")
    if settings.style == "phrase":
        longest = min(settings.max_new_tokens, _SHORT_ANSWER_TOKENS)
        settings = override(settings, max_new_tokens=longest)
    # A calibration is of the user's index, and says nothing of a data set's own corpus.
    is_calibrated = settings.threshold is not None or not (dataset.corpus or dataset.files)
    least = threshold(Models(settings))[0] if is_calibrated else DEFAULT_THRESHOLD
    settings = override(settings, threshold=least)
    contexts = Contexts(dataset, context, settings)
    questions = contexts.questions
    if method_names is None and all(each.answers is None and each.gold for each in questions):
        method_names = []  # a test of search, as BEIR's sets are
    if not contexts.has_passages and (diagnose or list(method_names or ()) != ["closed"]):
        raise InputError(
            f"{dataset.name} has no passages of its own, and the index at {settings.index} has "
            "none either. Index your files, or give --index, --corpus or --methods closed."
        )
    earlier = (
        next(iter(RunFolder(out).models.values()), None) if (out / "run.json").exists() else None
    )
    is_text = not any(question.image for question in questions)
    methods, writes_prose = _methods(
        method_names, override(settings, model=earlier if is_text else None), questions
    )
    if writes_prose and not dataset.names_its_metric:
        dataset = replace(dataset, metric="value")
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
        in_lockstep(jobs, defaults.questions_at_once() if methods else 1)
        return _conclude(
            dataset, questions, run, [str(each) for each in methods], context, diagnose
        )


def _methods(
    names: Sequence[str] | None, settings: Settings, questions: Sequence[Question]
) -> tuple[list[Method], bool]:
    """And whether their generator answers in sentences."""
    if names is not None and not names:
        return [], False
    pictures = [bool(question.image) for question in questions]
    named = [find_method(name) for name in names or () if name.lower() != "all"]
    for method in named:
        require_picture(method, pictures=all(pictures))
    generator = next(candidates(Models(settings), named, pictures=any(pictures)))
    usable = usable_methods(generator, pictures=all(pictures))
    is_brief = (
        settings.style == "phrase" or generator.skill is Skill.PHRASES or generator.reply_format
    )
    if names is None:
        return [method for method in usable if method.name in _USUAL_METHODS], not is_brief
    chosen = named if len(named) == len(names) else [*usable, *named]
    return list(dict.fromkeys(chosen)), not is_brief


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
    started = time.perf_counter()
    weighs = any(method.weighs_passages for method in due)
    pipeline, plan, evidence = contexts.gathered(
        question,
        methods,
        # Methods are compared on one generator: that of the question's earlier rows.
        override(settings, model=run.models.get(question.id)),
        scored=diagnose or weighs or bool(verify and due and question.image),
        runs_queries=not diagnose,
    )
    if computed := evidence.answer:
        evidence = replace(evidence, hits=computed.passages, found=computed.passages)
    generation = pipeline.pack(plan, evidence) if (due or diagnose) and not computed else None
    gathering = time.perf_counter() - started
    if question.id not in run.retrieved:
        run.add_retrieved(contexts.row(question, plan, evidence))
    for method in due:
        if computed:
            row = computed_row(computed, method, verify=verify)
        elif generation and verify and method.reads_passages:
            least = settings.threshold or 0
            row = verified_row(generation, method, evidence, question, least, gathering)
        elif generation:
            row = answer_row(generation, method, gathering * method.reads_passages)
        run.add_answer({"id": question.id} | row)
    if generation and diagnose:
        run.add_diagnosis({"id": question.id} | diagnosis.diagnose(generation, evidence.found))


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
