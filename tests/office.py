"""Office files for tests, written by real programs where there is one."""

import shutil
import struct
import subprocess
import zipfile
from datetime import datetime
from pathlib import Path

import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

needs_libreoffice = pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")


def converted(files, format, folder=None):
    """By LibreOffice. `format` is a suffix, with a filter after a colon if it needs one."""
    folder = Path(folder or files[0].parent)
    profile = f"-env:UserInstallation={Path('profile').absolute().as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", format, "--outdir", folder, *files]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    return [folder / f"{file.stem}.{format.partition(':')[0]}" for file in files]


def word_xml(source):
    return parse_xml(source.replace(">", f" {nsdecls('w', 'r', 'w14')}>", 1))


def rewrite(file, change, added=()):
    """`change` takes each part's name and text, and gives its new text."""
    with zipfile.ZipFile(file) as package:
        parts = {name: package.read(name) for name in package.namelist()}
    with zipfile.ZipFile(file, "w") as package:
        for name, data in parts.items():
            is_xml = name.endswith((".xml", ".rels"))
            package.writestr(name, change(name, data.decode()) if is_xml else data)
        for name, data in dict(added).items():
            package.writestr(name, data)


def link(id, kind, target):
    kind = f"http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}"
    return f'<Relationship Id="{id}" Type="{kind}" Target="{target}"/></Relationships>'


def compound_file(tree):
    """As [MS-CFB] lays one out. `tree` maps a name to a short stream's bytes, or to a tree."""
    free, end = 0xFFFFFFFF, 0xFFFFFFFE
    entries, mini, mini_table = [["Root Entry", 5, free, free, 0, 0]], bytearray(), []

    def chain(table, count):
        start = len(table)
        table += [*range(start + 1, start + count), end] if count else []
        return start if count else end

    def add(children):
        following = free
        for name, value in children.items():
            if isinstance(value, dict):
                entries.append([name, 1, following, add(value), 0, 0])
            else:
                start = chain(mini_table, -(-len(value) // 64))
                entries.append([name, 2, following, free, start, len(value)])
                mini.extend(value + bytes(-len(value) % 64))
            following = len(entries) - 1
        return following

    entries[0][3] = add(tree)
    table, sectors = [0xFFFFFFFD], bytearray()

    def store(data):
        sectors.extend(data + bytes(-len(data) % 512))
        return chain(table, -(-len(data) // 512))

    def numbers(values, count):
        return struct.pack(f"<{count}I", *values, *[free] * (count - len(values)))

    entries[0][4:] = store(mini), len(mini)
    mini_start = store(numbers(mini_table, 128))
    directory = b"".join(
        struct.pack(
            "<64sHBB3I36xIQ",
            *(name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1, free, right, child, at, size),
        )
        for name, kind, right, child, at, size in entries
    )
    layout = 0, 1, store(directory), 0, 4096, mini_start, 1, end, 0
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x9I", 62, 3, 0xFFFE, 9, 6, *layout
    )
    return header + numbers([0], 109) + numbers(table, 128) + sectors


def outlook_storage(values, attachments=(), header_bytes=32):
    """As [MS-OXMSG] lays one out. `values` are by MAPI property, and a type follows from each.

    A `bytearray` is a string in a code page, and a `dict` an attached message.
    """
    streams, listing = {}, []
    for id, value in values.items():
        kind = {str: 0x1F, bytearray: 0x1E, bytes: 0x102, dict: 0xD, int: 3}.get(type(value), 0x40)
        if kind == 0x40:
            value = int((value - datetime(1601, 1, 1)).total_seconds()) * 10**7
        elif kind != 3:
            data = value.encode("utf-16-le") if kind == 0x1F else value
            name = f"__substg1.0_{id:04X}{kind:04X}"
            streams[name] = outlook_storage(data, header_bytes=24) if kind == 0xD else bytes(data)
            value = len(data)
        listing.append(struct.pack("<HHIQ", kind, id, 6, value))
    for at, own in enumerate(attachments):
        streams[f"__attach_version1.0_#{at:08X}"] = outlook_storage(own, header_bytes=8)
    return streams | {"__properties_version1.0": bytes(header_bytes) + b"".join(listing)}


def outlook_message(values, attachments=(), named=()):
    """`named` are the long ids of the properties from 0x8000."""
    entries = b"".join(struct.pack("<IHH", id, 6, at) for at, id in enumerate(named))
    names = {"__nameid_version1.0": {"__substg1.0_00030102": entries}} if named else {}
    return compound_file(outlook_storage(values, attachments) | names)
