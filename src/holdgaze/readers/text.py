"""Plain text, and the decoding that every text format shares."""

import re
from pathlib import Path

from charset_normalizer import from_bytes

from holdgaze.errors import InputError
from holdgaze.records import Block, Document


def read_text(path: Path) -> str:
    """The file's text, whatever its encoding, with "\\n" as the line end."""
    # Not preemptive: a text that only mentions "charset=latin-1" isn't written in it.
    match = from_bytes(path.read_bytes(), preemptive_behaviour=False).best()
    if match is None:
        raise InputError(f"{path} is not text in any known encoding. Save it as UTF-8.")
    return re.sub(r"\r\n?", "\n", str(match))


def read(path: Path) -> Document:
    return Document([Block(read_text(path), offset=0)])
