"""What a run of `train` is asked to do."""

import os
from dataclasses import asdict, dataclass
from typing import Any

from holdgaze.core.errors import InputError

HIT_RAG = ("sft", "dpo", "grpo")
BASE = "base"
CONTROL = "control"  # more SFT, for as long as DPO and GRPO took
RETRIEVER = "retriever"
BATCH = 4  # questions or pairs in a step of each process


def rank() -> int:
    """This process's number among those that accelerate launched."""
    from torch import distributed

    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank()
    return int(os.environ.get("RANK") or 0)


def processes() -> int:
    return int(os.environ.get("WORLD_SIZE") or 1)


def questions_a_step() -> int:
    return processes() * BATCH


@dataclass(frozen=True)
class Plan:
    stages: tuple[str, ...] = ("sft",)
    steps: tuple[int, ...] = ()  # one number for all stages, or one each. With none, one pass
    samples: int = 8
    validation: float = 0.2
    context: str = "retrieved"
    reasoning: bool = True  # whether it quotes its evidence before it answers

    def __post_init__(self) -> None:
        in_order = tuple(each for each in (*HIT_RAG, CONTROL) if each in self.stages)
        if not self.stages or self.stages not in (in_order, (RETRIEVER,)):
            raise InputError(
                f"The stages can't be {','.join(self.stages)}. Give some of sft,dpo,grpo,control "
                "in that order, or retriever alone."
            )
        if CONTROL in self.stages and (self.stages[0] != "sft" or len(self.stages) < 3):
            raise InputError("The control goes on from sft. Give it after sft and dpo or grpo.")
        if len(self.steps) not in (0, 1, len(self._stepped)) or min(self.steps, default=1) < 1:
            raise InputError(
                f"--steps takes one number above 0, or one for each of {','.join(self._stepped)}."
            )
        if not 0 < self.validation < 1:
            raise InputError("--validation is a share of the questions. Give one between 0 and 1.")
        if self.context not in ("retrieved", "mixed"):
            raise InputError("Training needs --context retrieved or mixed.")

    def steps_of(self, stage: str) -> int | None:
        if len(self.steps) > 1:
            return self.steps[self._stepped.index(stage)]
        return self.steps[0] if self.steps else None

    @property
    def setup(self) -> dict[str, Any]:
        """Each stage stands apart, so that a finished run can be given more."""
        own = {
            name: value for name, value in asdict(self).items() if name not in ("stages", "steps")
        }
        for n, stage in enumerate(self.stages, 1):
            steps = stage != CONTROL and self.steps_of(stage)
            own[f"stage {n}"] = f"{stage} with --steps {steps}" if steps else stage
        return own

    @property
    def _stepped(self) -> list[str]:
        return [each for each in self.stages if each != CONTROL]
