"""Requests to the OpenVINO engine, of which any that are under way share its steps.

The engine has a process of its own, since it holds Python's GIL through each step. It steps only
while a caller waits for tokens, so a lone answer has the cores to itself when it is being verified.
"""

import os
import pickle
import subprocess
import sys
import weakref
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import count
from tempfile import TemporaryFile
from threading import Lock
from typing import Any, NamedTuple

from holdgaze.core.errors import HoldgazeError
from holdgaze.core.stopping import stop_if_asked
from holdgaze.models.lockstep import together

_STOP_CHECK_SECONDS = 0.05


class Output(NamedTuple):
    ids: list[int]
    log_probabilities: list[float]
    is_last: bool
    error: str | None


class Batcher:
    def __init__(self, **setup: Any) -> None:
        self._setup = setup
        self._lock, self._numbers = Lock(), count()
        self._outputs: dict[int, deque[Output]] = {}  # by request, for as long as it is wanted
        self._unsent: dict[int, Any] = {}
        # On a thread, so that Ctrl-C or a stop never leaves an exchange half done.
        self._exchanges = ThreadPoolExecutor(1, "holdgaze-engine")
        self._step: Future[None] | None = None
        self._process = _Process(setup)

    def generate(
        self, prompt: Sequence[int], held_to: dict[str, str] | None, **config: Any
    ) -> Generator[Output, None, None]:
        """Yield a request's outputs. The arguments are those of `worker.Engine.add`."""
        with self._lock:
            outputs = self._outputs[number := next(self._numbers)] = deque()
            self._unsent[number] = list(prompt), held_to, config
        try:
            while True:
                while not outputs:
                    together(self._advance, [number])
                if (output := outputs.popleft()).error:
                    raise HoldgazeError(output.error)
                yield output
                if output.is_last:
                    return
        finally:
            # With no lock: the collector may close a stream on a thread that holds it.
            self._outputs.pop(number)
            self._unsent.pop(number, None)

    def _advance(self, waiting: Sequence[int]) -> list[None]:
        """Wait for a step: the one under way, or else a new one."""
        with self._lock:
            if not self._step or self._step.done():
                self._step = self._exchanges.submit(self._exchange)
            step = self._step
        while not wait([step], _STOP_CHECK_SECONDS).done:
            stop_if_asked()
        stop_if_asked()
        step.result()
        return [None] * len(waiting)

    def _exchange(self) -> None:
        with self._lock:
            new, self._unsent, wanted = self._unsent, {}, set(self._outputs)
        if self._process.has_failed:
            self._process = _Process(self._setup)
        try:
            outputs = [(number, Output(*rest)) for number, *rest in self._process.ask(new, wanted)]
        except HoldgazeError as error:
            outputs = [(number, Output([], [], True, str(error))) for number in wanted]
        for number, output in outputs:
            self._outputs.get(number, deque()).append(output)


class _Process:
    """The worker. It ends with this object, or when this process does."""

    def __init__(self, setup: dict[str, Any]) -> None:
        self._folder, self.has_failed = setup["folder"], False
        self._log = TemporaryFile()  # noqa: SIM115
        self._child: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", "holdgaze.models.openvino.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        weakref.finalize(self, _end, self._child, self._log)
        self._send(setup)

    def ask(self, *message: Any) -> Any:
        try:
            self._send(message)
            return pickle.load(self._child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            self.has_failed = True
            raise HoldgazeError(self._last_words()) from error

    def _send(self, message: Any) -> None:
        pickle.dump(message, self._child.stdin)
        self._child.stdin.flush()

    def _last_words(self) -> str:
        status = self._child.wait()
        self._log.seek(0)
        if status < 0:
            return f"The LLM's engine was ended by signal {-status}. Is there enough free memory?"
        cause = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"OpenVINO failed ({cause[:200]}). If {self._folder} is damaged, delete it."


def _end(child: subprocess.Popen[bytes], log: Any) -> None:
    with suppress(OSError), log, child:
        child.kill()
