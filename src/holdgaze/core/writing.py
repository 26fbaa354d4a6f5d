"""Writing files so that a kill or a full disk leaves the old one, and an error names the disk."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from holdgaze.core.errors import HoldgazeError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def write_whole(file: Path, text: str) -> None:
    draft = file.with_suffix(".draft")
    try:
        draft.write_text(text and text + "\n", "utf-8", errors="replace")
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def no_room(place: object, cause: str | None) -> str:
    return f"The disk that holds {place} has no room ({cause}). Free some space, and try again."


@contextmanager
def writing_to(folder: Path | str) -> Iterator[None]:
    """Name the folder in any OSError, since that of a failed write names no file."""
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM:
            raise HoldgazeError(no_room(folder, error.strerror)) from error
        raise HoldgazeError(
            f"{folder} can't be written ({error.strerror}). Put that right, and try again."
        ) from error
