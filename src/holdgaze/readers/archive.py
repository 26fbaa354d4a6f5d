"""ZIP archives. Each file inside is indexed as one of its own."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZipFile, ZipInfo

import chardet

from holdgaze.core.errors import InputError
from holdgaze.core.records import Document
from holdgaze.readers import limits
from holdgaze.readers.members import Member

_ENCRYPTED, _UTF_8 = 1, 1 << 11  # among a member's flags
_CODE_PAGES = ("utf-8", "cp437", "cp850", "cp852", "cp866", "cp932", "gb18030", "cp949", "big5")


def read(path: Path) -> Document:
    limits.require_sound_archive(path)
    return Document([], holds_files=True)


def members(path: Path) -> Iterator[Member]:
    with ZipFile(path) as archive:
        limits.require_members(len(archive.infolist()))
        named = zip(_names(archive.infolist()), archive.infolist(), strict=True)
        # The first to ask keeps a name, and `docs/b.txt` has more use for it than a file `docs`.
        for name, each in sorted(named, key=lambda pair: not PurePosixPath(pair[0]).suffix):
            if not name.endswith(("/", "\\")):  # some Windows programs end a folder's so
                yield Member(name, each.file_size, partial(_open, archive, each), _time(each))


def _open(archive: ZipFile, member: ZipInfo) -> IO[bytes]:
    if member.flag_bits & _ENCRYPTED:
        raise InputError("It is locked with a password. Unpack it, and index its files.")
    return archive.open(member)


def _names(members: Sequence[ZipInfo]) -> list[str]:
    """Decode them. With no flag, they are in the code page of the computer that wrote them."""
    raw = {m: m.orig_filename.encode("cp437") for m in members if not m.flag_bits & _UTF_8}
    sample = b" ".join(name for name in raw.values() if not name.isascii())
    encoding = chardet.detect(sample, include_encodings=_CODE_PAGES, no_match_encoding="cp437")
    page = encoding["encoding"] or "cp437"
    return [raw[each].decode(page, "replace") if each in raw else each.filename for each in members]


def _time(member: ZipInfo) -> float | None:
    with suppress(ValueError):
        return datetime(*member.date_time).timestamp()
    return None
