"""Closed book: the picture and the question, with no passages."""

from holdgaze.core.prompt import Prompt, Task
from holdgaze.methods.method import Method
from holdgaze.methods.rag import rag_prompt


def closed_prompt(task: Task) -> Prompt:
    return rag_prompt(task.keeping([]))


class Closed(Method):
    name = "closed"
    reads_passages = False

    def prompts(self, task: Task) -> list[Prompt]:
        return [closed_prompt(task)]
