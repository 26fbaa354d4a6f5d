"""Which turns are being answered, by any server that shares the conversations.

A server holds a file's lock while it answers. The system lets go of it if the server dies.
"""

from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

_PROBE_SECONDS = 0.1  # `is_taken` holds a free lock for a moment


class Claims:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._own: dict[int, BaseFileLock] = {}

    def take(self, turn: int) -> bool:
        """Claim a turn for this server, unless another has it."""
        if turn not in self._own:
            lock = FileLock(self._file(turn), thread_local=False)
            with suppress(Timeout):
                lock.acquire(_PROBE_SECONDS)
                self._own[turn] = lock
        return turn in self._own

    def release(self, turn: int) -> None:
        if lock := self._own.pop(turn, None):
            with suppress(OSError):  # Windows deletes it as it is released, and not before
                self._file(turn).unlink()
            lock.release()

    def is_taken(self, turn: int) -> bool:
        if not self._file(turn).exists():
            return False
        try:
            with FileLock(self._file(turn), blocking=False):
                return False
        except Timeout:
            return True

    def _file(self, turn: int) -> Path:
        return self._folder / f"{turn}.lock"
