"""Invitations, calendars and contacts, as `name: value` lines for each."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

from icalendar import Component

from holdgaze.core.errors import first_line
from holdgaze.core.records import Block, Document
from holdgaze.readers.blocks import END_OF_SECTIONS
from holdgaze.readers.text import decode

_NAMES = {"DTSTART": "Start", "DTEND": "End", "RRULE": "Repeats", "FN": "Name", "TEL": "Phone"}
_ENTRIES = ("VEVENT", "VTODO", "VJOURNAL", "VCARD")
_FOR_PROGRAMS = ("UID", "DTSTAMP", "SEQUENCE", "TRANSP", "VERSION", "PHOTO", "ATTACH", "X-")


def read(path: Path) -> Document:
    text, remark = decode(path)
    try:
        entries = [each for top in Component.from_ical(text, multiple=True) for each in top.walk()]
    except ValueError as error:
        return Document([Block(text)], remark=f"It was read as plain text ({first_line(error)}).")
    is_cancelled = any(each.get("METHOD") == "CANCEL" for each in entries)
    blocks = []
    for entry in (each for each in entries if each.name in _ENTRIES):
        entry.update({"STATUS": "CANCELLED"} if is_cancelled else {})
        blocks += [END_OF_SECTIONS, Block("\n".join(_lines(entry)))]
    return Document(blocks, remark=remark)


def _lines(entry: Any) -> Iterator[str]:
    for name, values in (each for each in entry.items() if not each[0].startswith(_FOR_PROGRAMS)):
        for value in values if isinstance(values, list) else [values]:
            if isinstance(moment := getattr(value, "dt", None), datetime):
                text = f"{moment:%Y-%m-%d %H:%M} {moment.tzinfo or ''}"
            elif isinstance(moment, date):  # a whole day's event ends as the next day begins
                text = str(moment - timedelta(days=name == "DTEND"))
            else:
                text = value if isinstance(value, str) else value.to_ical()
                text = (text.decode() if isinstance(text, bytes) else text).removeprefix("mailto:")
            about = filter(None, map(getattr(value, "params", {}).get, ("CN", "TYPE", "PARTSTAT")))
            text = ", ".join([text.strip(), *map(str, about)])
            yield f"{_NAMES.get(name, name.capitalize())}: {text}"
