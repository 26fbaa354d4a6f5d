"""LanceDB's errors, which name Rust source files, as ones that name the index and a way out."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_tb

from holdgaze.core.errors import HoldgazeError, InputError, first_line
from holdgaze.core.writing import NO_ROOM, no_room

_NOT_ALLOWED = (errno.EACCES, errno.EROFS, errno.EMFILE)
_SOURCE_FILE = re.compile(r",? \S+\.rs:\d+:\d+|(?i:lance ?error)(\(\w+\))?: ")


class DamagedError(InputError):
    def __init__(self, index: object, cause: str) -> None:
        super().__init__(
            f"The index at {index} is damaged ({cause}). "
            f"Mend it with: holdgaze index --rebuild --index {index}"
        )


@contextmanager
def explained(index: object) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, ValueError) as error:
        modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
        is_from_lance = any(name.startswith(("lancedb", "pyarrow")) for name in modules)
        for code in (*NO_ROOM, *_NOT_ALLOWED) if is_from_lance else NO_ROOM:
            if (cause := os.strerror(code)) in str(error) or f"os error {code})" in str(error):
                message = f"The index at {index} can't be used ({cause}). Put that right."
                if code in NO_ROOM:
                    message = no_room(f"the index at {index}", cause)
                raise HoldgazeError(message) from error
        if not is_from_lance:
            raise
        raise DamagedError(index, _SOURCE_FILE.sub("", first_line(error))[:200]) from error
