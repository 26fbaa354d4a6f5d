"""Workbooks. A cell reads as it is shown, and a formula gives the value that was saved with it."""

from importlib import import_module
from pathlib import Path
from zipfile import is_zipfile

from holdgaze import readers
from holdgaze.core.records import Document
from holdgaze.readers import limits
from holdgaze.readers.office import package
from holdgaze.readers.spreadsheet.sheet import sheet_blocks

_MODULES = {".xlsb": "xlsb", ".ods": "ods", ".ots": "ods"}


def count_pages(path: Path) -> int:
    return package.count_pages(path) if is_zipfile(path) else 0


def read(path: Path) -> Document:
    module = _MODULES.get(suffix := path.suffix.lower(), "xlsx")
    if suffix in (".xls", ".xlt") and not is_zipfile(path):
        with path.open("rb") as file:
            start = file.read(1024)
        # Banks and shops export web pages and tab-separated text under this name.
        if not start.startswith((limits.COMPOUND_FILE, b"\x09\x00", b"\x09\x02", b"\x09\x04")):
            is_markup = start.lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"<")
            markup = "xml_data" if b"<Workbook" in start else "html"
            return readers.read_part(path, markup if is_markup else "delimited")
        module = "xls"
    sheets = import_module(f"{__name__}.{module}").sheets(path)
    return Document([block for sheet in sheets for block in sheet_blocks(sheet)])
