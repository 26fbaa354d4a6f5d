"""An answer as it is written."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from holdgaze.core.records import Answer

_PARTIAL = "The answer is partial: its stream broke off. Ask again."


class AnswerStream(Iterator[str]):
    """Iterate for the answer's text. `answer` then holds it with its citations.

    Text can't be taken back, so it comes a sentence at a time, each once it has been checked.
    """

    def __init__(
        self, question: str, pieces: Iterable[str], finish: Callable[[str], Answer]
    ) -> None:
        self.question = question  # as it was searched for
        self._pieces, self._finish = iter(pieces), finish
        self._text, self._was_broken = "", False
        self._answer: Answer | None = None

    def __next__(self) -> str:
        try:
            piece = next(self._pieces)
        except StopIteration:
            raise
        except BaseException:  # Ctrl-C too: the generator can't be taken up again
            self._was_broken = True
            raise
        self._text += piece
        return piece

    @property  # in Python 3.11, a cached one would have all threads' answers wait on one lock
    def answer(self) -> Answer:
        """The whole answer. Whatever has not been streamed yet is generated now."""
        if self._answer is None:
            for _ in self:
                pass
            whole = self._finish(self._text)
            self._answer = replace(whole, notes=[*[_PARTIAL] * self._was_broken, *whole.notes])
        return self._answer
