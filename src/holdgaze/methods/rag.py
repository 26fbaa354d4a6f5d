"""Plain RAG as the MAD-RAG paper lays it out: picture, question, passages."""

from holdgaze.methods.method import Method
from holdgaze.prompt import Prompt, Task


def prompt(task: Task) -> Prompt:
    return [
        *task.picture_segments(),
        *task.question_segments(),
        *task.context_segments(),
        *task.instruction_segments(),
    ]


RAG = Method("rag", prompt)
