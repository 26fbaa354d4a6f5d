"""An answer as it is written, and the finished record."""

import time
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from holdgaze.answer.citations import cite, say_the_same
from holdgaze.answer.inquiry import Inquiry
from holdgaze.methods import Method
from holdgaze.methods.closed import Closed
from holdgaze.records import Answer


class AnswerStream(Iterator[str]):
    """Iterate for the answer's text, piece by piece. `answer` then holds it with its citations."""

    def __init__(self, inquiry: Inquiry, method: Method, started: float) -> None:
        self._inquiry = inquiry
        self._method = method
        self._started = started
        self._fitted = inquiry.fit(method)
        self._pieces = inquiry.reply(self._fitted)
        self._text = ""

    def __next__(self) -> str:
        piece = next(self._pieces)
        self._text += piece
        return piece

    @cached_property
    def answer(self) -> Answer:
        """The whole answer. Whatever has not been streamed yet is generated now."""
        self._text += "".join(self._pieces)
        notes = list(self._fitted.notes)
        if self._inquiry.reading.was_cut:
            notes.append("The answer was cut short. Raise the max_new_tokens setting for more.")
        citations = cite(self._text, self._inquiry.question, self._fitted.passages)
        basis: Literal["documents", "picture", "none"] = "none"
        if citations:
            basis = "documents"
        elif self._picture_alone_gives_it():
            basis = "picture"
        return Answer(
            answer=self._text,
            abstained=not self._text,
            basis=basis,
            citations=citations,
            passages=self._fitted.passages,
            method=str(self._method),
            ran=str(self._fitted.method),
            model=self._inquiry.model,
            seconds=round(time.perf_counter() - self._started, 2),
            notes=notes,
        )

    def _picture_alone_gives_it(self) -> bool:
        if not (self._inquiry.task.pictures and self._text):
            return False
        if not self._fitted.passages:
            return True
        closed_book = "".join(self._inquiry.reply(self._inquiry.fit(Closed())))
        return say_the_same(self._inquiry.question, closed_book, self._text)
