"""What RAG-Token and RAG-Sequence share (Lewis et al., "Retrieval-Augmented Generation", 2020).

Each passage z gets a prompt of its own, and a prior p(z|x): the softmax of the passages' scores.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from holdgaze.core.prompt import Prompt, Task
from holdgaze.methods.method import Method
from holdgaze.methods.rag import rag_prompt
from holdgaze.models.generator import Access

if TYPE_CHECKING:
    from torch import Tensor


class Marginal(Method):
    needs = Access.LOGITS
    weighs_passages = True

    temperature: float = Field(1, gt=0, description="The passages' scores are divided by it.")

    def prompts(self, task: Task) -> list[Prompt]:
        alone = [task.keeping([source]) for source in task.sources]
        return [rag_prompt(each) for each in alone or [task]]

    def log_prior(self, task: Task, like: Tensor) -> Tensor:
        """log p(z|x), (prompts,)."""
        scores = [source.hit.score if source.hit else 0.0 for source in task.sources]
        return (like.new_tensor(scores or [0.0]) / self.temperature).log_softmax(-1)
