"""Outlook's .msg files."""

from pathlib import Path

import oxmsg

from holdgaze.core.errors import InputError
from holdgaze.readers.mail.message import Envelope, Message
from holdgaze.readers.mail.mime import envelope_of
from holdgaze.readers.members import in_memory

_HEADERS, _CONTENT_ID, _IN_REPLY_TO = 0x007D, 0x3712, 0x1042  # MAPI's properties


def parse(path: Path) -> Message:
    try:
        message = oxmsg.Message.load(str(path))
    except (ValueError, OSError) as error:
        raise InputError("It is damaged, or not an Outlook message. Save it again.") from error
    recipients = ", ".join(f"{each.name} <{each.email_address}>" for each in message.recipients)
    # Only a message that was received has the headers that it came with.
    sent = envelope_of((message.properties.str_prop_value(_HEADERS) or "").encode())
    envelope = Envelope(
        message.subject,
        sent.sender or message.sender or "",
        sent.date or message.sent_date,
        sent.recipients if any(sent.recipients.values()) else {"To": recipients},
        is_reply=sent.is_reply or bool(message.properties.str_prop_value(_IN_REPLY_TO)),
    )
    page = message.html_body or ""
    pictures, attachments, lost = {}, [], False
    for each in message.attachments:
        link = f"cid:{each.properties.str_prop_value(_CONTENT_ID)}"
        if not (each.attached_by_value and (data := each.file_bytes) is not None):
            lost = True
        elif link in page:
            pictures[link] = data
        else:
            attachments.append(in_memory(each.file_name or "attachment", data, envelope.time))
    body = ("html", page) if page else ("plain", message.body or "")
    unread = "A message or an object attached to it was not read. Save that by itself." * lost
    if not page and message.body is None:
        unread = "Its text is encrypted, or saved only as RTF. Save it as .eml."
    return Message(envelope, [body], pictures, attachments, unread or None)
