"""The question on both sides of the passages: MAD-RAG's prompt, without its mixing."""

from holdgaze.core.prompt import Prompt, Task, dual_prompt
from holdgaze.methods.method import Method


class Dual(Method):
    name = "dual"

    def prompts(self, task: Task) -> list[Prompt]:
        return [dual_prompt(task)]
