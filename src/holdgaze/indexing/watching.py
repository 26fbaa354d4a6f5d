"""Keeping the index matching its folders, for as long as a process runs.

What decides is a look at the folders. The system's events only say when to look, since they are
silent past inotify's limit, on a network drive and after a remount.
"""

import logging
import time
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from watchfiles import watch

from holdgaze.core.errors import HoldgazeError, first_line
from holdgaze.core.records import FileReport
from holdgaze.core.settings import Settings
from holdgaze.indexing import changes
from holdgaze.indexing.absence import mount_points
from holdgaze.indexing.walk import IGNORE_FILE, is_ignored, own_folders, walk

_log = logging.getLogger(__name__)
_QUIET_MS = 500  # a program saves in several steps, and a copy takes a while
_LONGEST_WAIT_MS = 10_000  # for that quiet, which a log that is being written never has
_TICK_SECONDS = 2.0
_LOOK_SECONDS = 60.0  # between looks that no event has asked for, while events arrive
_LOOKING_SHARE = 0.05  # of the time, at most, for those looks
_RETRY_SECONDS = 30.0, 3600.0  # the first wait after a failure, which doubles, and the longest
_TIDY_SECONDS = 60.0


@dataclass
class _Root:
    state: int | None = None  # of its files, at the last look
    next_look: float = 0
    retry_wait: float = 0
    next_retry: float = float("inf")


class Watcher:
    """`sync` is called for the roots that have changed, and `tidy` each minute."""

    def __init__(
        self,
        roots: Callable[[], Collection[Path]],
        sync: Callable[[list[Path]], Sequence[FileReport]],
        tidy: Callable[[], None],
        settings: Settings,
    ) -> None:
        self._list_roots, self._sync, self._tidy = roots, sync, tidy
        self._ignore, self._ours = settings.ignore, own_folders(settings, settings.index)
        self._roots: dict[Path, _Root] = {}
        self._is_polling = False
        self._next_tidy = time.monotonic() + _TIDY_SECONDS
        self.fault: str | None = None  # why the last changes are not in the index

    def run(self, stop: Event) -> None:
        """Go on until `stop` is set, whatever fails."""
        while not stop.is_set():
            try:
                self._watch(stop)
            except Exception as error:
                if not stop.is_set():
                    self._fail(error)
                    self._roots = {}  # so that each is synced again
                    stop.wait(_RETRY_SECONDS[0])

    def _watch(self, stop: Event) -> None:
        """Watch until there are other roots, or other directories or drives in their place."""
        identities, _ = layout = self._layout()
        self._roots = {root: self._roots.get(root, _Root()) for root in identities}
        touched = set(self._roots)  # as they may have been before the watch began
        with closing(self._events([root for root in touched if identities[root]], stop)) as events:
            for files in events:
                touched.update(root for file in files for root in self._roots_of(file))
                if self._layout() != layout:
                    return
                self._step(touched)
                touched.clear()
                if not self._roots.keys().isdisjoint(files):  # which may have been made anew
                    return

    def _layout(self) -> tuple[dict[Path, tuple[int, int] | None], set[str]]:
        return {root: _identity(root) for root in self._list_roots()}, mount_points()

    def _step(self, touched: Collection[Path]) -> None:
        if due := sorted(root for root in self._roots if self._is_due(root, root in touched)):
            try:
                stale = [Path(each.path) for each in self._sync(due) if each.status == "stale"]
                failed = {root for root in due if any(e.is_relative_to(root) for e in stale)}
                self.fault = None
            except HoldgazeError as error:
                failed = set(due)
                self._fail(error)
            for root in due:
                self._plan_retry(self._roots[root], has_failed=root in failed)
        if time.monotonic() >= self._next_tidy:
            self._next_tidy = time.monotonic() + _TIDY_SECONDS
            self._tidy()

    def _is_due(self, root: Path, is_touched: bool) -> bool:
        watched, started = self._roots[root], time.monotonic()
        is_retry = started >= watched.next_retry
        if not (is_touched or is_retry or started >= watched.next_look):
            return False
        before = watched.state
        found = walk(root, self._ignore, self._ours)
        files = tuple((each.path, each.error, changes.stamp(each.file, ())) for each in found)
        watched.state = hash((_identity(root), files))
        wait = _TICK_SECONDS if self._is_polling else _LOOK_SECONDS
        watched.next_look = started + max(wait, (time.monotonic() - started) / _LOOKING_SHARE)
        return is_retry or watched.state != before

    def _plan_retry(self, watched: _Root, *, has_failed: bool) -> None:
        first, longest = _RETRY_SECONDS
        watched.retry_wait = min(max(2 * watched.retry_wait, first), longest) if has_failed else 0
        watched.next_retry = time.monotonic() + (watched.retry_wait or float("inf"))

    def _fail(self, error: Exception) -> None:
        cause = str(error) if isinstance(error, HoldgazeError) else f"{first_line(error)}."
        if (fault := f"The folders' changes are not indexed yet. {cause}") != self.fault:
            _log.warning("%s", fault)
        self.fault = fault

    def _roots_of(self, file: Path) -> list[Path]:
        if any(map(file.is_relative_to, self._ours)):
            return []
        return [
            root
            for root in self._roots
            if file.is_relative_to(root)
            and (file.name == IGNORE_FILE or not is_ignored(file, root, self._ignore))
        ]

    def _events(self, roots: Sequence[Path], stop: Event) -> Generator[set[Path], None, None]:
        """Give the paths that have changed, or none, at least once a tick."""
        was_polling, self._is_polling = self._is_polling, False
        try:
            if roots:
                for events in watch(
                    *roots,
                    watch_filter=None,
                    debounce=_LONGEST_WAIT_MS,
                    step=_QUIET_MS,
                    stop_event=stop,
                    rust_timeout=int(1000 * _TICK_SECONDS),
                    yield_on_timeout=True,
                    ignore_permission_denied=False,  # True would hide every error
                ):
                    yield {Path(path) for _, path in events}
        except (OSError, RuntimeError, UnicodeError) as error:
            self._is_polling = True
            if not was_polling:
                cause = first_line(error)
                _log.warning("The system can't report changes (%s), so they are polled for.", cause)
            yield set(roots)
        while not stop.wait(_TICK_SECONDS):
            yield set()


def _identity(root: Path) -> tuple[int, int] | None:
    try:
        status = root.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
