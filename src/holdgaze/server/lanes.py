"""The library blocks, so each kind of work has threads of its own and a bounded queue.

A long generation then delays other generations, and nothing else.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import BoundedSemaphore
from typing import TypeVar

from holdgaze.core.errors import HoldgazeError
from holdgaze.core.jobs import Emit, Job
from holdgaze.models.pool import return_freed_memory

_Result = TypeVar("_Result")


class BusyError(HoldgazeError):
    """A queue is full."""


class Places:
    def __init__(self, doing: str, count: int) -> None:
        self._doing, self._free = doing, BoundedSemaphore(count)
        self.leave = self._free.release

    def take(self) -> None:
        if not self._free.acquire(blocking=False):
            raise BusyError(f"The queue for {self._doing} is full. Try again in a few seconds.")

    @contextmanager
    def one(self) -> Iterator[None]:
        self.take()
        try:
            yield
        finally:
            self.leave()


class Lane:
    def __init__(self, doing: str, threads: int, queue_length: int) -> None:
        self._threads = ThreadPoolExecutor(threads, f"holdgaze-{doing}")
        self._places = Places(doing, threads + queue_length)

    def start(self, work: Callable[[Emit], _Result]) -> Job[_Result]:
        self._places.take()

        def then_tidy(emit: Emit) -> _Result:
            try:
                return work(emit)
            finally:
                return_freed_memory()

        return Job(self._threads, then_tidy, self._places.leave)

    async def run(self, work: Callable[[], _Result]) -> _Result:
        return await self.start(lambda _: work()).result()


class Lanes:
    def __init__(self, queue_length: int, answers_at_once: int) -> None:
        self.answering = Lane("answers", answers_at_once, queue_length)
        self.searching = Lane("searches", 2, queue_length)
        self.embedding = Lane("embeddings", 1, queue_length)
        self.indexing = Lane("indexing", 1, queue_length)
        self.uploading = Places("uploads", 1 + queue_length)  # taken before the body is read
        self.reading = Lane("files", 2, 4 * queue_length)  # a page asks for several at a time
