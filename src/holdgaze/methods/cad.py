"""Context-aware decoding (Shi et al., "Trusting Your Evidence", 2023).

With l_c and l_p the logits with and without the passages, it decodes (1 + a)·l_c − a·l_p.
"""

from collections.abc import Iterator

from pydantic import Field

from holdgaze.core.prompt import Prompt, Task
from holdgaze.methods.closed import closed_prompt
from holdgaze.methods.logits import contrast
from holdgaze.methods.method import Method
from holdgaze.methods.rag import rag_prompt
from holdgaze.models.generator import Access
from holdgaze.models.local import LocalReading


class Cad(Method):
    name = "cad"
    needs = Access.LOGITS

    strength: float = Field(1, ge=0, description="a. 0 gives `rag`.")

    def prompts(self, task: Task) -> list[Prompt]:
        return [rag_prompt(task), closed_prompt(task)]

    def tokens(self, reading: LocalReading, task: Task) -> Iterator[int]:
        return reading.decode(
            reading.branches(self.prompts(task)),
            lambda both: contrast(both[0].logits, both[1].logits, self.strength),
            task.max_new_tokens,
        )
