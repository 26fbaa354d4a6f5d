"""What a run of `train` is asked to do."""

import os
from dataclasses import dataclass

from holdgaze.errors import InputError

READER_STAGES = ("sft", "dpo", "grpo")
RETRIEVER = "retriever"


def rank() -> int:
    """This process's number among those that accelerate launched."""
    from torch import distributed

    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank()
    return int(os.environ.get("RANK") or 0)


def processes() -> int:
    return int(os.environ.get("WORLD_SIZE") or 1)


@dataclass(frozen=True)
class Plan:
    stages: tuple[str, ...] = READER_STAGES
    steps: int | None = None  # of each stage
    samples: int = 8
    validation: float = 0.2
    context: str = "retrieved"
    reasoning: bool | None = None  # None: if most questions have several gold passages

    def __post_init__(self) -> None:
        in_order = tuple(each for each in READER_STAGES if each in self.stages)
        if not self.stages or self.stages not in (in_order, (RETRIEVER,)):
            raise InputError(
                f"The stages can't be {','.join(self.stages)}. Give some of sft,dpo,grpo in that "
                "order, or retriever alone."
            )
        if not 0 < self.validation < 1:
            raise InputError("--validation is a share of the questions. Give one between 0 and 1.")
        if self.context not in ("retrieved", "mixed"):
            raise InputError("Training needs --context retrieved or mixed.")
