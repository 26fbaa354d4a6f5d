"""The question after the passages, as most RAG frameworks have it."""

from holdgaze.methods.method import Method
from holdgaze.prompt import Prompt, Task


class Swap(Method):
    name = "swap"

    def prompts(self, task: Task) -> list[Prompt]:
        return [
            [
                *task.picture_segments(),
                *task.context_segments(),
                *task.question_segments(),
                *task.instruction_segments(),
            ]
        ]
