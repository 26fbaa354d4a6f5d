"""The question on both sides of the passages: MAD-RAG's prompt, without its mixing."""

from holdgaze.methods.method import Method
from holdgaze.prompt import Prompt, Task


def prompt(task: Task) -> Prompt:
    return [
        *task.picture_segments(),
        *task.question_segments(),
        *task.context_segments(),
        *task.question_segments(),
        *task.instruction_segments(),
    ]


DUAL = Method("dual", prompt)
