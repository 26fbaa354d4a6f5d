"""Feeds damaged files to the parsers that are our own.

    uv run python tests/fuzzing.py SECONDS [PARSER ...]

A file may be refused with a HoldgazeError. Any other error is a fault, as is taking over 10 s or
2 GiB. Its number gives the same file again.
"""

import random
import re
import resource
import signal
import sys
import time
import traceback
import zipfile
from io import BytesIO
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import test_read_old_and_misnamed as misnamed
import test_read_real_mail as mail
from office import outlook_message
from test_read_sheets import KINDS_OF_CELL
from test_read_statements import STATEMENT, WRITERS
from xlsb import write_xlsb

from holdgaze import HoldgazeError, readers
from holdgaze.indexing.chunking import Chunker

_PIECE = re.compile(rb"[A-Za-z]+|\d+|\s+|[\x80-\xff]+|.", re.DOTALL)
_HARD = [b"0", b"-1", b"99999999999999999999", b"1e999", b"\0", b"\xff\xfe", b"\n\n", b'"', b"$"]


def written(suffix):
    with TemporaryDirectory() as folder:
        WRITERS[suffix](path := Path(folder, f"a.{suffix}"), STATEMENT)
        return path.read_bytes()


def xlsb_seed():
    cells = {(row, 0): "Farm" for row in range(2)}
    cells |= {(2 + n, 1): cell for n, (cell, _) in enumerate(KINDS_OF_CELL)}
    with TemporaryDirectory() as folder:
        file = Path(folder, "a.xlsb")
        return write_xlsb(file, cells, ["d mmmm yyyy"], [(0, 1, 0, 1)], ["a", "b"]).read_bytes()


def seeds_of(parser):
    """Give (suffix, content) pairs."""
    mails = [data for data, _ in mail.MAILS.values()]
    spans = b"<p>A:<table><tr><th rowspan=2>a<td colspan=2>2025<tr><td>$<td>(1<td>)</table><ol><li>"
    return {
        "tables": lambda: [
            *((suffix, written(suffix)) for suffix in ("csv", "md", "html")),
            ("html", spans),
            ("csv", b"Born,Amount\n14/03/48,4.00 CR\n29/02/00,$ -\nTotal,4\n\nA:,b\nc,1.10\n"),
            ("md", b"# A *b*\n\n- [c]({% d 'e' %}) <s>1</s>\n\n> <table><td>`f`"),
        ],
        "mail": lambda: [
            *(("eml", data) for data in mails),
            ("mbox", b"".join(b"From a Mon Mar 3 10:00:00 2025\n%s\n\n" % m for m in mails[:4])),
        ],
        "outlook": lambda: [
            ("msg", outlook_message(values, attachments, [0x8208, 0x820D]))
            for values, attachments, _ in mail.MESSAGES.values()
        ],
        "rtf": lambda: [
            ("rtf", mail.IN_RTF),
            (
                "rtf",
                rb"{\rtf1{\fonttbl{\f0 A;}}{\header h}\s1 a\v b\v0{\deleted\u8364?}\bin2 {}\par}",
            ),
        ],
        "sheets": lambda: [("xls", misnamed.XML_WORKBOOK.encode()), ("xlsb", xlsb_seed())],
    }[parser]()


PARSERS = ("tables", "mail", "outlook", "rtf", "sheets")


def damaged(data, chance):
    if data.startswith(b"PK"):  # so that the damage reaches past the zip's own checks
        with zipfile.ZipFile(BytesIO(data)) as whole, zipfile.ZipFile(out := BytesIO(), "w") as new:
            target = chance.choice([name for name in whole.namelist() if name.endswith(".bin")])
            for name in whole.namelist():
                new.writestr(
                    name, damaged(whole.read(name), chance) if name == target else whole.read(name)
                )
        return out.getvalue()
    is_binary = b"\0\0" in data
    pieces = [bytes([byte]) for byte in data] if is_binary else _PIECE.findall(data)
    for _ in range(chance.randint(1, 12)):
        at, other = (chance.randrange(len(pieces) or 1) for _ in range(2))
        length = chance.randint(1, 8)
        changes = (
            [],
            pieces[other : other + length] * chance.choice([1, 2, 50]),
            [chance.choice(_HARD)],
        )
        new = [chance.randbytes(1)] if is_binary else chance.choice(changes)
        pieces[at : at + (1 if is_binary else chance.randrange(length))] = new
    return b"".join(pieces)


def read_damaged(seeds, number, folder):
    """Read the damaged file that this number gives, as indexing would."""
    suffix, data = (chance := random.Random(number)).choice(seeds)
    (file := folder / f"damaged.{suffix}").write_bytes(damaged(data, chance))
    try:
        document = readers.read(file)
        list(readers.members_of(file)) if document.holds_files else None
    except HoldgazeError:
        return None
    return list(Chunker(lambda text: len(text.split()), 60).passages(document))


def _too_slow(*_):
    raise KeyboardInterrupt("too slow")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
    signal.signal(signal.SIGPROF, _too_slow)
    for parser in sys.argv[2:] or PARSERS:
        seeds, faults, end = seeds_of(parser), set(), time.process_time() + float(sys.argv[1])
        with TemporaryDirectory() as folder:
            for number in count():
                signal.setitimer(signal.ITIMER_PROF, 10)
                try:
                    read_damaged(seeds, number, Path(folder))
                except BaseException as error:
                    *_, last = (
                        f
                        for f in traceback.extract_tb(error.__traceback__)
                        if "holdgaze" in f.filename or "fuzzing" in f.filename
                    )
                    if (
                        place := (Path(last.filename).name, last.lineno, type(error))
                    ) not in faults:
                        faults.add(place)
                        print(
                            f"{parser}, file {number}: {place[0]}:{place[1]}: {error!r:.200}",
                            flush=True,
                        )
                if time.process_time() > end:
                    break
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(f"{parser}: {number + 1:,} files, {len(faults)} faults", flush=True)
