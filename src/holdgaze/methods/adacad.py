"""AdaCAD (Wang et al., "Adaptively Decoding to Balance Conflicts", 2025).

As `cad`, but at each step a is the Jensen-Shannon divergence of the two streams: the contrast is
strong only where the passages and the model's memory disagree.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pydantic import Field

from holdgaze.core.prompt import Prompt, Task
from holdgaze.methods.closed import closed_prompt
from holdgaze.methods.logits import contrast, divergence
from holdgaze.methods.method import Method
from holdgaze.methods.rag import rag_prompt
from holdgaze.models.generator import Access
from holdgaze.models.local import Branch, LocalReading

if TYPE_CHECKING:
    from torch import Tensor


class AdaCad(Method):
    name = "adacad"
    needs = Access.LOGITS

    floor: float = Field(0, ge=0, description="The least a. Its authors use 0.3 for long text.")
    ceiling: float = Field(1, ge=0, description="The greatest a. 0 gives `rag`.")

    def prompts(self, task: Task) -> list[Prompt]:
        return [rag_prompt(task), closed_prompt(task)]

    def tokens(self, reading: LocalReading, task: Task) -> Iterator[int]:
        return reading.decode(reading.branches(self.prompts(task)), self._rule, task.max_new_tokens)

    def _rule(self, both: Sequence[Branch]) -> Tensor:
        informed, closed = (branch.logits for branch in both)
        strength = min(max(float(divergence(informed, closed)), self.floor), self.ceiling)
        return contrast(informed, closed, strength)
