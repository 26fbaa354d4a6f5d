"""Closed book: the picture and the question, with no passages."""

from holdgaze.methods.method import Method
from holdgaze.prompt import Prompt, Task


def prompt(task: Task) -> Prompt:
    return [
        *task.picture_segments(),
        *task.question_segments(),
        *task.instruction_segments(),
    ]


CLOSED = Method("closed", prompt, reads_passages=False)
