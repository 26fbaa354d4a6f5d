"""A mailbox. Each message in it is indexed as a file of its own."""

import mailbox
import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from holdgaze.core.errors import InputError
from holdgaze.core.records import Document
from holdgaze.readers import limits
from holdgaze.readers.mail.mime import HEADER, envelope_of, file_name
from holdgaze.readers.members import Member, in_memory

_ESCAPED = re.compile(rb"^>(?=>*From )", re.MULTILINE)  # so as not to start a message
_DATED = re.compile(rb"^From \S* +\w{3} \w{3} .*\d:\d\d")
# Thunderbird leaves a deleted message in the file until the folder is compacted.
_DELETED = re.compile(rb"^X-Mozilla-Status: \w{3}[89a-f]", re.MULTILINE)


def read(path: Path) -> Document:
    with path.open("rb") as file:
        if not re.search(rb"^From ", file.read(4096), re.MULTILINE):
            raise InputError("It is not a mailbox: no line starts with `From `. Export it again.")
    return Document([], holds_files=True)


def members(path: Path) -> Iterator[Member]:
    with closing(mailbox.mbox(path, create=False)) as box:
        limits.require_members(len(box))
        for data in _messages(box):
            if data and not _DELETED.search(data.partition(b"\n\n")[0]):
                data = _ESCAPED.sub(b"", data)
                envelope = envelope_of(data)
                yield in_memory(file_name(envelope), data, envelope.time)


def _messages(box: mailbox.mbox) -> Iterator[bytes]:
    """Yield each. Some programs don't escape a text's line that starts with `From `."""
    pieces: list[bytes] = []
    for piece in (box.get_bytes(key, from_=True) for key in box.iterkeys()):
        first, _, rest = piece.partition(b"\n")
        is_dated = _DATED.search(first) or HEADER.match(rest.partition(b"\n")[2])
        if pieces and not (HEADER.match(rest) and is_dated):
            pieces.append(piece)
            continue
        if pieces:
            yield b"\n".join(pieces)
        pieces = [rest]
    yield b"\n".join(pieces)
