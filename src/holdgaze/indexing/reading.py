"""Running the readers in worker processes, so that no file can hang or crash the run.

The workers are plain subprocesses. Those of `multiprocessing` import the caller's script again,
which breaks every script that calls `sync` outside an `if __name__ == "__main__"`.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import LifoQueue
from threading import Lock
from typing import Any

from holdgaze import readers
from holdgaze.core.errors import first_line
from holdgaze.core.records import Document, Unread
from holdgaze.indexing import worker
from holdgaze.models import hardware
from holdgaze.readers.own import OwnReaders

# Each may hold the OCR models, about 1 GB.
_MOST_WORKERS = 4
# So much is read ahead, to keep the workers busy while a batch is embedded.
_AHEAD_FILES, _AHEAD_BYTES = 256, 16 * 2**20
_POLL_SECONDS = 0.5
_NONE: OwnReaders = {}


class _Worker:
    """Started on first use, and again after a file has killed it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._is_killed = False

    def read(self, file: Path, options: dict[str, Any], timeout: float) -> Document | Unread:
        if self._is_killed:
            return Unread("failed", "The run was stopped.")
        process = self._process = self._process or subprocess.Popen(
            # -P: a `json.py` among the user's files must not be imported.
            [sys.executable, "-P", "-m", "holdgaze.indexing.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ
            | {
                "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
                "HOLDGAZE_DEVICE": hardware.chosen(),
            },
        )
        assert process.stdin
        assert process.stdout
        try:
            pickle.dump((file, options, timeout), process.stdin)
            process.stdin.flush()
            result: Document | Unread = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            timed_out = process.wait() == worker.TIMED_OUT
            self.stop()
            if timed_out:
                return Unread("failed", "Reading it took too long. Raise the read_timeout setting.")
            return Unread(
                "failed", "Its reader crashed or ran out of memory. Save it again, or split it."
            )
        return result

    def kill(self) -> None:
        self._is_killed = True
        if process := self._process:
            process.kill()

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(OSError), process:
                process.kill()


def _read_here(read: Callable[[Path], Document], file: Path) -> Document | Unread:
    try:
        return worker.with_stored_tables(read(file))
    except Exception as error:
        return Unread("failed", f"Its reader failed ({first_line(error)}).")


def _size(file: Path) -> int:
    with suppress(OSError):  # its reader will say what is wrong
        return file.stat().st_size
    return 0


class Workers:
    """The processes of one run. Close it to end them.

    `meanwhile` is called, in the caller's thread, while it waits for a slow file.
    """

    def __init__(self, meanwhile: Callable[[], None] = lambda: None) -> None:
        self._meanwhile = meanwhile
        self._all = [_Worker() for _ in range(min(os.cpu_count() or 1, _MOST_WORKERS))]
        self._idle: LifoQueue[_Worker] = LifoQueue()
        for each in self._all:
            self._idle.put(each)
        self._threads = ThreadPoolExecutor(len(self._all))
        # Recordings take turns in a worker of their own: its models fill the cores and the memory.
        self._watcher, self._turn = _Worker(), Lock()
        self._all.append(self._watcher)

    def read_all(
        self, files: Sequence[tuple[Path, dict[str, Any]]], timeout: float, own: OwnReaders = _NONE
    ) -> Iterator[Document | Unread]:
        """Each file's result in turn, read with its options. Reading stays a bounded way ahead.

        `own` readers can't be sent to a process, so they run in this one, in the caller's thread.
        """
        under_way: deque[tuple[Callable[[], Document | Unread], int]] = deque()
        for file, options in files:
            if (suffix := file.suffix.lower()) in own:
                result = partial(_read_here, own[suffix], file)
            else:
                reading = self._threads.submit(self._read, file, options, timeout)
                result = partial(self._awaited, reading)
            under_way.append((result, _size(file)))
            while len(under_way) > 2 * len(self._all) and (
                len(under_way) > _AHEAD_FILES or sum(size for _, size in under_way) > _AHEAD_BYTES
            ):
                yield under_way.popleft()[0]()
        while under_way:
            yield under_way.popleft()[0]()

    def _awaited(self, reading: Future[Document | Unread]) -> Document | Unread:
        while not wait([reading], _POLL_SECONDS).done:
            self._meanwhile()
        return reading.result()

    def _read(self, file: Path, options: dict[str, Any], timeout: float) -> Document | Unread:
        if readers.reader_for(file) == "recording":
            with self._turn:
                return self._watcher.read(file, options, timeout)
        free = self._idle.get()
        try:
            return free.read(file, options, timeout)
        finally:
            self._idle.put(free)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for each in self._all:
            each.kill()
        self._threads.shutdown()
        for each in self._all:
            each.stop()
