"""Mail as it is sent, and web pages saved in the same form."""

import mimetypes
import re
from collections.abc import Iterator
from contextlib import suppress
from email import message_from_bytes, policy
from email.headerregistry import HeaderRegistry
from email.utils import parsedate_to_datetime
from typing import Any

from bs4.dammit import UnicodeDammit

from holdgaze.core.errors import InputError
from holdgaze.core.words import valid_unicode
from holdgaze.readers.mail.message import Envelope, Message
from holdgaze.readers.members import Member, in_memory

_AS_TEXT = HeaderRegistry(use_default_map=False)  # the stricter parsers raise on real addresses
_END_OF_HEADERS = re.compile(rb"\r?\n\r?\n")
_SIGNATURES = (
    "application/pkcs7-signature",
    "application/x-pkcs7-signature",
    "application/pgp-signature",
)
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_SUBJECT_CHARACTERS = 80


def envelope_of(data: bytes) -> Envelope:
    head = _END_OF_HEADERS.split(_trimmed(data), 1)[0]
    parsed = message_from_bytes(head, policy=policy.compat32)
    raw = {name.lower(): value for name, value in parsed.raw_items()}

    def header(name: str) -> str:
        written = _decoded(raw.get(name, "").encode("ascii", "surrogateescape"), None)
        return valid_unicode(" ".join(str(_AS_TEXT(name, " ".join(written.split()))).split()))

    date = None
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(header("date"))
    recipients = {name: header(name.lower()) for name in ("To", "Cc")}
    is_reply = "in-reply-to" in raw or "references" in raw
    return Envelope(header("subject"), header("from"), date, recipients, is_reply)


def file_name(envelope: Envelope) -> str:
    """For a message that has none. It stays the same when others come and go."""
    day = envelope.date.date().isoformat() if envelope.date else ""
    return f"{f'{day} {envelope.subject[:_SUBJECT_CHARACTERS]}'.strip() or 'message'}.eml"


def parse(data: bytes) -> Message:
    root = message_from_bytes(_trimmed(data), policy=policy.default)
    if not root.keys():
        raise InputError("It is not a mail: it has no headers. Name it .txt to read it as text.")
    envelope, parts = envelope_of(data), [*_shown_parts(root)]
    bodies = [_body(part) for part in parts if _is_body(part)]
    pages = "".join(body for kind, body in bodies if kind == "html")
    pictures: dict[str, bytes] = {}
    attachments = []
    for part in parts:
        id, place = (
            str(part.get(f"content-{each}", "")).strip("<> ") for each in ("id", "location")
        )
        is_shown = (id and f"cid:{id}" in pages) or place
        if is_shown and not part.is_attachment() and part.get_content_maintype() == "image":
            links = (f"cid:{id}", place, place.rpartition("/")[2])
            pictures |= dict.fromkeys(links, part.get_payload(decode=True))
        elif not (_is_body(part) or place or part.get_content_type() in _SIGNATURES + _ENCRYPTED):
            attachments.append(_attachment(part, envelope))
    is_encrypted = any(part.get_content_type() in _ENCRYPTED for part in parts)
    unread = "Its text is encrypted or sealed with a signature." if is_encrypted else None
    return Message(envelope, bodies, pictures, attachments, unread)


def _trimmed(data: bytes) -> bytes:
    return data.removeprefix(b"\xef\xbb\xbf").lstrip()


def _shown_parts(part: Any) -> Iterator[Any]:
    """Of a text in several forms, the last that has anything in it, which is the richest."""
    kind = part.get_content_type()
    if not kind.startswith("multipart/") or kind in _ENCRYPTED:
        yield part
    elif kind == "multipart/alternative":
        forms = [[*_shown_parts(each)] for each in part.iter_parts()]
        texts = [own for own in forms if any(_is_body(e) and _body(e)[1].strip() for e in own)]
        yield from texts[-1] if texts else ()
        yield from (each for own in forms if own not in texts for each in own)
    else:
        for each in part.iter_parts():
            yield from _shown_parts(each)


def _is_body(part: Any) -> bool:
    is_text = part.get_content_type() in ("text/plain", "text/html")
    return is_text and not part.is_attachment() and not part.get_filename()


def _body(part: Any) -> tuple[str, str]:
    return part.get_content_subtype(), _decoded(
        part.get_payload(decode=True), part.get_content_charset()
    )


def _decoded(data: bytes, charset: str | None) -> str:
    if not data or (data.isascii() and not charset):
        return data.decode()
    stated = [charset] if charset else []
    return UnicodeDammit(data, stated, user_encodings=["utf-8"]).unicode_markup or ""


def _attachment(part: Any, envelope: Envelope) -> Member:
    if part.is_multipart():  # a message inside this one
        data = b"\n".join(each.as_bytes(policy=policy.compat32) for each in part.get_payload())
        inner = envelope_of(data)
        name = part.get_filename() or file_name(inner)
        return in_memory(name if name.lower().endswith(".eml") else f"{name}.eml", data, inner.time)
    name, suffix = (
        part.get_filename() or "attachment",
        mimetypes.guess_extension(part.get_content_type()),
    )
    name += suffix or "" if "." not in name else ""
    data = part.get_payload(decode=True) or b""
    if part.get_content_type() in ("text/plain", "text/csv") and part.get_content_charset():
        data = _body(part)[1].encode()  # a file has nowhere to state its encoding
    return in_memory(name, data, envelope.time)
