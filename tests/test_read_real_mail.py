"""Mail as real programs send and save it, and archives from other systems."""

import struct
from base64 import b64encode
from datetime import datetime

import pytest
from compressed_rtf import compress
from conftest import texts_of
from office import outlook_message
from test_mail_and_archives import zipped

from holdgaze import readers

HEAD = b"From: Ina Roe <ina@example.com>\nSubject: Note\n"
PRICES = b"Item,Price\nSlate,12\nLime,4"


def parts(kind, *own):
    body = b"".join(b"--b\n" + each + b"\n" for each in own)
    return HEAD + b'Content-Type: multipart/%s; boundary="b"\n\n%s--b--\n' % (kind, body)


def plain(options, body):
    return HEAD + b"Content-Type: text/plain; %s\n\n%s" % (options, body)


def all_text(folder, name, data):
    """With that of the files inside it, each after its name."""
    (file := folder / name).parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
    text = "\n".join([name, *texts_of(file, 200)])
    for member in readers.members_of(file) if readers.read(file).holds_files else ():
        with member.open() as content:
            text += "\n" + all_text(folder / "inside", member.name, content.read())
    return text


def tnef(name, data):
    def attribute(level, id, value):
        return struct.pack(f"<BII{len(value)}sH", level, id, len(value), value, sum(value) % 2**16)

    own = {0x69002: bytes(14), 0x18010: name + b"\0", 0x6800F: data}
    start = struct.pack("<IH", 0x223E9F78, 1) + attribute(1, 0x69007, struct.pack("<II", 1252, 0))
    return start + b"".join(attribute(2, id, value) for id, value in own.items())


MAILS = {
    "a forward in base64": (
        parts(b"mixed", b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
              + b64encode(HEAD + b"\nThe pump is new.")),
        "The pump is new.",
    ),
    "UTF-16": (plain(b"charset=latin1", "Größe 4".encode()).decode().encode("utf-16"), "Größe 4"),
    "a dot in a name": (
        parts(b"mixed", b'Content-Type: text/csv; name="Prices 01.03.2025"\n\n' + PRICES),
        "Slate | 12",
    ),
    "a location": (
        parts(b"mixed", b"Content-Type: text/csv; name=p.csv\nContent-Location: p\n\n" + PRICES),
        "Slate | 12",
    ),
    "an encoded name": (
        parts(b"mixed", b'Content-Type: text/csv; name="=?latin1?Q?=80.csv?="\n\n' + PRICES),
        "€.csv\nItem | Price",
    ),
    "empty HTML": (
        parts(b"alternative", b"\nCode 4417.", b"Content-Type: text/html\n\n<body></body>"),
        "Code 4417.",
    ),
    "hidden HTML": (
        HEAD + b'Content-Type: text/html\n\n<p>It is<div style="display:none">80</div> 55.',
        "It is\n\n55.",
    ),
    "no parts": (HEAD + b'Content-Type: multipart/mixed; boundary="b"\n\nTuesday.', "Tuesday."),
    "a broken header": (
        b"X-Scan: clean\nby gateway\n" + HEAD + b"Content-Transfer-Encoding: base64\n\nS2V5cy4=",
        "Note\nFrom: Ina Roe <ina@example.com>\n\nKeys.",
    ),
    "a Windows sign in JIS": (
        plain(b"charset=iso-2022-jp", b"\x1b$B-!\x1b(B" + "納期は三月です。".encode("iso2022_jp")),
        "納期は三月です。",
    ),
    "GBK as gb2312": (b"Subject: =?gb2312?B?%s?=\n" % b64encode("報價".encode("gbk")), "報價"),
    "Latin-1": (plain(b"charset=iso-8859-1", b"\x80450 \x96 final"), "€450 – final"),
    "8 bits as ASCII": (plain(b"charset=us-ascii", b"Geb\xfchr 450 \x80"), "Gebühr 450 €"),
    "flowed": (plain(b"format=flowed; delsp=yes", b"XJ-44 \n71.\n-- \nIna"), "XJ-4471.\n--\nIna"),
    "flowed above a quote": (plain(b"format=flowed", b"Yes. \n> A \n> 3."), "Yes.\n\n> A 3."),
    "UTF-8 as ASCII": (plain(b"charset=us-ascii", "450 €".encode()), "450 €"),
    "an ISO date": (b"Date: 2025-03-03T10:00:00+01:00\n" + HEAD, "Date: 2025-03-03 10:00"),
    "a printed date": (b"Date: March 3, 2025 4:05 PM\n" + HEAD + b"\nHi", "Date: 2025-03-03 16:05"),
    "an invitation": (
        parts(b"alternative", b"\n", b"Content-Type: text/calendar\n\nBEGIN:VCALENDAR\nBEGIN:VEVENT"
              b"\nDTSTART:20250710T090000Z\nSUMMARY:Roof\\, and regi\n ster"
              b"\nEND:VEVENT\nEND:VCALENDAR"),
        "Start: 2025-07-10 09:00 UTC\nSummary: Roof, and register",
    ),
    "winmail.dat": (
        parts(b"mixed", b"Content-Type: application/ms-tnef; name=winmail.dat\n"
              b"Content-Transfer-Encoding: base64\n\n" + b64encode(tnef(b"pr\xe9.csv", PRICES))),
        "pré.csv\nItem | Price\nSlate | 12",
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", MAILS)
def test_a_mail_reads_as_a_mail_program_shows_it(folder, case):
    data, shown = MAILS[case]
    assert shown in all_text(folder, "a.eml", data)


def test_the_sender_is_the_address_whatever_the_name(folder):
    (folder / "a.eml").write_bytes(
        b"From: =?utf-8?Q?M=C3=BCller=2C_Jana?= <Jana@example.com>\n\nHi"
    )
    assert readers.read(folder / "a.eml").metadata["sender"] == "jana@example.com"


def test_a_mailbox_is_cut_only_at_a_message_and_a_deleted_one_is_left_out(folder):
    start = b"From a@example.com Mon Mar  3 10:00:00 2025\n"
    bodies = b"\nHello,\n\nFrom April it is 900.\nNote: confirm.", b"X-Mozilla-Status: 0009\n\nOld."
    text = all_text(folder, "a.mbox", b"".join(start + HEAD + body + b"\n\n" for body in bodies))
    assert text.endswith("Hello,\n\nFrom April it is 900.\nNote: confirm.")


IN_RTF = (
    rb"{\rtf1\ansi\ansicpg1252\fromhtml1{\*\htmltag0 <table><tr><td>}Room{\*\htmltag0 <td>}Rate"
    rb"\htmlrtf only in RTF\par\htmlrtf0 {\*\htmltag0 <tr><td>}Caf\'e9{\*\htmltag0 <td>}90}"
)
SIGNED = b'Content-Type: multipart/signed; boundary="s"\n\n--s\n\nAgreed.\n--s\n'
SIGNED += b"Content-Type: application/pkcs7-signature\n\nAAAA\n--s--\n"
MESSAGES = {
    "a code page": ({0x1000: bytearray("倉庫盤點", "cp950"), 0x3FDE: 950}, [], "倉庫盤點"),
    "Exchange": (
        {0x0C1A: "Ina", 0x0C1F: "/O=EXCHANGELABS/CN=INA", 0x5D01: "ina@example.com"},
        [],
        "From: Ina <ina@example.com>",
    ),
    "an appointment": (
        {0x8000: "Loading bay", 0x8001: datetime(2025, 4, 17, 12)},
        [],
        "Place: Loading bay\nStart: 2025-04-17 12:00 UTC",
    ),
    "HTML in RTF": ({0x1000: "Room Rate", 0x1009: compress(IN_RTF)}, [], "Room | Rate\nCafé | 90"),
    "a message in it": ({}, [{0x3001: "Old", 0x3701: {0x1000: "It was 9."}}], "Old.eml\nIt was 9."),
    "signed": ({}, [{0x370E: "multipart/signed", 0x3701: SIGNED}], "Größe\nAgreed."),
}


@pytest.mark.parametrize("case", MESSAGES)
def test_an_outlook_item_reads_as_outlook_shows_it(folder, case):
    values, attachments, shown = MESSAGES[case]
    data = outlook_message({0x0037: "Größe"} | values, attachments, named=[0x8208, 0x820D])
    assert shown in all_text(folder, "a.msg", data)


@pytest.mark.parametrize(
    ("name", "code_page"),
    [
        ("采购合同.txt", "gbk"),
        ("予定表.txt", "cp932"),  # its last byte is that of a backslash
        ("Übersicht März.txt", "cp850"),
        ("Договор.txt", "cp866"),
        ("Größe.txt", "utf-8"),
    ],
)
def test_a_name_in_a_zip_is_read_in_its_computers_code_page(folder, name, code_page):
    raw = name.encode(code_page)
    data = zipped({"x" * len(raw): "Due in May."}).replace(b"x" * len(raw), raw)
    assert all_text(folder, "a.zip", data) == f"a.zip\n{name}\nDue in May."
