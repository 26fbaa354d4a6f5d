"""Invitations, calendars and contacts, as `name: value` lines for each."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from icalendar import Component

from holdgaze.core.errors import first_line
from holdgaze.core.records import Block, Document
from holdgaze.readers.blocks import END_OF_SECTIONS
from holdgaze.readers.text import decode

_NAMES = {"DTSTART": "Start", "DTEND": "End", "RRULE": "Repeats", "FN": "Name", "TEL": "Phone"}
_FOR_PROGRAMS = ("UID", "DTSTAMP", "SEQUENCE", "TRANSP", "VERSION", "PHOTO", "ATTACH", "X-")


def read(path: Path) -> Document:
    text, remark = decode(path)
    try:
        entries = [each for top in Component.from_ical(text, multiple=True) for each in top.walk()]
    except ValueError as error:
        return Document([Block(text)], remark=f"It was read as plain text ({first_line(error)}).")
    shown = (each for each in entries if each.name in ("VEVENT", "VTODO", "VJOURNAL", "VCARD"))
    blocks = [
        block for each in shown for block in (END_OF_SECTIONS, Block("\n".join(_lines(each))))
    ]
    return Document(blocks, remark=remark)


def _lines(entry: Any) -> Iterator[str]:
    for name, values in entry.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(moment := getattr(value, "dt", None), datetime):
                text = f"{moment:%Y-%m-%d %H:%M} {moment.tzinfo or ''}"
            elif moment or isinstance(value, str):
                text = (
                    f"{value.params.get('CN', '')} {str(moment or value).removeprefix('mailto:')}"
                )
            else:
                text = value.to_ical()
            if not name.startswith(_FOR_PROGRAMS):
                text = text.decode() if isinstance(text, bytes) else text
                yield f"{_NAMES.get(name, name.capitalize())}: {text.strip()}"
