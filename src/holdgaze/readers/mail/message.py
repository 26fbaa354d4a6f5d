"""A message, whichever format it was saved in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby

from holdgaze.core.records import Block
from holdgaze.readers.html_tree import html_blocks
from holdgaze.readers.members import Member


@dataclass(frozen=True)
class Envelope:
    subject: str
    sender: str  # as in `Name <address>`
    date: datetime | None
    recipients: Mapping[str, str] = field(default_factory=dict)  # by `To` and `Cc`
    is_reply: bool = False  # by its headers

    @property
    def time(self) -> float | None:
        return self.date.timestamp() if self.date else None


@dataclass(frozen=True)
class Message:
    envelope: Envelope
    bodies: Sequence[tuple[str, str | bytes]]  # each `html` or `plain`, and its text
    pictures: Mapping[str, bytes]  # by the link that the HTML has for each
    attachments: Sequence[Member]
    unread: str | None = None

    def blocks(self, *, with_pictures: bool = True) -> list[Block]:
        load = self.pictures.get if with_pictures else lambda _: None
        return [
            block
            for kind, body in self.bodies
            for block in (html_blocks(body, load) if kind == "html" else _paragraphs(str(body)))
        ]


def _paragraphs(text: str) -> list[Block]:
    """One ends at a blank line, and where the depth of quoting changes."""

    def depth(line: str) -> int | None:
        words = line.lstrip("> \t")
        return line.count(">", 0, len(line) - len(words)) if words else None

    runs = groupby(map(str.rstrip, text.splitlines()), depth)
    return [Block("\n".join(lines)) for quoted, lines in runs if quoted is not None]
