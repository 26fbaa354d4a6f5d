"""The question after the passages, as most RAG frameworks have it."""

from holdgaze.core.prompt import Prompt, Task
from holdgaze.methods.method import Method


class Swap(Method):
    name = "swap"

    def prompts(self, task: Task) -> list[Prompt]:
        return [
            [
                *task.opening_segments(),
                *task.context_segments(),
                *task.question_segments(),
                *task.instruction_segments(),
            ]
        ]
