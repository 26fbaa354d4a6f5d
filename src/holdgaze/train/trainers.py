"""The stages' trainers. A row has the user's `prompt`, any `image`, and its stage's fields."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import datasets
import torch
import transformers
import trl.trainer.utils

from holdgaze.core.pictures import load_picture, shrink, to_png
from holdgaze.core.progress import Progress
from holdgaze.models import hardware
from holdgaze.models.tuning import Tunable
from holdgaze.train.first_token import draw_first_token, learn_first_token
from holdgaze.train.plan import processes
from holdgaze.train.supervised import SupervisedTrainer

BATCH = 4  # questions or pairs in a step of each process. GRPO takes one prompt and its samples
_LEARNING_RATES = {"sft": 1e-4, "dpo": 2e-5, "grpo": 2e-5, "control": 1e-4}
_DPO_BETA = 0.1
_STEPS_A_WARM_UP_STEP = 20  # warming up starts at a rate of 0, which a short stage can't spare
_CHECKPOINTS = 10
_CHAT = {"enable_thinking": False}
# TRL asks this to decide whether its output head skips the tokens that carry no loss. By itself it
# does so only with Triton, and a CPU then spends a fifth of each step on the prompt's logits.
trl.trainer.utils._use_triton = lambda device: True  # type: ignore[attr-defined]


def questions_a_step(stage: str) -> int:
    return processes() * (1 if stage == "grpo" else BATCH)


@dataclass(frozen=True)
class Stage:
    name: str
    folder: Path
    tunable: Tunable
    steps: int | None  # with None, one pass over the rows
    picture_size: int
    progress: Progress

    def sft(self, rows: Sequence[Mapping[str, Any]]) -> Any:
        questions = [[*own] for _, own in groupby(rows, lambda row: row["id"])]
        options = self._options(questions)
        del options["pad_to_multiple_of"]  # which is TRL's
        config = transformers.TrainingArguments(
            **options, remove_unused_columns=False, ddp_broadcast_buffers=False
        )
        return self._quietly(SupervisedTrainer, self.tunable, args=config, train_dataset=questions)

    def dpo(self, rows: Sequence[Mapping[str, Any]]) -> Any:
        """TRL takes a frozen copy of the adapter, as it now is, for the reference."""
        config = trl.DPOConfig(**self._options(rows), max_length=None, beta=_DPO_BETA)
        trainer = self._trainer(trl.DPOTrainer, config, rows, ["chosen", "rejected"])
        learn_first_token(trainer, self.tunable.chat.tokenizer)
        return trainer

    def grpo(
        self,
        rows: Sequence[Mapping[str, Any]],
        reward: Callable[..., list[float]],
        samples: int,
        reply_tokens: int,
    ) -> Any:
        config = trl.GRPOConfig(
            **self._options(rows, samples),
            num_generations=samples,
            max_completion_length=reply_tokens,
            chat_template_kwargs=_CHAT,
        )
        draw_first_token(self.tunable.model, self.tunable.chat.tokenizer)
        return self._trainer(trl.GRPOTrainer, config, rows, [], reward_funcs=reward)

    def run(self, trainer: Any) -> list[dict[str, float]] | None:
        """From the last checkpoint. The main process saves the adapter, and gets the log."""
        saved = self.folder.glob("checkpoints/*/trainer_state.json")  # which is written last
        latest = max(saved, key=lambda file: int(file.parent.name.split("-")[-1]), default=None)
        trainer.train(resume_from_checkpoint=latest and str(latest.parent))
        trainer.accelerator.wait_for_everyone()
        if not trainer.accelerator.is_main_process:
            return None
        self.tunable.save(self.folder)
        return [row for row in trainer.state.log_history if "loss" in row]

    def clean_up(self) -> None:
        shutil.rmtree(self.folder / "checkpoints", ignore_errors=True)

    def _options(self, rows: Sequence[Any], accumulated: int = BATCH) -> dict[str, Any]:
        steps = self.steps or -(-len(rows) // questions_a_step(self.name))
        return {
            "output_dir": str(self.folder / "checkpoints"),
            "learning_rate": _LEARNING_RATES[self.name],
            "warmup_steps": 1 / _STEPS_A_WARM_UP_STEP if steps >= _STEPS_A_WARM_UP_STEP else 0,
            "max_steps": self.steps or -1,
            "num_train_epochs": 1,
            # Contexts are long and uneven, so a batch would be mostly padding.
            "per_device_train_batch_size": 1,
            "gradient_accumulation_steps": accumulated,
            "pad_to_multiple_of": None,
            # It saves memory that a CPU has, at the cost of time that it hasn't.
            "activation_checkpointing": hardware.device() != "cpu",
            "use_cpu": hardware.device() == "cpu",
            "bf16": self.tunable.model.dtype == torch.bfloat16,
            "fp16": self.tunable.model.dtype == torch.float16,
            "logging_steps": 1,
            "save_steps": -(-steps // _CHECKPOINTS),
            "save_total_limit": 2,
            "report_to": "none",
            "disable_tqdm": True,
            "dataloader_pin_memory": False,
        }

    def _trainer(
        self,
        kind: Any,
        config: Any,
        rows: Sequence[Mapping[str, Any]],
        replies: Sequence[str],
        **more: Any,
    ) -> Any:
        datasets.disable_progress_bars()
        dataset, processor = self._dataset(rows, replies), self.tunable.processor
        return self._quietly(
            kind,
            self.tunable.model,
            args=config,
            train_dataset=dataset,
            processing_class=processor,
            **more,
        )

    def _quietly(self, kind: Any, model: Any, **options: Any) -> Any:
        transformers.logging.set_verbosity_error()  # it warns of TRL's own calls, at every step
        reporting = _Reporting(f"Training: {self.name}", self.progress)
        trainer = kind(model, callbacks=[reporting], **options)
        trainer.remove_callback(transformers.PrinterCallback)
        return trainer

    def _dataset(self, rows: Sequence[Mapping[str, Any]], replies: Sequence[str]) -> Any:
        chat = self.tunable.chat

        def converted(row: Mapping[str, Any]) -> dict[str, Any]:
            own = {"id": row["id"], "prompt": [{"role": "user", "content": row["prompt"]}]}
            own |= {
                name: [{"role": "assistant", "content": chat.inert(row[name])}] for name in replies
            }
            if self.name == "grpo":
                own["passage"] = row["passage"]
            if chat.sees_pictures:
                photos = (
                    [shrink(load_picture(row["image"]), self.picture_size)] if row["image"] else []
                )
                own["images"] = [{"bytes": to_png(each), "path": None} for each in photos]
            return own | {"chat_template_kwargs": _CHAT}

        dataset = datasets.Dataset.from_list([*map(converted, rows)])
        return (
            dataset.cast_column("images", datasets.List(datasets.Image()))
            if chat.sees_pictures
            else dataset
        )


class _Reporting(transformers.TrainerCallback):
    def __init__(self, doing: str, progress: Progress) -> None:
        self._doing, self._progress = doing, progress

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            self._progress(self._doing, state.global_step, state.max_steps)
