"""Hit-RAG: SFT, DPO and GRPO in turn, each measured on questions that it has not seen."""

import gc
import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from holdgaze.core.adapters import Card, Reply, ReplyFormat
from holdgaze.core.progress import Progress
from holdgaze.core.settings import Settings, override
from holdgaze.core.writing import write_whole
from holdgaze.evaluate import metrics
from holdgaze.evaluate.contexts import Contexts
from holdgaze.evaluate.datasets import Question
from holdgaze.models import catalogue
from holdgaze.models.sampling import sample_in_format
from holdgaze.models.tuning import Tunable, user_text
from holdgaze.train import pairs, rewards
from holdgaze.train.examples import Example, gather
from holdgaze.train.failures import failure
from holdgaze.train.folder import TrainingFolder
from holdgaze.train.plan import CONTROL, HIT_RAG, Plan
from holdgaze.train.trainers import BATCH, Stage, rows_a_step, steps_a_pass

Row = dict[str, Any]
LOG = "log.json"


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
        """The control learns from as many replies as DPO and GRPO did."""
        if name != CONTROL:
            return self._plan.steps_of(name)
        pairs_steps, prompts = (len(results.get(each, {}).get("log", ())) for each in HIT_RAG[1:])
        return 2 * pairs_steps + -(-prompts * self._plan.samples // BATCH)

    def _share(self, name: str, training: Sequence[Question], steps: int | None) -> list[Example]:
        """As many as its steps can use, going on from where the stages before it stopped."""
        before = HIT_RAG[:1] if name == CONTROL else HIT_RAG[: HIT_RAG.index(name)]
        earlier = [each for each in before if each in self._plan.stages]
        start = sum(rows_a_step(each) * (self._plan.steps_of(each) or 0) for each in earlier)
        start %= len(training)
        ordered = [*training[start:], *training[:start]]
        wanted = ordered if steps is None else ordered[: rows_a_step(name) * steps]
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
        catalogue.adapted.cache_clear()
        gc.collect()
        if steps and name == "dpo":  # a few pairs, repeated, would only be learnt by heart
            steps = min(steps, steps_a_pass(name, len(rows)))
        stage = Stage(name, folder, Tunable(base, self._adapter, size), steps, size, self._progress)
        if name == "grpo":
            tokens = (
                self._format.tokens_before_answer(self._format.passages)
                + self._settings.max_new_tokens
            )
            sample_in_format(stage.tunable.model, stage.tunable.chat.tokenizer, self._format)
            trainer = stage.grpo(rows, self._rewards(examples), self._plan.samples, tokens)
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
            rows = [self._row(each, completion=str(each.target(self._format))) for each in examples]
            return rows, {"examples": len(rows)}
        if name == "grpo":
            rows = [self._row(each, answers=each.question.answers) for each in examples]
            return rows, {"prompts": len(rows)}

        def sample(example: Example) -> Row:
            count = self._plan.samples
            return {
                "samples": pairs.samples(example, self._now(), self._format, count, self._metric)
            }

        by_id = {each.question.id: each for each in examples}
        sampled = self._folder.rows(
            self._folder.stage(name) / "samples.jsonl", "Sampling", by_id, sample
        )
        rows = [
            self._row(context, kind=kind, chosen=chosen, rejected=rejected)
            for row in sampled
            for kind, context, chosen, rejected in pairs.pairs(by_id[row["id"]], row["samples"])
        ]
        types = Counter(each["type"] for row in sampled for each in row["samples"])
        kinds = Counter(row["kind"] for row in rows)
        counts = {name: types[each] for each, name in pairs.TYPE_NAMES.items()}
        return rows, counts | {f"{each} pairs": kinds[each] for each in ("standard", "adversarial")}

    def _row(self, example: Example, **fields: Any) -> Row:
        generation = example.generation(self._settings, self._format)
        prompt = example.method.prompts(generation.fit(example.method).task)[0]
        text = user_text(generation.generator.chat, prompt)  # type: ignore[attr-defined]
        return {
            "id": example.question.id,
            **fields,
            "image": example.question.image,
            "prompt": text,
        }

    def _rewards(self, examples: Sequence[Example]) -> list[Callable[..., list[float]]]:
        by_id = {each.question.id: each for each in examples}

        def replies(completions: Any, ids: Sequence[str]) -> list[tuple[Reply, Example]]:
            return [
                (Reply.parse(messages[0]["content"], len(by_id[id].passages)), by_id[id])
                for messages, id in zip(completions, ids, strict=True)
            ]

        def answer(completions: Any, id: Sequence[str], **_: Any) -> list[float]:
            return [
                float(rewards.is_right(*each, self._metric)) for each in replies(completions, id)
            ]

        def relevance(completions: Any, id: Sequence[str], **_: Any) -> list[float]:
            return [
                rewards.agreement(reply.scores, [each["relevance"] for each in example.passages])
                for reply, example in replies(completions, id)
            ]

        return [answer, relevance]

    def _validate(self, name: str, examples: Sequence[Example]) -> list[Row]:
        """The base is asked plainly for a short answer, which is its best chance."""

        def answer(example: Example) -> Row:
            generation = example.generation(self._now())
            fitted = generation.fit(example.method)
            text = "".join(generation.reply(fitted))
            reply, read = (
                generation.scored or Reply(text),
                Example(example.question, example.passages[: len(fitted.passages)]),
            )
            is_fault = read.has_gold and not rewards.is_right(reply, read, self._metric)
            return asdict(reply) | {
                "score": metrics.score(self._metric, example.question, reply.answer),
                "had_gold": read.has_gold,
                "failure": failure(read, reply.answer) if is_fault else None,
            }

        by_id = {each.question.id: each for each in examples}
        return self._folder.rows(
            self._folder.stage(name) / "answers.jsonl", f"Validating: {name}", by_id, answer
        )

    def _now(self) -> Settings:
        return override(self._settings, adapter=self._adapter)
