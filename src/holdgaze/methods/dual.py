"""The question on both sides of the passages: MAD-RAG's prompt, without its mixing."""

from holdgaze.core.prompt import Mix, Prompt, Task
from holdgaze.methods.method import Method


def dual_prompt(task: Task, mix: Mix | None = None) -> Prompt:
    return [
        *task.opening_segments(),
        *task.question_segments(),
        *task.context_segments(),
        *task.question_segments(mix),
        *task.instruction_segments(),
    ]


class Dual(Method):
    name = "dual"

    def prompts(self, task: Task) -> list[Prompt]:
        return [dual_prompt(task)]
