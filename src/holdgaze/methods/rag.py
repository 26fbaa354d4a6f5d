"""Plain RAG as the MAD-RAG paper lays it out: picture, question, passages."""

from holdgaze.core.prompt import Prompt, Task
from holdgaze.methods.method import Method


def rag_prompt(task: Task, noise: int = 0) -> Prompt:
    return [
        *task.opening_segments(noise),
        *task.question_segments(),
        *task.context_segments(),
        *task.instruction_segments(),
    ]


class Rag(Method):
    name = "rag"

    def prompts(self, task: Task) -> list[Prompt]:
        return [rag_prompt(task)]
