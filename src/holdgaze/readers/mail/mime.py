"""Mail as it is sent, and web pages saved in the same form."""

import mimetypes
import re
from binascii import a2b_base64, a2b_qp
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from email import message_from_bytes, policy
from email.errors import HeaderParseError
from email.header import decode_header
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

from holdgaze import readers
from holdgaze.core.cells import as_date
from holdgaze.core.errors import InputError
from holdgaze.readers.mail.message import Envelope, Message, body_blocks
from holdgaze.readers.members import Member, in_memory
from holdgaze.readers.text import decoded

HEADER = re.compile(rb"[!-9;-~]+:")
_USUAL_HEADER = re.compile(rb"(?i)(?:from|to|cc|subject|date|(?:content|mime|message|x)-[\w-]+):")
_END_OF_HEADERS = re.compile(rb"(?=\r?\n\r?\n)|\Z")
_ENCODED_WORDS = re.compile(r"(?:=\?[\w.:*-]+\?[BbQq]\?[ ->@-~]*\?=(?: (?==\?))?)+")
_SIGNATURE = re.compile(r"application/(?:x-)?(?:pkcs7|pgp)-signature")
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_PLAIN_TEXT = ("text", "markdown", "delimited", "calendar")
_SUBJECT_CHARACTERS = 80


class _Lenient(policy.Compat32):
    """Gives each header as plain text. The stricter policies raise on real addresses."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return " ".join(decoded(value.encode("utf-8", "surrogateescape")).split())


def envelope_of(data: bytes) -> Envelope:
    parsed = message_from_bytes(_headers_and_body(data)[0], policy=_Lenient())
    subject, sender, to, cc, date = (
        _words(parsed.get(name, "")) for name in ("subject", "from", "to", "cc", "date")
    )
    is_reply = "in-reply-to" in parsed or "references" in parsed
    return Envelope(subject, sender, _date(date), {"To": to, "Cc": cc}, is_reply)


def file_name(envelope: Envelope) -> str:
    """Name a message that has no name. It stays the same when others come and go."""
    day = envelope.date.date().isoformat() if envelope.date else ""
    return f"{f'{day} {envelope.subject[:_SUBJECT_CHARACTERS]}'.strip() or 'message'}.eml"


def parse(data: bytes) -> Message:
    root = message_from_bytes(b"".join(_headers_and_body(data)), policy=_Lenient())
    if not root.keys():
        raise InputError("It is not a mail: it has no headers. Name it .txt to read it as text.")
    if data.startswith((BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE)):  # an editor has recoded its text
        for part in (each for each in root.walk() if not _transfer_decoder(each)):
            part.set_param("charset", "utf-8")
    envelope, parts = envelope_of(data), [*_shown_parts(root)]
    bodies = [_body(part) for part in parts if _is_body(part)]
    pages = "".join(body for kind, body in bodies if kind == "html")
    pictures: dict[str, bytes] = {}
    attachments = []
    for part in (each for each in parts if not _is_body(each)):
        kind = part.get_content_type()
        id, place = (part.get(f"content-{each}", "").strip("<> ") for each in ("id", "location"))
        is_linked = place or (id and f"cid:{id}" in pages)
        is_in_the_page = is_linked and ("image/" in kind or not part.get_filename())
        if is_in_the_page and part.get_content_disposition() != "attachment":
            links = (f"cid:{id}", place, place.rpartition("/")[2]) if "image/" in kind else ()
            pictures |= dict.fromkeys(links, part.get_payload(decode=True))
        elif kind not in _ENCRYPTED and not _SIGNATURE.fullmatch(kind):
            attachments.append(_attachment(part, envelope))
    is_encrypted = any(part.get_content_type() in _ENCRYPTED for part in parts)
    unread = "Its text is encrypted or sealed with a signature." if is_encrypted else None
    return Message(envelope, bodies, pictures, attachments, unread)


def _headers_and_body(data: bytes) -> tuple[bytes, bytes]:
    """Split it, and indent any line among the headers that a gateway has left without a name."""
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        data = decoded(data, "utf-16").encode()
    head, body = _END_OF_HEADERS.split(data.removeprefix(BOM_UTF8).lstrip(), 1)
    lines = head.split(b"\n")
    named = [at for at, line in enumerate(lines) if _USUAL_HEADER.match(line)]
    for at in range(1, named[-1]) if named and HEADER.match(head) else ():
        lines[at] = lines[at] if HEADER.match(lines[at]) else b" " + lines[at]
    return b"\n".join(lines), body


def _words(header: str) -> str:
    """Decode the words of RFC 2047."""

    def words(found: re.Match[str]) -> str:
        with suppress(HeaderParseError):
            return "".join(decoded(data, label) for data, label in decode_header(found[0]) if label)
        return found[0]

    return " ".join(_ENCODED_WORDS.sub(words, header).split())


def _date(written: str) -> datetime | None:
    is_printed = re.search(r"(?i)\d ?[ap]m", written)  # the parser of RFC 5322 would drop the PM
    for parse in () if is_printed else (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            return parse(written)
    readings = {*filter(None, (as_date(written) or (None, None))[:2])}
    return readings.pop() if len(readings) == 1 else None


def _shown_parts(part: Any) -> Iterator[Any]:
    """Yield the parts. Of a text in several forms, take the last that shows any: the richest."""
    kind = part.get_content_type()
    if not (kind.startswith("multipart/") and part.is_multipart()) or kind in _ENCRYPTED:
        yield part
    elif kind == "multipart/alternative":
        forms = [[*_shown_parts(each)] for each in part.get_payload()]
        texts = [own for own in forms if any(map(_is_body, own))]
        shown = (own for own in reversed(texts) if any(map(_shows_text, own)))
        yield from next(shown, texts[-1] if texts else ())
        yield from (each for own in forms if own not in texts for each in own)
    else:
        for each in part.get_payload():
            yield from _shown_parts(each)


def _is_body(part: Any) -> bool:
    kind = part.get_content_type()
    has_no_parts = kind.startswith("multipart/") and not part.is_multipart()
    is_text = has_no_parts or kind in ("text/plain", "text/html", "text/rtf")
    return is_text and part.get_content_disposition() != "attachment" and not part.get_filename()


def _shows_text(part: Any) -> bool:
    return _is_body(part) and any(each.text.strip() for each in body_blocks(*_body(part)))


def _body(part: Any) -> tuple[str, str]:
    kind, data = part.get_content_subtype(), part.get_payload(decode=True) or b""
    if kind == "rtf":  # it states its own code page
        return kind, data.decode("latin-1")
    text = decoded(data, part.get_content_charset(), is_html=kind == "html")
    if str(part.get_param("format")).lower() == "flowed":  # RFC 3676
        text = _unwrapped(text, deletes_spaces=str(part.get_param("delsp")).lower() == "yes")
    return kind, text


def _unwrapped(text: str, *, deletes_spaces: bool) -> str:
    """Join each line that ends in a space to the next, if that is quoted as deeply."""
    pieces, depth = [""], None
    for line in text.splitlines():
        words = line.lstrip(">")
        if depth == (depth := len(line) - len(words)) and re.search(r"[^\s>-] $", pieces[-1][-2:]):
            pieces[-1:] = [
                pieces[-1][:-1] if deletes_spaces else pieces[-1],
                words.removeprefix(" "),
            ]
        else:
            pieces.append(f"\n{line}")
    return "".join(pieces)[1:]


def _transfer_decoder(part: Any) -> Any:
    encoding = part.get("content-transfer-encoding", "").lower()
    return {"base64": a2b_base64, "quoted-printable": a2b_qp}.get(encoding)


def _attachment(part: Any, envelope: Envelope) -> Member:
    name = _words(part.get_filename() or "")
    if part.is_multipart():  # a message inside this one
        data = b"\n".join(each.as_bytes(policy=policy.compat32) for each in part.get_payload())
        with suppress(ValueError):
            data = (_transfer_decoder(part) or bytes)(data)
        name = name or file_name(envelope_of(data))
        name = name if name.lower().endswith(".eml") else f"{name}.eml"
        return in_memory(name, data, envelope_of(data).time)
    name, kind = name or "attachment", part.get_content_type()
    suffix = ".tnef" if "ms-tnef" in kind else mimetypes.guess_extension(kind) or ""
    is_known = readers.reader_for(Path(name + suffix)) and kind != "text/plain"
    if not readers.reader_for(Path(name)) and (is_known or not re.search(r"\.[a-zA-Z]\w*$", name)):
        name += suffix
    data = part.get_payload(decode=True) or b""
    if part.get_content_charset() and readers.reader_for(Path(name)) in _PLAIN_TEXT:
        data = _body(part)[1].encode()  # a file has nowhere to state its encoding
    return in_memory(name, data, envelope.time)
