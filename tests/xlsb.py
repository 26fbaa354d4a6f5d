"""Binary workbooks as [MS-XLSB] lays them out, since no free program writes one."""

import struct
import zipfile
from itertools import groupby

from office import link

_LINKS = '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'


def record(kind, data=b""):
    def seven_bit(number):
        return bytes([number] if number < 128 else [number & 127 | 128, number >> 7])

    return seven_bit(kind) + seven_bit(len(data)) + data


def string(text):
    data = text.encode("utf-16-le")
    return struct.pack("<I", len(data) // 2) + data


def write_xlsb(path, cells, formats=(), merged=(), shared=(), is_from_1904=False):
    """`cells` are by (row, column), from 0. Each is a text, a number, or (kind, data, style).

    Style 0 is plain, each of `formats` has the next, and the last is struck out.
    """

    def cell(column, value):
        if isinstance(value, str):
            value = 6, string(value), 0
        kind, data, style = value if isinstance(value, tuple) else (5, struct.pack("<d", value), 0)
        return record(kind, struct.pack("<II", column, style) + data)

    def counted(start, records):
        return [record(start, struct.pack("<I", len(records))), *records, record(start + 1)]

    rows = (
        record(0, struct.pack("<I13x", row)) + b"".join(cell(at[1], cells[at]) for at in places)
        for row, places in groupby(sorted(cells), lambda place: place[0])
    )
    bounds = (end(place[axis] for place in cells) for axis in (0, 1) for end in (min, max))
    ids = range(164, 164 + len(formats))
    codes = [record(44, struct.pack("<H", id) + string(formats[id - 164])) for id in ids]
    fonts = [record(43, struct.pack("<HH17x", 220, flags) + string("Arial")) for flags in (0, 8)]
    uses = [(0, 0), *((id, 0) for id in ids), (0, 1)]
    styles = [record(47, struct.pack("<3H10x", 0, *each)) for each in uses]
    sheet = record(156, bytes(8) + string("worksheet") + string("Farms"))
    properties = record(153, struct.pack("<II", is_from_1904, 0) + string(""))
    strings = [record(19, bytes(1) + string(text)) for text in shared]
    targets = {"worksheet": "worksheets/a", "styles": "styles", "sharedStrings": "sharedStrings"}
    links = "".join(link(kind, kind, f"{part}.bin") for kind, part in targets.items())
    parts = {
        "workbook": [
            record(131),
            properties,
            record(143),
            sheet,
            record(144),
            record(157, bytes(26)),
            record(132),
        ],
        "styles": [
            *counted(615, codes),
            *counted(611, fonts),
            *counted(626, styles[:1]),
            *counted(617, styles),
        ],
        "sharedStrings": [
            record(159, struct.pack("<II", *[len(shared)] * 2)),
            *strings,
            record(160),
        ],
        "worksheets/a": [
            *(record(129), record(148, struct.pack("<4I", *bounds))),
            *(record(145), *rows, record(146)),
            *counted(177, [record(176, struct.pack("<4I", *each)) for each in merged]),
            record(130),
        ],
    }
    with zipfile.ZipFile(path, "w") as package:
        package.writestr("_rels/.rels", _LINKS + link("w", "officeDocument", "xl/workbook.bin"))
        listed = links.replace("</Relationships>", "", len(targets) - 1)
        package.writestr("xl/_rels/workbook.bin.rels", _LINKS + listed)
        for name, records in parts.items():
            package.writestr(f"xl/{name}.bin", b"".join(records))
    return path
