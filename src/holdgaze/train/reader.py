"""Hit-RAG: SFT, DPO and GRPO in turn, each measured on questions that it has not seen."""

import gc
import json
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, cast

from holdgaze.core.adapters import Card, Reply, ReplyFormat
from holdgaze.core.progress import Progress
from holdgaze.core.settings import Settings, override
from holdgaze.core.writing import write_whole
from holdgaze.evaluate import metrics
from holdgaze.evaluate.contexts import Contexts
from holdgaze.evaluate.datasets import Question
from holdgaze.models import catalogue
from holdgaze.models.bundle import Models
from holdgaze.models.generator import Access
from holdgaze.models.local import LocalReading
from holdgaze.models.tuning import Tunable
from holdgaze.train import pairs, rewards
from holdgaze.train.examples import Example, gather
from holdgaze.train.failures import failure
from holdgaze.train.folder import TrainingFolder
from holdgaze.train.plan import CONTROL, HIT_RAG, Plan
from holdgaze.train.rows import Row, Rows
from holdgaze.train.trainers import BATCH, Stage, questions_a_step

LOG = "log.json"
_LEARNING = 2  # passes: forward and back, as the base's own weights need no gradients


class ReaderTraining:
    def __init__(
        self,
        folder: TrainingFolder,
        contexts: Contexts,
        settings: Settings,
        plan: Plan,
        reply_format: ReplyFormat,
        metric: str,
        progress: Progress,
    ) -> None:
        self._folder = folder
        self._contexts = contexts
        self._settings = settings
        self._plan = plan
        self._format = reply_format
        self._rows = Rows(settings, reply_format)
        self._metric = metric
        self._progress = progress
        self._adapter: Path | None = None  # that the next stage starts from

    def run(self, training: Sequence[Question], validation: Sequence[Question]) -> dict[str, Row]:
        """By stage: its `answers` to the validation questions, and its `log`."""
        held_out = self._examples(validation, "validation")
        results: dict[str, Row] = {"base": {"answers": self._validate("base", held_out)}}
        for name in self._plan.stages:
            stage = self._folder.stage(name)
            if name == CONTROL and self._folder.is_done("sft"):
                self._adapter = self._folder.stage("sft")
            if not (stage / LOG).exists():
                steps = self._steps(name, results)
                self._train(name, self._share(name, training, steps), steps)
            with self._folder.turn():
                results[name] = json.loads((stage / LOG).read_text("utf-8"))
            if self._folder.is_done(name):
                self._adapter = stage
                results[name]["answers"] = self._validate(name, held_out)
        return results

    def _steps(self, name: str, results: Mapping[str, Row]) -> int | None:
        """The control gets the compute of DPO and GRPO, counted in forward passes over a prompt."""
        if name != CONTROL:
            return self._plan.steps_of(name)
        dpo, grpo = (results.get(each, {}) for each in HIT_RAG[1:])
        sampling = dpo.get("counts", {}).get("questions", 0) * (self._rows_a_question + 1)
        passes: int = (
            sampling
            + len(dpo.get("log", ())) * BATCH * 2 * (_LEARNING + 1)  # two sides, and the reference
            + len(grpo.get("log", ())) * self._plan.samples * (_LEARNING + 1)  # and the drawing
        )
        return math.ceil(passes / (BATCH * self._rows_a_question * _LEARNING))

    @property
    def _rows_a_question(self) -> int:
        """In SFT: a verdict on each passage, and the answer."""
        return (self._format.reads or 0) + 1

    def _share(self, name: str, training: Sequence[Question], steps: int | None) -> list[Example]:
        """As many as its steps can use, going on from where the stages before it stopped."""
        before = HIT_RAG[:1] if name == CONTROL else HIT_RAG[: HIT_RAG.index(name)]
        earlier = [each for each in before if each in self._plan.stages]
        start = sum(questions_a_step(each) * (self._plan.steps_of(each) or 0) for each in earlier)
        start %= len(training)
        ordered = [*training[start:], *training[:start]]
        wanted = ordered if steps is None else ordered[: questions_a_step(name) * steps]
        examples = self._examples(wanted, "training")
        fitted = (each.fitted(self._settings, self._format) for each in examples)
        return [each for each in fitted if each.has_gold]

    def _examples(self, questions: Sequence[Question], side: str) -> list[Example]:
        def make(question: Question) -> Row:
            self._contexts.prepare(self._folder.path / "index", self._progress)
            passages = gather(
                self._contexts, question, self._settings, for_training=side == "training"
            )
            return {"question": question.question, "passages": passages}

        by_id = {each.id: each for each in questions}
        rows = self._folder.rows(
            self._folder.path / f"{side}.jsonl", f"Searching: {side}", by_id, make
        )
        return [Example(by_id[row["id"]], row["passages"]) for row in rows]

    def _train(self, name: str, examples: Sequence[Example], steps: int | None) -> None:
        folder = self._folder.stage(name)
        rows, counts = self._data(name, examples)
        self._folder.write_rows(folder / "data.jsonl", rows)
        record: Row = {"counts": counts, "log": []}
        if not rows:
            with self._folder.turn():
                write_whole(folder / LOG, json.dumps(record))
            return
        base, size = str(self._settings.model), self._settings.picture_size
        catalogue.forget_adapters()
        gc.collect()
        if steps and name == "dpo":  # a few pairs, repeated, would only be learnt by heart
            steps = min(steps, math.ceil(len(rows) / questions_a_step(name)))
        stage = Stage(name, folder, Tunable(base, self._adapter, size), steps, size, self._progress)
        if name == "grpo":
            tokens = self._format.tokens_before_answer(0) + self._settings.max_new_tokens
            trainer = stage.grpo(rows, self._reward(examples), self._plan.samples, tokens)
        else:
            trainer = stage.dpo(rows) if name == "dpo" else stage.sft(rows)
        if (log := stage.run(trainer)) is not None:
            Card(base, name, self._format).write(folder)
            write_whole(folder / LOG, json.dumps(record | {"log": log}))
            stage.clean_up()
        trainer.accelerator.wait_for_everyone()

    def _data(self, name: str, examples: Sequence[Example]) -> tuple[list[Row], dict[str, int]]:
        """The stage's rows, and their counts by type."""
        if name in ("sft", CONTROL):
            rows = [row for each in examples for row in self._rows.sft(each)]
            return rows, {"answers": len(examples), "verdicts": len(rows) - len(examples)}
        if name == "grpo":
            rows = [self._rows.grpo(each, judges=at % 2 == 1) for at, each in enumerate(examples)]
            return rows, {"prompts": len(rows)}

        def sample(example: Example) -> Row:
            models = Models(self._now())
            generator = next(models.generators(pictures=False, needs=Access.LOGITS))
            reading = cast(LocalReading, generator.reading(self._settings.picture_size))
            return pairs.sample(example, reading, self._rows.task, self._plan.samples, self._metric)

        by_id = {each.question.id: each for each in examples}
        sampled = self._folder.rows(
            self._folder.stage(name) / "samples.jsonl", "Sampling", by_id, sample
        )
        rows = [row for own in sampled for row in self._rows.dpo(by_id[own["id"]], own)]
        types = Counter(each["type"] for row in sampled for each in row["samples"])
        kinds = Counter(row["kind"] for row in rows)
        counts = {"questions": len(sampled)}
        counts |= {name: types[each] for each, name in pairs.TYPE_NAMES.items()}
        return rows, counts | {f"{each} pairs": kinds[each] for each in pairs.KINDS}

    def _reward(self, examples: Sequence[Example]) -> Callable[..., list[float]]:
        by_id = {each.question.id: each for each in examples}

        def reward(completions: Any, id: Any, passage: Any, **_: Any) -> list[float]:
            return [
                rewards.reward(messages[0]["content"], by_id[own], at, self._metric)
                for messages, own, at in zip(completions, id, passage, strict=True)
            ]

        return reward

    def _validate(self, name: str, examples: Sequence[Example]) -> list[Row]:
        """The base judges and answers in the same way, but has not been taught to reason."""
        reply_format = replace(self._format, reasons=False) if name == "base" else None

        def answer(example: Example) -> Row:
            generation = example.generation(self._now(), reply_format)
            text = "".join(generation.reply(generation.fit(example.method)))
            scores = generation.relevance(example.method) or []
            reply = replace(generation.scored or Reply(text), scores=scores)
            is_fault = example.has_gold and not rewards.is_right(reply, example, self._metric)
            best = (
                each for each, n in zip(example.passages, scores, strict=True) if n == max(scores)
            )
            return asdict(reply) | {
                "score": metrics.score(self._metric, example.question, reply.answer),
                "had_gold": example.has_gold,
                "gold_first": all(each["gold"] for each in best),
                "failure": failure(example, reply.answer) if is_fault else None,
            }

        by_id = {each.question.id: each for each in examples}
        return self._folder.rows(
            self._folder.stage(name) / "answers.jsonl", f"Validating: {name}", by_id, answer
        )

    def _now(self) -> Settings:
        return override(self._settings, adapter=self._adapter)
