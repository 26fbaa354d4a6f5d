"""ZIP archives. Each file inside is indexed as one of its own."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZipFile, ZipInfo

from holdgaze.core.errors import InputError
from holdgaze.core.records import Document
from holdgaze.readers import limits
from holdgaze.readers.members import Member

_ENCRYPTED, _UTF_8 = 1, 1 << 11  # among a member's flags


def read(path: Path) -> Document:
    limits.require_sound_archive(path)
    return Document([], holds_files=True)


def members(path: Path) -> Iterator[Member]:
    with ZipFile(path) as archive:
        limits.require_members(len(archive.infolist()))
        # Some Windows programs end a folder's entry with a backslash.
        files = (each for each in archive.infolist() if not each.filename.endswith(("/", "\\")))
        # The first to ask keeps a name, and `docs/b.txt` has more use for it than a file `docs`.
        for each in sorted(files, key=lambda file: not PurePosixPath(file.filename).suffix):
            yield Member(_name(each), each.file_size, partial(_open, archive, each), _time(each))


def _open(archive: ZipFile, member: ZipInfo) -> IO[bytes]:
    if member.flag_bits & _ENCRYPTED:
        raise InputError("It is locked with a password. Unpack it, and index its files.")
    return archive.open(member)


def _name(member: ZipInfo) -> str:
    """macOS writes UTF-8, and doesn't set the flag that says so."""
    with suppress(UnicodeError):
        if not member.flag_bits & _UTF_8:
            return member.filename.encode("cp437").decode()
    return member.filename


def _time(member: ZipInfo) -> float | None:
    with suppress(ValueError):
        return datetime(*member.date_time).timestamp()
    return None
