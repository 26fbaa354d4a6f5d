"""Putting a new version of a file in its place, on disk and in the index, or in neither."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from holdgaze.core.errors import InputError
from holdgaze.core.progress import Progress
from holdgaze.core.records import FileReport
from holdgaze.core.settings import Settings
from holdgaze.core.writing import writing_to
from holdgaze.indexing.reconcile import Reconciler
from holdgaze.indexing.walk import Found, is_ignored, path_text
from holdgaze.indexing.writer import writing
from holdgaze.store import Store, sources


def place(
    store: Store, draft: Path, target: Found, settings: Settings, progress: Progress
) -> list[FileReport]:
    """Index `draft` as the target, in one commit, and move it there. It must give a passage.

    The target's report comes first, and then its members'.
    """
    if is_ignored(target.file, target.root, settings.ignore):
        raise InputError("An ignore rule leaves it out.")
    with writing(store, settings) as (store, manifest):
        run = Reconciler(store, manifest, settings, {}, in_one_commit=True)
        run.read_as(draft, target, progress)
        if not any(each.passages and each.status != "stale" for each in run.reports):
            reasons = (each.reason for each in run.reports)
            raise InputError(next(filter(None, reasons), "It has no text."))
        run.note_stale()
        sources.note_uploads(store, path_text(target.root))
        with _moving(draft, target.file):
            run.writer.commit()
        store.tidy()
    return run.reports


@contextmanager
def _moving(draft: Path, file: Path) -> Iterator[None]:
    """Move a new file before the commit, and a replacement after it, which takes no more room."""
    if file.exists():
        yield
        with writing_to(file.parent):
            draft.replace(file)
        return
    try:
        with writing_to(file.parent):
            file.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(file)
        yield
    except BaseException:
        with suppress(OSError):
            file.unlink()
        raise
