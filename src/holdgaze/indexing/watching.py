"""Waiting for changes under the indexed folders."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from threading import Event

from watchfiles import Change, watch

from holdgaze.core.settings import Settings
from holdgaze.indexing.walk import IGNORE_FILE, is_ignored, own_folders

_QUIET_MS = 500  # a program saves in several steps, and a copy takes a while
_LONGEST_WAIT_MS = 10_000  # for that quiet, which a log that is being written never has
_ROOTS_MS = 2_000  # between looks at which folders there are


def changed_roots(
    roots: Callable[[], Collection[Path]], settings: Settings, stop: Event
) -> Iterator[list[Path]]:
    """The roots that may need a sync, whenever there are any, until `stop` is set.

    A root is given when it begins to be watched, so that no change before that is missed.
    """
    ours = own_folders(settings, settings.index)

    def present() -> list[Path]:
        return sorted(root for root in roots() if root.exists())

    def roots_of(file: Path) -> list[Path]:
        if any(map(file.is_relative_to, ours)):
            return []
        return [
            root
            for root in watched
            if file.is_relative_to(root)
            and (file.name == IGNORE_FILE or not is_ignored(file, root, settings.ignore))
        ]

    while not stop.is_set():
        if not (watched := present()):
            stop.wait(_ROOTS_MS / 1000)
            continue
        due = set(watched)
        for events in _events(watched, stop):
            due.update(root for _, path in events for root in roots_of(Path(path)))
            if ready := due and sorted(due.intersection(present())):
                yield ready
            due.clear()
            # A folder that was deleted and made again is another to the system.
            if present() != watched or any(Path(path) in watched for _, path in events):
                break


def _events(roots: list[Path], stop: Event) -> Iterator[set[tuple[Change, str]]]:
    """Polling is for where the system has no more watches to give."""
    for force_polling in (None, True):
        try:
            yield from watch(
                *roots,
                watch_filter=None,
                debounce=_LONGEST_WAIT_MS,
                step=_QUIET_MS,
                stop_event=stop,
                rust_timeout=_ROOTS_MS,
                yield_on_timeout=True,
                force_polling=force_polling,
                poll_delay_ms=_ROOTS_MS,
                ignore_permission_denied=True,
            )
            return
        except FileNotFoundError:
            return
        except OSError:
            if force_polling:
                raise
