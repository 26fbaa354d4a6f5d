"""What a file is, where its suffix may not say: exports are often named for what opens them."""

import re
from pathlib import Path

from holdgaze.readers.limits import COMPOUND_FILE
from holdgaze.readers.text import decoded

ZIP_FILE = b"PK\x03\x04"
_OLDEST_XLS = (b"\x09\x00", b"\x09\x02", b"\x09\x04")
_OFFICE = ("word", "slides", "spreadsheet", "open_document", "rtf", "old_office")
_BY_FORMAT = {"docx": "word", "pptx": "slides", "xlsx": "spreadsheet", "ods": "spreadsheet"}
_BY_FORMAT |= {"odt": "open_document", "odp": "open_document", "doc": "old_office"}
_SAVED_PAGE = re.compile(r"(?i)(?:[\w-]+:.*\n(?:[ \t].*\n)*){0,20}?MIME-Version:")
_XML_WORKBOOK = re.compile(r"<(?:\w+:)?Workbook\b[^>]*schemas-microsoft-com:office:spreadsheet")


def start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def reader_by_content(path: Path, by_suffix: str | None) -> str | None:
    """Name the reader for what the file holds. Where that is not clear, the suffix decides."""
    if by_suffix not in (*_OFFICE, "delimited", "html", "xml_data", "pdf", "text"):
        return by_suffix
    if (start := start_of(path)).startswith((ZIP_FILE, COMPOUND_FILE)):
        import anydoc

        format = anydoc.format_from_bytes(path.read_bytes())
        return "old_office" if format == "ppt" else _BY_FORMAT.get(format or "", by_suffix)
    text = decoded(start, "utf-8").lstrip()
    if text.startswith(("%PDF-", r"{\rtf")):
        return "pdf" if text[0] == "%" else "rtf"
    if by_suffix == "delimited" and re.match(r"(?i)<(?:!doctype html|html|table)\b", text):
        return "html"
    if "schemas.microsoft.com/office/word/2003" in text and text.startswith("<?xml"):
        return by_suffix
    if by_suffix in ("pdf", "text", "delimited") or start.startswith(_OLDEST_XLS) or "\0" in text:
        return by_suffix
    if _XML_WORKBOOK.search(text):
        return "spreadsheet"
    if _SAVED_PAGE.match(text):
        return "saved_page"
    if by_suffix not in _OFFICE:
        return by_suffix
    if text.startswith("<"):
        return "html" if re.search(r"(?i)<(?:html|body|table|p|div|meta)\b", text) else "xml_data"
    return {".xls": "delimited", ".doc": "text"}.get(path.suffix.lower(), by_suffix)
