"""What a method is."""

from collections.abc import Callable
from dataclasses import dataclass

from holdgaze.models.generator import Access
from holdgaze.prompt import Prompt, Task


@dataclass(frozen=True)
class Method:
    name: str
    prompt: Callable[[Task], Prompt]
    needs: Access = Access.TEXT
    reads_passages: bool = True
