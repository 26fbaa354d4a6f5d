"""Lets one thread end another's generation, between two passes of the model."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event

_signal: ContextVar[Event | None] = ContextVar("stop", default=None)


class Stopped(BaseException):
    """As with KeyboardInterrupt, nothing that handles a model's failures may catch it."""


@contextmanager
def stop_on(signal: Event) -> Iterator[None]:
    token = _signal.set(signal)
    try:
        yield
    finally:
        _signal.reset(token)


def stop_if_asked() -> None:
    if (signal := _signal.get()) and signal.is_set():
        raise Stopped
