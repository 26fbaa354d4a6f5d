"""Workbooks. A cell reads as it is shown, and a formula gives the value that was saved with it."""

import struct
from importlib import import_module
from pathlib import Path
from zipfile import ZipFile

from holdgaze.core.errors import InputError, first_line
from holdgaze.core.records import Document
from holdgaze.readers.office import package
from holdgaze.readers.sniffing import ZIP_FILE, start_of
from holdgaze.readers.spreadsheet.sheet import sheet_blocks

_OLD_STREAM = "Workbook".encode("utf-16-le")
_BY_PART = {"xl/workbook.bin": "xlsb", "content.xml": "ods"}


def count_pages(path: Path) -> int:
    return package.count_pages(path) if start_of(path).startswith(ZIP_FILE) else 0


def read(path: Path) -> Document:
    if (start := start_of(path)).startswith(ZIP_FILE):
        with ZipFile(path) as archive:
            module = next(filter(None, map(_BY_PART.get, archive.namelist())), "xlsx")
    elif b"<" in start[:64].replace(b"\0", b"").lstrip()[:4]:
        module = "xml_2003"
    else:  # a locked .xlsx is a compound file too, but has no stream of that name
        is_old = path.suffix.lower() in (".xls", ".xlt") or _OLD_STREAM in path.read_bytes()
        module = "xls" if is_old else "xlsx"
    sheets = import_module(f"{__name__}.{module}").sheets(path)
    try:
        return Document([block for sheet in sheets for block in sheet_blocks(sheet)])
    except (LookupError, ValueError, OverflowError, SyntaxError, struct.error) as error:
        raise InputError(f"It is damaged ({first_line(error)}). Get a new copy.") from error
