"""The files inside an archive, a mailbox or a message."""

import os
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path, PurePosixPath
from shutil import copyfileobj
from typing import IO, NamedTuple

from holdgaze.core.words import valid_unicode

_UNFIT = re.compile(r'[\x00-\x1f\x7f<>:"|?*]')  # for a file's name on Windows
# Windows takes these for devices, whatever their suffix.
_DEVICE = re.compile(r"(?i)^(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[0-9¹²³])(?= *(?:\.|$))")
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
    """Rename members so that none leads out of the folder, or has a name that is taken."""
    top = _Folder()
    for member in members:
        written = unicodedata.normalize("NFC", valid_unicode(member.name))
        parts = [_fit(part) for part in re.split(r"[/\\]", written) if part.strip(". ")]
        *parents, name = parts or ["unnamed"]
        folder, path = top, []
        for parent in parents:
            folder = folder.enter(parent)
            path.append(folder.new_name or parent)
        yield member._replace(name="/".join([*path, folder.claim(name)]))


@dataclass
class _Folder:
    """The names in a folder. Files and folders share them, and some disks ignore letter case."""

    new_name: str | None = None  # if a file had taken its own
    taken: Counter[str] = field(default_factory=Counter)
    folders: dict[str, "_Folder"] = field(default_factory=dict)

    def claim(self, wanted: str) -> str:
        """Take this name, or else the first free one with a number, as in `notes (2).txt`."""
        name, plain = wanted, PurePosixPath(wanted)
        while self.taken[name.casefold()]:
            self.taken[wanted.casefold()] += 1
            name = f"{plain.stem} ({self.taken[wanted.casefold()]}){plain.suffix}"
        self.taken[name.casefold()] += 1
        return name

    def enter(self, name: str) -> "_Folder":
        """Return the folder of this name, adding it if it is new."""
        if name.casefold() not in self.folders:
            given = self.claim(name)
            self.folders[name.casefold()] = _Folder(None if given == name else given)
        return self.folders[name.casefold()]


def _fit(name: str) -> str:
    path = PurePosixPath(_UNFIT.sub("_", name).rstrip(". "))
    fit = path.stem.encode()[:_STEM_BYTES].decode(errors="ignore") + path.suffix[:20]
    return _DEVICE.sub(r"\g<0>_", fit) if sys.platform == "win32" else fit
