"""Telling whether a file has changed: first by sizes and times, then by content."""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from holdgaze.store import FileRecord


def stamp(file: Path, attachments: Collection[str]) -> str:
    """The change time is included because copying tools can set the modification time back."""
    parts = []
    for each in (file, *(file.parent / name for name in attachments)):
        parts.append("absent")
        with suppress(OSError):
            status = each.stat()
            parts[-1] = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    return " ".join(parts)


def digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def is_unchanged(file: Path, its_stamp: str, its_digest: str, attachments: Collection[str]) -> bool:
    """It is read only if its times have changed, as a backup's restore or a `chmod` makes them."""
    return stamp(file, attachments) == its_stamp or (file.is_file() and digest(file) == its_digest)


def attachment_digests(file: Path, attachments: Collection[str]) -> dict[str, str]:
    """An attachment that is missing has an empty digest, so its arrival counts as a change."""
    digests = dict.fromkeys(attachments, "")
    for name in attachments:
        with suppress(OSError):
            if (file.parent / name).is_file():
                digests[name] = digest(file.parent / name)
    return digests


def with_attachments(record: FileRecord, file: Path, attachments: Collection[str]) -> FileRecord:
    # The file's own stamp stays the one from before it was read, so an edit since then is noticed.
    stamps = [record.stamp, *stamp(file, attachments).split()[1:]] if record.stamp else []
    return replace(
        record, stamp=" ".join(stamps), attachments=attachment_digests(file, attachments)
    )
