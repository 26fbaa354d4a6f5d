"""Outlook's .msg files [MS-OXMSG] and winmail.dat, rewritten as the mail that they stand for."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email import message_from_bytes
from email.message import EmailMessage, Message
from pathlib import Path
from typing import Any

import olefile
from compressed_rtf import decompress
from tnefparse import TNEF

from holdgaze.core.errors import InputError
from holdgaze.readers import limits
from holdgaze.readers.mail.mime import envelope_of
from holdgaze.readers.text import decoded

TNEF_FILE = bytes.fromhex("789f3e22")
# MAPI's properties [MS-OXPROPS]. Those from 0x8000 have other ids in each file.
_SUBJECT, _SENT, _HEADERS, _IN_REPLY_TO = 0x0037, 0x0039, 0x007D, 0x1042
_TEXT, _RTF, _HTML, _INTERNET_CODE_PAGE, _CODE_PAGE = 0x1000, 0x1009, 0x1013, 0x3FDE, 0x3FFD
_SENDER, _RECIPIENT = (0x0C1A, 0x5D01, 0x5D02, 0x0C1F), (0x3001, 0x39FE, 0x3003)  # name, addresses
_RECIPIENT_KIND, _DATA, _FILE_NAMES = 0x0C15, 0x3701, (0x3707, 0x3704, 0x3001)
_MIME_TYPE, _CONTENT_ID = 0x370E, 0x3712
_FIELDS = {0x8208: "Place", 0x820D: "Start", 0x820E: "End", 0x8232: "Repeats", 0x8105: "Due"}
_FIELDS |= {0x3A16: "Company", 0x3A17: "Job title", 0x8083: "Email", 0x3A15: "Address"}
_FIELDS |= {0x3A08: "Work phone", 0x3A09: "Home phone", 0x3A1C: "Mobile"}
_CHARSETS = {932: "shift_jis", 936: "gbk", 949: "euc-kr", 950: "big5", 20866: "koi8-r"}
_CHARSETS |= {50220: "iso-2022-jp", 51932: "euc-jp", 51949: "euc-kr", 65001: "utf-8"}
_CHARSETS |= {28590 + part: f"iso-8859-{part}" for part in range(1, 16)} | {20127: "ascii"}
_INTEGER, _TIME, _BYTE_STRING, _STRING, _OBJECT = 0x03, 0x40, 0x1E, 0x1F, 0x0D


def as_mail(path: Path) -> bytes:
    try:
        if (data := path.read_bytes()).startswith(TNEF_FILE):
            return bytes(_of_tnef(TNEF(data, do_checksum=False)))
        with olefile.OleFileIO(path) as file:
            return bytes(_of_msg(file.root, _Reader(file), 0))
    except InputError:
        raise
    except Exception as error:  # these libraries have no class of their own for a damaged file
        raise InputError("It is damaged, or not an Outlook message. Save it again.") from error


class _Reader:
    def __init__(self, file: Any) -> None:
        self._file = file
        names = file.root.kids_dict.get("__nameid_version1.0")
        entries = struct.iter_unpack("<IHH", self._data(names, "__substg1.0_00030102"))
        self._ids = {0x8000 + at: id for id, kind, at in entries if not kind & 1}

    def properties(self, storage: Any, header_bytes: int) -> dict[int, Any]:
        found: dict[int, Any] = {}
        listed = self._data(storage, "__properties_version1.0")[header_bytes:]
        for kind, id, _, value in struct.iter_unpack("<HHIQ", listed[: len(listed) // 16 * 16]):
            with suppress(OverflowError):
                if kind == _TIME:
                    found[id] = datetime(1601, 1, 1, tzinfo=UTC) + timedelta(seconds=value // 10**7)
                elif kind == _INTEGER:
                    found[id] = value & 0xFFFFFFFF
        # The internet's code page is that of the HTML. The other texts are never in UTF-8 or JIS.
        page = found.get(_CODE_PAGE) or {50220: 932, 65001: 0}.get(
            found.get(_INTERNET_CODE_PAGE, 0), found.get(_INTERNET_CODE_PAGE)
        )
        for child in (each for each in storage.kids if each.name.startswith("__substg1.0_")):
            id, kind = int(child.name[12:16], 16), int(child.name[16:20], 16)
            found[id] = child if kind == _OBJECT else self._data(storage, child.name)
            if kind in (_STRING, _BYTE_STRING):
                charset = "utf-16le" if kind == _STRING else _charset(page)
                found[id] = decoded(found[id], charset).rstrip("\0")
        return {id if id < 0x8000 else self._ids.get(id, 0): value for id, value in found.items()}

    def parts(self, storage: Any, prefix: str) -> Iterator[dict[int, Any]]:
        return (self.properties(each, 8) for each in storage.kids if each.name.startswith(prefix))

    def _data(self, storage: Any, name: str) -> bytes:
        entry = storage and storage.kids_dict.get(name.lower())
        return bytes(self._file._open(entry.isectStart, entry.size).read()) if entry else b""


def _of_msg(storage: Any, reader: _Reader, depth: int) -> EmailMessage:
    limits.require_depth(depth)
    own, mail = reader.properties(storage, 24 if depth else 32), _empty_mail()
    if not own:
        raise InputError("It is not an Outlook message, whatever its name says.")
    recipients = [*reader.parts(storage, "__recip")]
    # Only a message that was received has the headers that it came with.
    sent = envelope_of(own.get(_HEADERS, "").encode())
    date = sent.date or own.get(_SENT)
    headers = {
        "Subject": own.get(_SUBJECT),
        "From": sent.sender or _person(own, *_SENDER),
        "Date": date and date.isoformat(),
        "In-Reply-To": own.get(_IN_REPLY_TO) or ("<>" if sent.is_reply else ""),
    }
    for kind, name in enumerate(("To", "Cc"), 1):
        people = (_person(p, *_RECIPIENT) for p in recipients if p.get(_RECIPIENT_KIND, 1) == kind)
        headers[name] = sent.recipients[name] or ", ".join(people)
    for name, value in headers.items():
        if value:
            mail.set_raw(name, " ".join(value.split()).encode().decode("ascii", "surrogateescape"))
    fields = (f"{name}: {_shown(own[id])}" for id, name in _FIELDS.items() if own.get(id))
    _add_body(mail, "\n".join(fields))
    page = own.get(_HTML)
    if isinstance(page, bytes):
        page = decoded(page, _charset(own.get(_INTERNET_CODE_PAGE)), is_html=True)
    _add_body(mail, own.get(_TEXT, ""), None if page else own.get(_RTF), page)
    for each in reader.parts(storage, "__attach"):
        name, data = next(filter(None, map(each.get, _FILE_NAMES)), "attachment"), each.get(_DATA)
        if each.get(_MIME_TYPE) == "multipart/signed" and isinstance(data, bytes):
            mail.attach(message_from_bytes(data, policy=mail.policy))
        elif isinstance(data, bytes):
            _attach(mail, name, data, each.get(_MIME_TYPE), each.get(_CONTENT_ID, ""))
        elif data and "__properties_version1.0" in data.kids_dict:
            _attach(mail, f"{name}.eml", bytes(_of_msg(data, reader, depth + 1)))
        else:  # another program's object, or a link. Its own report then says that it is empty
            _attach(mail, name, b"")
    return mail


def _of_tnef(tnef: Any) -> EmailMessage:
    text, page = (
        decoded(each, tnef.codepage) if isinstance(each, bytes) else each
        for each in (tnef.body or "", tnef.htmlbody)
    )
    _add_body(mail := _empty_mail(), text.rstrip("\0"), tnef._rtfbody, page)
    for each in tnef.attachments:
        names = [own.data for own in each.mapi_attrs if own.name == _FILE_NAMES[0]] or [each._name]
        name = decoded(names[0], tnef.codepage) if isinstance(names[0], bytes) else names[0]
        _attach(mail, name.rstrip("\0") + (".tnef" if hasattr(each, "embed") else ""), each.data)
    return mail


def _empty_mail() -> EmailMessage:
    (mail := EmailMessage()).make_mixed()
    mail.policy = mail.policy.clone(refold_source="none")  # type: ignore[call-arg]
    return mail


def _add_body(mail: Message, text: str, rtf: bytes | None = None, page: str | None = None) -> None:
    """Add each form of the text, the richest last. Outlook keeps a table only in HTML or RTF."""
    (forms := EmailMessage()).set_content(text, cte="base64")
    if page:
        forms.add_alternative(page, subtype="html", cte="base64")
    elif rtf:
        forms.add_alternative(decompress(rtf), "text", "rtf")
    mail.attach(forms)


def _attach(mail: Message, name: str, data: bytes, kind: str | None = None, id: str = "") -> None:
    part, is_picture = EmailMessage(), bool(id) and (kind or "image/").startswith("image/")
    kind = kind if kind and "pkcs7" in kind else "application/octet-stream"
    options: Any = {"cid": f"<{id}>", "disposition": "inline"} if is_picture else {}
    main, _, sub = ("image/png" if is_picture else kind).partition("/")
    part.set_content(data, main, sub, filename=" ".join(name.split()), **options)
    mail.attach(part)


def _person(properties: dict[int, Any], name: int, *addresses: int) -> str:
    """Write it as `Name <address>`. Exchange's own kind of address means nothing to a reader."""
    address = next((f"<{own}>" for id in addresses if "@" in (own := properties.get(id, ""))), "")
    return f"{properties.get(name, '')} {address}".strip()


def _shown(value: object) -> str:
    return f"{value:%Y-%m-%d %H:%M} UTC" if isinstance(value, datetime) else str(value)


def _charset(code_page: int | None) -> str | None:
    return _CHARSETS.get(code_page, f"windows-{code_page}") if code_page else None
