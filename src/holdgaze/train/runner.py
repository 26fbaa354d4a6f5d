"""`train`, from a data set to an adapter and its report."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from holdgaze.core.adapters import require_extra
from holdgaze.core.errors import InputError
from holdgaze.core.progress import Progress
from holdgaze.core.settings import Settings, override
from holdgaze.core.telemetry import silence_telemetry
from holdgaze.core.writing import write_whole
from holdgaze.evaluate.contexts import Contexts
from holdgaze.evaluate.datasets import Dataset
from holdgaze.evaluate.pages import render
from holdgaze.models import catalogue, defaults
from holdgaze.models.chat.tokens import estimated_tokens
from holdgaze.models.hardware import use_own_gpu
from holdgaze.models.hub import lasting_name
from holdgaze.train.folder import TrainingFolder
from holdgaze.train.plan import RETRIEVER, Plan, processes
from holdgaze.train.split import split
from holdgaze.train.summary import best_stage, cautions, stage_summaries

_SATURATED, _MARGINALISED = 20, 5  # passages
_MIN_ANSWER_TOKENS = 24
_DECISIVE_SETTINGS = {
    "model",
    "k",
    "embedder",
    "picture_embedder",
    "reranker",
    "graph",
    "picture_size",
}


def train(
    dataset: Dataset, out: Path, settings: Settings, plan: Plan, progress: Progress
) -> dict[str, Any]:
    """Do what `out` doesn't hold yet, keep the best adapter there, and return the summary."""
    require_extra("accelerate", "peft")
    tunes_retriever = plan.stages == (RETRIEVER,)
    has_photos = any(each.image for each in dataset.questions)
    catalogue.configure(settings)
    use_own_gpu()  # before its free memory chooses the model
    if settings.base_url or settings.adapter:
        raise InputError("Training starts from a model's own weights. Unset base_url and adapter.")
    if tunes_retriever and (has_photos or plan.context != "retrieved"):
        raise InputError(
            "The retriever is trained on text that it finds: no photos, and no --context."
        )
    if plan.context == "mixed":
        if settings.k or not any(each.distractors for each in dataset.questions):
            raise InputError("--context mixed takes no -k, and needs questions with `distractors`.")
        settings = override(settings, k=max(len(each.given("mixed")) for each in dataset.questions))
    settings = override(
        settings,
        model=lasting_name(settings.model or defaults.trainee(pictures=has_photos)),
        k=settings.k or (_MARGINALISED if tunes_retriever else _SATURATED),
        style="phrase",
        attach="none",
        agent=False,
        trim=False,
        max_new_tokens=min(settings.max_new_tokens, _answer_tokens(dataset)),
    )
    contexts = Contexts(dataset, plan.context, settings)
    if not contexts.has_passages:
        raise InputError(
            f"{dataset.name} has no passages, and nor has the index. Index your files."
        )
    questions = [each for each in contexts.questions if each.answers or not tunes_retriever]
    training, validation = split(replace(dataset, questions=questions), plan.validation)

    silence_telemetry()
    from holdgaze.models.tuning import require_tunable
    from holdgaze.train.reader import ReaderTraining
    from holdgaze.train.retriever import train_retriever

    require_tunable(str(settings.model), pictures=has_photos)
    setup = {
        "dataset": dataset.digest,
        "questions": len(dataset.questions),
        "index": contexts.index_digest,
        "processes": processes(),
    }
    setup |= plan.setup | settings.model_dump(include=_DECISIVE_SETTINGS)
    folder = TrainingFolder(out, progress)
    with folder.opened(setup):
        if tunes_retriever:
            with folder.turn():
                store = contexts.prepare(folder.path / "index", progress)
            assert store
            sides, steps = (training, validation), plan.steps_of(RETRIEVER)
            results = train_retriever(folder, store, settings, sides, steps, progress)
        else:
            reader = ReaderTraining(folder, contexts, settings, plan, dataset.metric, progress)
            results = reader.run(training, validation)

    stages = stage_summaries(results)
    kept = best_stage(stages)
    summary = {
        "dataset": dataset.name,
        "model": settings.model,
        "metric": "recall@5" if tunes_retriever else dataset.metric,
        "training": len(training),
        "validation": len(validation),
        "unused": len(dataset.questions) - len(training) - len(validation),
        "stages": stages,
        "kept": kept,
        "cautions": cautions(stages[kept], len(validation)) if kept else [],
    }
    with folder.turn():
        folder.keep(kept)
        write_whole(folder.out / "summary.json", json.dumps(summary, indent=2))
        write_whole(folder.out / "report.html", render("training.html", summary=summary))
    return summary


def _answer_tokens(dataset: Dataset) -> int:
    """Leave room for the longest answer, and little more: an untrained model rambles."""
    answers = (answer for each in dataset.questions for answer in each.answers or ())
    return max([_MIN_ANSWER_TOKENS, *map(estimated_tokens, answers)])
