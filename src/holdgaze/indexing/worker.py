"""The worker process: a path in, a document or a reason out, over its standard streams."""

import faulthandler
import gc
import os
import pickle
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from holdgaze import readers
from holdgaze.core.errors import HoldgazeError, TooLargeError, first_line
from holdgaze.core.records import Document, Unread
from holdgaze.core.telemetry import silence_telemetry
from holdgaze.readers import limits

TIMED_OUT = 1  # faulthandler's exit status
VANISHED = "It was moved or deleted during the run."
_CRASHED = 70
# A scanned page takes seconds, so each page, or second of video, adds this share of the timeout.
_SHARE_A_PAGE = 0.1


def _read(file: Path, options: dict[str, Any], timeout: float) -> Document | Unread:
    # faulthandler's watchdog ends the process even inside native code, or with its parent gone.
    try:
        faulthandler.dump_traceback_later(timeout, exit=True)
        if pages := readers.workload(file):
            faulthandler.dump_traceback_later(timeout * (1 + _SHARE_A_PAGE * pages), exit=True)
        return with_stored_tables(readers.read(file, **options))
    except Exception as error:
        return _unread(file, error)
    finally:
        faulthandler.cancel_dump_traceback_later()


def _unread(file: Path, error: Exception) -> Unread:
    if not file.exists():
        return Unread("failed", VANISHED)
    if isinstance(error, HoldgazeError):
        reason = str(error).replace(str(file), "It")
        return Unread("skipped" if isinstance(error, TooLargeError) else "failed", reason)
    if isinstance(error, RecursionError):
        return Unread("skipped", f"It nests over {limits.NESTING} levels deep. Flatten it.")
    # Parsers fail on damaged files in every way there is.
    return Unread("failed", f"It can't be read ({first_line(error)}). Open it and save it again.")


def with_stored_tables(document: Document) -> Document:
    """As Parquet they are a small part of the size, in the process that holds the models."""
    if not document.tables:
        return document
    from holdgaze.store import stored_table

    return replace(document, tables=(), stored_tables=[*map(stored_table, document.tables)])


def collect_seldom() -> None:
    """A parser makes millions of objects, and few are garbage."""
    gc.set_threshold(50_000)


def _serve() -> None:
    silence_telemetry()
    collect_seldom()
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not land among the results
    with suppress(EOFError):
        while True:
            pickle.dump(_read(*pickle.load(sys.stdin.buffer)), results)
            results.flush()


if __name__ == "__main__":
    try:
        _serve()
    except BaseException:
        sys.exit(_CRASHED)
