"""An answer as it is written."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from holdgaze.records import Answer


class AnswerStream(Iterator[str]):
    """Iterate for the answer's text. `answer` then holds it with its citations.

    Text can't be taken back, so it comes a sentence at a time, each once it has been checked.
    """

    def __init__(
        self, question: str, pieces: Iterable[str], finish: Callable[[str], Answer]
    ) -> None:
        self.question = question  # as it was searched for
        self._pieces, self._finish = iter(pieces), finish
        self._text = ""

    def __next__(self) -> str:
        piece = next(self._pieces)
        self._text += piece
        return piece

    @cached_property
    def answer(self) -> Answer:
        """The whole answer. Whatever has not been streamed yet is generated now."""
        self._text += "".join(self._pieces)
        return self._finish(self._text)
