"""Each stage's time, as a log record and as an OpenTelemetry span.

A span goes nowhere unless the program has set up a tracer. Neither holds any of the user's text.
"""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from opentelemetry import trace

_Item = TypeVar("_Item")
_log = logging.getLogger("holdgaze")
_tracer = trace.get_tracer("holdgaze")


class Stage:
    """For work that is done in several steps, between which the caller's own code runs."""

    def __init__(self, name: str) -> None:
        self._name, self._started = name, time.perf_counter()
        self._span = _tracer.start_span(f"holdgaze.{name}")
        self._facts: dict[str, str | float] = {}

    def note(self, **facts: str | float) -> None:
        self._facts |= facts
        self._span.set_attributes({f"holdgaze.{name}": value for name, value in facts.items()})

    @contextmanager
    def step(self) -> Iterator[None]:
        """Stages that start in it are this one's children. A failure ends it."""
        try:
            # An error's message may quote the user's text.
            with trace.use_span(self._span, record_exception=False, set_status_on_exception=False):
                yield
        except BaseException as error:
            self._span.set_status(trace.StatusCode.ERROR, type(error).__name__)
            self.end()
            raise

    def steps(self, items: Iterable[_Item]) -> Iterator[_Item]:
        """Making each item is a step, and it ends with the last."""
        rest = iter(items)
        try:
            while True:
                with self.step():
                    following = [*islice(rest, 1)]
                if not following:
                    return
                yield following[0]
        finally:
            self.end()

    def end(self) -> None:
        if self._started:
            seconds, self._started = time.perf_counter() - self._started, 0
            facts = "".join(f" {name}={value}" for name, value in self._facts.items())
            _log.debug("%s took %.3f s%s", self._name, seconds, facts)
            self._span.end()


@contextmanager
def stage(name: str) -> Iterator[Stage]:
    with (own := Stage(name)).step():
        yield own
    own.end()
