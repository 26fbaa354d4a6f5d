"""Visual contrastive decoding (Leng et al., "Mitigating Object Hallucinations", 2024).

It decodes (1 + a)·l(picture) − a·l(noised picture), among the tokens that the first finds likely.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pydantic import Field

from holdgaze.core.prompt import Prompt, Task
from holdgaze.methods.logits import contrast, plausible
from holdgaze.methods.method import Method
from holdgaze.methods.rag import rag_prompt
from holdgaze.models.generator import Access
from holdgaze.models.local import Branch, LocalReading

if TYPE_CHECKING:
    from torch import Tensor


class Vcd(Method):
    name = "vcd"
    needs = Access.LOGITS
    needs_picture = True

    strength: float = Field(1, ge=0, description="a. 0 gives `rag`.")
    cut: float = Field(0.1, ge=0, le=1, description="β, the least share of the top probability.")
    noise: int = Field(500, ge=1, le=999, description="The diffusion step, of 1,000.")

    def prompts(self, task: Task) -> list[Prompt]:
        return [rag_prompt(task), rag_prompt(task, self.noise)]

    def tokens(self, reading: LocalReading, task: Task) -> Iterator[int]:
        return reading.decode(reading.branches(self.prompts(task)), self._rule, task.max_new_tokens)

    def _rule(self, both: Sequence[Branch]) -> Tensor:
        clear, noised = (branch.logits for branch in both)
        return plausible(contrast(clear, noised, self.strength), clear, self.cut)
