"""The three stages, on TRL. A row has the user's `prompt`, any `image`, and its stage's fields."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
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
from holdgaze.train import rewards
from holdgaze.train.plan import processes

BATCH = 4  # examples or pairs in a step of each process. GRPO takes one prompt and its samples
_LEARNING_RATES = {"sft": 5e-4, "dpo": 5e-5, "grpo": 5e-5, "control": 5e-4}
_DPO_BETA = 0.1
_STEPS_A_WARM_UP_STEP = 20  # warming up starts at a rate of 0, which a short stage can't spare
_CHECKPOINTS = 10
_CHAT = {"enable_thinking": False}
# TRL asks this to decide whether its output head skips the tokens that carry no loss. By itself it
# does so only with Triton, and a CPU then spends a fifth of each step on the prompt's logits.
trl.trainer.utils._use_triton = lambda device: True  # type: ignore[attr-defined]


def rows_a_step(stage: str) -> int:
    return processes() * (1 if stage == "grpo" else BATCH)


def steps_a_pass(stage: str, rows: int) -> int:
    return -(-rows // rows_a_step(stage))


@dataclass(frozen=True)
class Stage:
    name: str
    folder: Path
    tunable: Tunable
    steps: int | None  # with None, one pass over the rows
    picture_size: int
    progress: Progress

    def sft(self, rows: Sequence[Mapping[str, Any]]) -> Any:
        config = trl.SFTConfig(**self._options(rows), max_length=None, completion_only_loss=True)
        return self._trainer(trl.SFTTrainer, config, rows, ["completion"])

    def dpo(self, rows: Sequence[Mapping[str, Any]]) -> Any:
        """TRL takes a frozen copy of the adapter, as it now is, for the reference."""
        config = trl.DPOConfig(**self._options(rows), max_length=None, beta=_DPO_BETA)
        return self._trainer(trl.DPOTrainer, config, rows, ["chosen", "rejected"])

    def grpo(
        self,
        rows: Sequence[Mapping[str, Any]],
        parts: list[Callable[..., list[float]]],
        samples: int,
        reply_tokens: int,
    ) -> Any:
        config = trl.GRPOConfig(
            **self._options(rows, samples),
            num_generations=samples,
            max_completion_length=reply_tokens,
            reward_weights=rewards.WEIGHTS,
            chat_template_kwargs=_CHAT,
        )
        return self._trainer(trl.GRPOTrainer, config, rows, [], reward_funcs=parts)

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
        steps = self.steps or steps_a_pass(self.name, len(rows))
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
        transformers.logging.set_verbosity_error()  # it warns of TRL's own calls, at every step
        trainer = kind(
            model=self.tunable.model,
            args=config,
            train_dataset=self._dataset(rows, replies),
            processing_class=self.tunable.processor,
            callbacks=[_Reporting(f"Training: {self.name}", self.progress)],
            **more,
        )
        trainer.remove_callback(transformers.PrinterCallback)
        return trainer

    def _dataset(self, rows: Sequence[Mapping[str, Any]], replies: Sequence[str]) -> Any:
        chat = self.tunable.chat

        def converted(row: Mapping[str, Any]) -> dict[str, Any]:
            own = {"id": row["id"], "prompt": [{"role": "user", "content": row["prompt"]}]}
            own |= {
                name: [{"role": "assistant", "content": chat.inert(row[name])}] for name in replies
            }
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
