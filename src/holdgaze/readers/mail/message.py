"""A message, whichever format it was saved in."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby

from holdgaze.core.records import Block
from holdgaze.readers.html_tree import Load, html_blocks
from holdgaze.readers.members import Member


@dataclass(frozen=True)
class Envelope:
    subject: str
    sender: str  # as in `Name <address>`
    date: datetime | None
    recipients: Mapping[str, str] = field(default_factory=dict)  # by `To` and `Cc`
    is_reply: bool = False  # by its headers

    @property
    def address(self) -> str:
        """Find the sender's. The name before it may have commas, brackets or another address."""
        found = re.findall(
            r"[^\s<>(),;:\"]+@[^\s<>(),;:\"]+", re.sub(r"\([^()]*\)$", "", self.sender)
        )
        return found[-1].lower() if found else self.sender

    @property
    def time(self) -> float | None:
        return self.date.timestamp() if self.date else None


@dataclass(frozen=True)
class Message:
    envelope: Envelope
    bodies: Sequence[tuple[str, str]]  # each `html`, `rtf` or `plain`, and its text
    pictures: Mapping[str, bytes]  # by the link that the HTML has for each
    attachments: Sequence[Member]
    unread: str | None = None

    def blocks(self, *, with_pictures: bool = True, is_mail: bool = True) -> list[Block]:
        load = self.pictures.get if with_pictures else _no_picture
        return [b for kind, body in self.bodies for b in body_blocks(kind, body, load, is_mail)]


def _no_picture(_link: str) -> None:
    return None


def body_blocks(
    kind: str, body: str, load: Load = _no_picture, is_mail: bool = True
) -> list[Block]:
    if kind == "rtf":
        from holdgaze.readers import rtf

        if (page := rtf.html_in(source := body.encode("latin-1"))) is None:
            return rtf.blocks_of(source)
        kind, body = "html", page
    return html_blocks(body, load, unfolds=not is_mail) if kind == "html" else _paragraphs(body)


def _paragraphs(text: str) -> list[Block]:
    """One ends at a blank line, and where the depth of quoting changes."""

    def depth(line: str) -> int | None:
        words = line.lstrip("> \t")
        return line.count(">", 0, len(line) - len(words)) if words else None

    runs = groupby(map(str.rstrip, text.splitlines()), depth)
    return [Block("\n".join(lines)) for quoted, lines in runs if quoted is not None]
