"""How long jobs tell their caller how far they are. The library itself draws nothing."""

from collections.abc import Callable
from typing import TypeAlias

# (what is being done, how many are done, how many there are)
Progress: TypeAlias = Callable[[str, int, int], None]


def no_progress(what: str, done: int, total: int) -> None:
    pass
