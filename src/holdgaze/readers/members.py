"""The files inside an archive, a mailbox or a message."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from io import BytesIO
from pathlib import Path, PurePosixPath
from shutil import copyfileobj
from typing import IO, NamedTuple

from holdgaze.core.words import valid_unicode

_UNFIT = re.compile(r'[\x00-\x1f\x7f<>:"|?*]')  # for a file's name on Windows
_STEM_BYTES = 150


class Member(NamedTuple):
    name: str  # with its folders
    size: int
    open: Callable[[], IO[bytes]]
    modified: float | None = None

    def emptied(self) -> "Member":
        return self._replace(open=BytesIO)

    def write(self, folder: Path) -> Path:
        file = folder / self.name
        file.parent.mkdir(parents=True, exist_ok=True)
        with self.open() as source, file.open("wb") as target:
            copyfileobj(source, target)
        with suppress(OSError, OverflowError):
            os.utime(file, (self.modified, self.modified) if self.modified else None)
        return file


def in_memory(name: str, data: bytes, modified: float | None) -> Member:
    """For a name that has no folders, though it may have slashes."""
    return Member(
        re.sub(r"[/\\]", "_", name).lstrip(". "), len(data), lambda: BytesIO(data), modified
    )


def with_safe_names(members: Iterable[Member]) -> Generator[Member, None, None]:
    """No name leads out of the folder, or is another's too."""
    taken: Counter[str] = Counter()
    for member in members:
        written = unicodedata.normalize("NFC", valid_unicode(member.name))
        parts = [_fit(part) for part in re.split(r"[/\\]", written) if part.strip(". ")]
        name = plain = PurePosixPath(*parts or ["unnamed"])
        while taken[str(name).casefold()]:
            taken[str(plain).casefold()] += 1
            name = plain.with_stem(f"{plain.stem} ({taken[str(plain).casefold()]})")
        taken[str(name).casefold()] += 1
        yield member._replace(name=str(name))


def _fit(name: str) -> str:
    path = PurePosixPath(_UNFIT.sub("_", name).rstrip(". "))
    return path.stem.encode()[:_STEM_BYTES].decode(errors="ignore") + path.suffix[:20]
