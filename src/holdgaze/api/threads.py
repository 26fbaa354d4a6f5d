"""For `async` callers. The library blocks, so its work is done on threads of its own."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Generator
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from typing import Any, ParamSpec, Self, TypeVar

from holdgaze.core.errors import HoldgazeError
from holdgaze.core.jobs import Emit, Job
from holdgaze.core.records import Answer
from holdgaze.core.stream import AnswerStream

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# A pool starts no thread until it is used. One generation fills the cores, so they take turns.
ANSWERING = ThreadPoolExecutor(1, "holdgaze-answers")
SEARCHING = ThreadPoolExecutor(2, "holdgaze-searches")


def awaitable(
    blocking: Callable[_Arguments, _Result], threads: ThreadPoolExecutor
) -> Callable[_Arguments, Coroutine[Any, Any, _Result]]:
    """Its `async` twin. Cancelling that stops a generation at its next token."""

    @wraps(blocking)
    async def twin(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        return await Job(threads, lambda _: blocking(*args, **kwargs)).result()

    return twin


class AsyncAnswerStream:
    """Go through it with `async for`, for the answer's text. `answer` then holds all of it."""

    def __init__(self, start: Callable[[], AnswerStream]) -> None:
        self._start = start
        self._answer: Answer | None = None

    def __await__(self) -> Generator[Any, None, Self]:
        """As clients' streams are opened, though nothing is done until it is iterated."""
        return asyncio.sleep(0, self).__await__()

    def __aiter__(self) -> AsyncIterator[str]:
        def work(emit: Emit) -> None:
            if self._answer:  # like any iterator, it is spent
                return
            for piece in (stream := self._start()):
                emit(piece)
            self._answer = stream.answer

        return aiter(Job(ANSWERING, work))

    @property
    def answer(self) -> Answer:
        if self._answer is None:
            raise HoldgazeError("The stream has not ended. Go through it with `async for` first.")
        return self._answer


def streaming(
    blocking: Callable[_Arguments, AnswerStream],
) -> Callable[_Arguments, AsyncAnswerStream]:
    @wraps(blocking)
    def twin(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> AsyncAnswerStream:
        return AsyncAnswerStream(lambda: blocking(*args, **kwargs))

    return twin
