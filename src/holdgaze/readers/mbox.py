"""A mailbox. Each message in it is indexed as a file of its own."""

import mailbox
import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from holdgaze.core.errors import InputError
from holdgaze.core.records import Document
from holdgaze.readers import limits
from holdgaze.readers.mail.mime import envelope_of, file_name
from holdgaze.readers.members import Member, in_memory

_ESCAPED = re.compile(rb"^>(?=>*From )", re.MULTILINE)  # so as not to start a message


def read(path: Path) -> Document:
    with path.open("rb") as file:
        if not re.search(rb"^From ", file.read(4096), re.MULTILINE):
            raise InputError("It is not a mailbox: no line starts with `From `. Export it again.")
    return Document([], holds_files=True)


def members(path: Path) -> Iterator[Member]:
    with closing(mailbox.mbox(path, create=False)) as box:
        limits.require_members(len(box))
        for key in box.iterkeys():
            data = _ESCAPED.sub(b"", box.get_bytes(key))
            envelope = envelope_of(data)
            yield in_memory(file_name(envelope), data, envelope.time)
