"""Mail. Each attachment is indexed as a file of its own."""

from collections.abc import Iterator
from pathlib import Path

from holdgaze.core.records import Block, BlockKind, Document
from holdgaze.readers import limits
from holdgaze.readers.mail import mime, outlook
from holdgaze.readers.mail.message import Envelope, Message
from holdgaze.readers.mail.quotes import without_quotes
from holdgaze.readers.members import Member

_HEADER_BYTES = 256 * 1024
_METADATA_CHARACTERS = 1000


def read(path: Path) -> Document:
    message = _message(path)
    envelope, body = message.envelope, message.blocks()
    body, holders = without_quotes(path, envelope, body, _envelope, _text)
    sent = f"{envelope.date:%Y-%m-%d %H:%M}" if envelope.date else ""
    headers = {"From": envelope.sender, **envelope.recipients, "Date": sent}
    headers["Attachments"] = ", ".join(each.name for each in message.attachments)
    metadata = {
        "sender": envelope.address,
        "date": envelope.date.isoformat() if envelope.date else "",
        "subject": envelope.subject,
    }
    blocks = [
        Block(envelope.subject, BlockKind.HEADING, level=1),
        Block("\n".join(f"{key}: {text}" for key, text in headers.items() if text), is_aside=True),
        # The subject stays above any headings of the text's own.
        *(Block(each.text, each.kind, each.level + 1) if each.level else each for each in body),
    ]
    return Document(
        blocks,
        message.unread,
        attachments=holders,
        metadata={key: value[:_METADATA_CHARACTERS] for key, value in metadata.items() if value},
        holds_files=bool(message.attachments),
    )


def members(path: Path) -> Iterator[Member]:
    yield from _message(path).attachments


def _is_outlooks(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in (limits.COMPOUND_FILE, outlook.TNEF_FILE)


def _message(path: Path) -> Message:
    return mime.parse(outlook.as_mail(path) if _is_outlooks(path) else path.read_bytes())


def _envelope(path: Path) -> Envelope:
    if _is_outlooks(path):
        return mime.envelope_of(outlook.as_mail(path))
    with path.open("rb") as file:
        return mime.envelope_of(file.read(_HEADER_BYTES))


def _text(path: Path) -> list[Block]:
    return _message(path).blocks(with_pictures=False)
