"""Running methods over a data set."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from holdgaze.core.adapters import WEIGHTS, with_adapters_count
from holdgaze.core.progress import Progress
from holdgaze.core.settings import DEFAULT_THRESHOLD, Settings, override, precision
from holdgaze.evaluate import metrics
from holdgaze.evaluate.asking import DEFAULT, Asker
from holdgaze.evaluate.contexts import Contexts
from holdgaze.evaluate.datasets import Dataset, Question
from holdgaze.evaluate.results import conclude, conclude_evidence
from holdgaze.evaluate.run_folder import RunFolder, open_run, resumed
from holdgaze.indexing.changes import digest
from holdgaze.methods import Method, find_method, require_picture, usable_methods
from holdgaze.methods.generation import candidates
from holdgaze.methods.writer import default_llm
from holdgaze.models.bundle import Models
from holdgaze.models.chat.replies import Replies, ReplyChanged
from holdgaze.models.chat.stand_ins import NoReply, Replayed
from holdgaze.models.generator import Skill
from holdgaze.models.lockstep import in_lockstep
from holdgaze.store.calibration import threshold

_USUAL_METHODS = ("closed", "rag", "swap", "dual", "mad", "auto")
_SHORT_ANSWER_TOKENS = 32
_DECISIVE_SETTINGS = {
    "embedder", "picture_embedder", "reranker", "model", "vision_model", "base_url",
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
    again: bool = False,
    replies: Path | None = None,
    replay: bool = False,
    progress: Progress,
) -> dict[str, Any]:
    """Answer what `out` doesn't hold yet, write the report there, and return the summary.

    `method_names` is None for the usual ones, and empty for search alone. It may hold `all`.
    The LLM's replies are kept in `replies`, or in `out`. With `replay`, no LLM writes any.
    """
    earlier = RunFolder(out) if (out / "run.json").exists() and not again else None
    is_a_folder_of_files = dataset.files and context == "retrieved" and not diagnose
    if method_names is None and _tests_search(dataset.questions):
        method_names = []
    elif (
        method_names is None
        and (is_a_folder_of_files or replay)
        and not (earlier and earlier.models)
    ):
        method_names = [str(DEFAULT)]
    # `contains` can score a sentence too, so the default alone answers as it does in `ask`.
    is_auto_alone = [*(method_names or ())] == [str(DEFAULT)] and dataset.metric == "contains"
    settings = _settled(settings, dataset, None if again else out, in_prose=is_auto_alone)
    replayed = Replayed(settings.remote_window) if replay else None
    models = Models(settings, replayed, replies=(kept := Replies(replies or out)))
    contexts = Contexts(dataset, context, settings, models)
    questions = contexts.questions
    if diagnose or [*(method_names or ())] != ["closed"]:
        contexts.require_passages()
    if earlier and not any(question.image for question in questions):
        models = models.using(model=next(iter(earlier.models.values()), None))
    methods, writes_prose = _methods(method_names, models, questions)
    if writes_prose and (dataset.metric == "contains" or not dataset.names_its_metric):
        dataset = replace(dataset, metric="value")
    setup = _setup(dataset, contexts, settings) | {"verify": verify, "replay": replay}
    with open_run(out, setup, again=again) as run:
        asker = Asker(run, contexts, settings, methods, diagnose and bool(methods), verify)
        due = [*filter(asker.has_work, questions)]
        at_once = models.questions_in_lockstep if methods and due else 1
        doing = "Answering" if methods else "Searching"
        _run_all(asker.ask, asker, due, at_once, doing, progress)
        if replayed:
            replayed.write_prompts(kept.folder)
        done = [question for question in questions if not asker.has_work(question)]
        usage = {"waiting": len(questions) - len(done), "replies": kept.counts()}
        names = [*map(str, methods)]
        return conclude(dataset, done, run, names, context, usage, diagnosed=asker.diagnose)


def trace_evidence(
    dataset: Dataset, out: Path, settings: Settings, *, again: bool = False, progress: Progress
) -> dict[str, Any]:
    """Measure how often the evidence reaches the prompt, with no LLM."""
    settings = _settled(settings, dataset, None, in_prose=True)
    contexts = Contexts(dataset, "retrieved", settings)
    contexts.require_passages()
    contexts.models = contexts.models.silenced()
    setup = _setup(dataset, contexts, settings)
    with open_run(out, setup, again=again, of_evidence=True) as run:
        asker = Asker(run, contexts, settings, [DEFAULT], diagnose=False, verify=False)
        questions = [question for question in contexts.questions if question.answers != []]
        due = [question for question in questions if question.id not in run.evidence]
        _run_all(asker.trace_evidence, asker, due, 1, "Searching", progress)
        return conclude_evidence(dataset, questions, run)


def _run_all(
    work: Callable[[Question], None],
    asker: Asker,
    questions: Sequence[Question],
    at_once: int,
    doing: str,
    progress: Progress,
) -> None:
    done = 0

    def job(question: Question) -> None:
        nonlocal done
        progress(doing, done, len(questions))
        with suppress(NoReply):  # the question waits for the next run
            while True:
                with suppress(ReplyChanged):
                    work(question)
                    break
        done += 1

    if questions:
        asker.contexts.prepare(asker.run.index, progress)
    in_lockstep((partial(job, question) for question in questions), at_once)


def _tests_search(questions: Sequence[Question]) -> bool:
    return all(question.answers is None and question.gold for question in questions)  # as BEIR


def _settled(settings: Settings, dataset: Dataset, out: Path | None, *, in_prose: bool) -> Settings:
    """Fix the style and the threshold, as the run in `out` had them if there is one."""
    settings = with_adapters_count(settings)
    settings = resumed(out, settings) if out else settings
    wants_phrases = dataset.names_its_metric and dataset.metric not in metrics.OF_PROSE
    if settings.style == "auto" and wants_phrases and not in_prose:
        settings = override(settings, style="phrase")
    if settings.style == "phrase":
        longest = min(settings.max_new_tokens, _SHORT_ANSWER_TOKENS)
        settings = override(settings, max_new_tokens=longest)
    # A calibration is of the user's index, and says nothing of a data set's own corpus.
    is_calibrated = settings.threshold is not None or not (dataset.corpus or dataset.files)
    least = threshold(Models(settings))[0] if is_calibrated else DEFAULT_THRESHOLD
    return override(settings, threshold=least)


def _setup(dataset: Dataset, contexts: Contexts, settings: Settings) -> dict[str, Any]:
    return {
        "dataset": dataset.digest,
        "index": contexts.index_digest,
        "context": contexts.context,
        "precision": precision(),
        "adapter": settings.adapter and digest(settings.adapter.expanduser() / WEIGHTS),
    } | settings.model_dump(include=_DECISIVE_SETTINGS)


def _methods(
    names: Sequence[str] | None, models: Models, questions: Sequence[Question]
) -> tuple[list[Method], bool]:
    """Find the methods, and tell whether their generator answers in sentences."""
    if names is not None and not names:
        return [], False
    pictures = [bool(question.image) for question in questions]
    named = [find_method(name) for name in names or () if name.lower() != "all"]
    for method in named:
        require_picture(method, pictures=all(pictures))
    if (
        names
        and len(named) == len(names)
        and any(pictures)
        and default_llm(models, named, has_photos=True)
    ):
        return named, True
    generator = next(candidates(models, named, pictures=any(pictures)))
    usable = usable_methods(generator, pictures=all(pictures))
    is_phrase = models.settings.style == "phrase" or generator.skill is Skill.PHRASES
    in_prose = not (is_phrase or generator.reply_format)
    if names is None:
        return [method for method in usable if method.name in _USUAL_METHODS], in_prose
    chosen = named if len(named) == len(names) else [*usable, *named]
    return list(dict.fromkeys(chosen)), in_prose
