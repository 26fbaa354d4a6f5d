"""What a method is."""

from collections.abc import Iterator
from typing import ClassVar, cast

from pydantic import BaseModel, ConfigDict

from holdgaze.core.prompt import Prompt, Task
from holdgaze.models.generator import Access, Generator, Reading
from holdgaze.models.local import LocalReading


class Method(BaseModel):
    """A way to answer a `Task`. Its fields are its options, as in `cad:strength=0.5`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: ClassVar[str]
    needs: ClassVar[Access] = Access.TEXT
    needs_picture: ClassVar[bool] = False
    reads_passages: ClassVar[bool] = True
    weighs_passages: ClassVar[bool] = False  # by what search knows of them

    def settle(self, generator: Generator, task: Task, *, may_drop: bool) -> tuple["Method", Task]:
        """The method that runs in its name, and the task with the passages that it will read."""
        return self, task if self.reads_passages else task.keeping([])

    def prompts(self, task: Task) -> list[Prompt]:
        """All that it reads, the main prompt first. Each must fit the model's window."""
        raise NotImplementedError

    def reply(self, reading: Reading, task: Task) -> Iterator[str]:
        if self.needs is Access.TEXT:
            return reading.reply(self.prompts(task)[0], task.max_new_tokens)
        local = cast(LocalReading, reading)
        return local.text(self.tokens(local, task))

    def tokens(self, reading: LocalReading, task: Task) -> Iterator[int]:
        return reading.greedy_tokens(self.prompts(task)[0], task.max_new_tokens)

    def __str__(self) -> str:
        """As `find_method` reads it, with the options that are not at their defaults."""
        options = self.model_dump(exclude_defaults=True)
        return ":".join([self.name, *(f"{key}={value}".lower() for key, value in options.items())])
