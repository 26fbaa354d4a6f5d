"""Hit-RAG: SFT, DPO and GRPO in turn, each measured on questions that it has not seen."""

import gc
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from accelerate import PartialState

from holdgaze.core.adapters import Card, ReplyFormat
from holdgaze.core.progress import Progress
from holdgaze.core.settings import Settings, override
from holdgaze.core.writing import write_whole
from holdgaze.evaluate.contexts import Contexts
from holdgaze.evaluate.datasets import Question
from holdgaze.models import catalogue, hardware
from holdgaze.models.tuning import Tunable
from holdgaze.train.examples import Example, Row, Searched
from holdgaze.train.folder import LOG, TrainingFolder
from holdgaze.train.optimising import CHECKPOINT
from holdgaze.train.plan import BASE, CONTROL, HIT_RAG, Plan, questions_a_step
from holdgaze.train.stages import Stage
from holdgaze.train.validation import validated

# No gradient is needed below the lowest adapted layer, which saves a third of a step.
ADAPTED_SHARE_OF_LAYERS = 0.5


@dataclass(frozen=True)
class ReaderTraining:
    folder: TrainingFolder
    contexts: Contexts
    settings: Settings
    plan: Plan
    metric: str
    progress: Progress

    def run(self, training: Sequence[Question], validation: Sequence[Question]) -> dict[str, Row]:
        """Give each stage's `log`, and its `answers` to the validation questions."""
        processes = PartialState(cpu=hardware.device() == "cpu")
        # A new adapter changes nothing. So the base gets the same prompt, on the same engine.
        with self.folder.turn():
            if not self.folder.is_done(BASE):
                self._save(self._tunable(None), BASE)
        results: dict[str, Row] = {BASE: {"answers": self._validate(BASE, validation)}}
        last = BASE
        for name in self.plan.stages:
            stage = self.folder.stage(name)
            if name == CONTROL and self.folder.is_done("sft"):
                last = "sft"
            is_due = not (stage / LOG).exists()
            processes.wait_for_everyone()  # so that all have looked before one writes it
            if is_due:
                steps = _equal_steps(results) if name == CONTROL else self.plan.steps_of(name)
                examples = self._examples(questions := self._share(name, training, steps))
                record, tunable = self._train(name, last, examples, steps)
                if left_out := len(questions) - len(examples):
                    record["counts"]["left out"] = left_out
                if processes.is_main_process:
                    if tunable and record["log"]:
                        self._save(tunable, name)
                    write_whole(stage / LOG, json.dumps(record))
                    (stage / CHECKPOINT).unlink(missing_ok=True)
                del tunable  # validation loads a model of its own
                processes.wait_for_everyone()
            results[name] = json.loads((stage / LOG).read_text("utf-8"))
            if self.folder.is_done(name):
                last, results[name]["answers"] = name, self._validate(name, validation)
        return results

    @property
    def _format(self) -> ReplyFormat:
        return ReplyFormat(self.settings.k or 0, self.plan.reasoning)

    def _share(self, name: str, training: Sequence[Question], steps: int | None) -> list[Question]:
        """Take as many as its steps can use, going on from where the stages before it stopped."""
        before = HIT_RAG[:1] if name == CONTROL else HIT_RAG[: HIT_RAG.index(name)]
        taken = sum(self.plan.steps_of(each) or 0 for each in before if each in self.plan.stages)
        start = taken * questions_a_step() % len(training)
        ordered = [*training[start:], *training[:start]]
        return ordered if steps is None else ordered[: questions_a_step() * steps]

    def _examples(self, questions: Sequence[Question]) -> list[Example]:
        rows = self._rows(
            BASE,
            self.folder.path / "training.jsonl",
            "Searching",
            questions,
            lambda searched: searched.example(with_quotes=self.plan.reasoning),
        )
        return [
            Example(question, row["segments"], row["passages"], row["target"])
            for question, row in zip(questions, rows, strict=True)
            if row["target"]
        ]

    def _validate(self, name: str, questions: Sequence[Question]) -> list[Row]:
        gc.collect()  # a trained vision model refers to itself, and would stay on the GPU
        file, doing = self.folder.stage(name) / "answers.jsonl", f"Validating: {name}"
        return self._rows(name, file, doing, questions, lambda each: validated(each, self.metric))

    def _rows(
        self,
        adapter: str,
        file: Path,
        doing: str,
        questions: Sequence[Question],
        make: Callable[[Searched], Row],
    ) -> list[Row]:
        """Make a row for each question, from what `ask` finds with that stage's adapter."""
        settings = override(self.settings, adapter=self.folder.stage(adapter))

        def row(question: Question) -> Row:
            searched = Searched(self.contexts, question, settings)
            return {"question": question.question, **make(searched)}

        with self.folder.turn():
            self.contexts.prepare(self.folder.path / "index", self.progress)
        return self.folder.rows(file, doing, {each.id: each for each in questions}, row)

    def _train(
        self, name: str, start: str, examples: Sequence[Example], steps: int | None
    ) -> tuple[Row, Tunable | None]:
        if not any(example.gold for example in examples):
            return {"counts": {}, "log": [], "seconds": 0}, None
        catalogue.forget_adapters()
        gc.collect()
        tunable = self._tunable(self.folder.stage(start))
        tokens = self._format.tokens_before_answer(0) + self.settings.max_new_tokens
        samples, metric = self.plan.samples, self.metric
        stage = Stage(
            name, tunable, examples, steps, samples, tokens, metric, self.folder, self.progress
        )
        return stage.run(), tunable

    def _tunable(self, adapter: Path | None) -> Tunable:
        settings = self.settings
        return Tunable(str(settings.model), adapter, settings.picture_size, ADAPTED_SHARE_OF_LAYERS)

    def _save(self, tunable: Tunable, name: str) -> None:
        tunable.save(self.folder.stage(name))
        Card(tunable.name, name, self._format).write(self.folder.stage(name))


def _equal_steps(results: Mapping[str, Row]) -> int:
    """Count the steps of SFT that take as long as DPO and GRPO did, with their sampling."""
    sft, others = results["sft"], (results[name] for name in HIT_RAG[1:] if name in results)
    seconds = sum(each["seconds"] for each in others)
    return math.ceil(seconds / median(row["seconds"] for row in sft["log"])) if sft["log"] else 0
