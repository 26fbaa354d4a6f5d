"""The title and the date that a file's own properties give. Copying the file changes neither."""

import re
from contextlib import closing, suppress
from datetime import date
from pathlib import Path

from holdgaze.core.dating import TITLE_CHARACTERS
from holdgaze.core.words import valid_unicode

# Where a zip of XML keeps them, and the element of the date. A template hands down `created`.
_PARTS = {"docProps/core.xml": "modified", "meta.xml": "date"}
_ZIPPED = ("word", "slides", "spreadsheet", "open_document")
_DAY = re.compile(r"(\d{4})[-:]?(\d\d)[-:]?(\d\d)")
_PLACEHOLDER = re.compile(
    r"(?i)\.\w{3,4}$|^untitled|^(?:word |powerpoint )?(?:document|presentation)"
)
_EXIF, _TAKEN = 0x8769, 0x9003


def properties(path: Path, reader: str | None) -> tuple[str, str | None]:
    """Read both. A file whose properties are missing or spoilt has neither, and is still read."""
    title, written, day = "", "", None
    with suppress(Exception):
        if reader == "pdf":
            title, written = _of_pdf(path)
        elif reader == "picture":
            written = _of_photo(path)
        elif reader in _ZIPPED:
            title, written = _of_zip(path)
        if found := _DAY.search(written):
            day = date(*map(int, found.groups())).isoformat()
    title = " ".join(valid_unicode(title).split())[:TITLE_CHARACTERS]
    return "" if _PLACEHOLDER.search(title) else title, day


def _of_pdf(path: Path) -> tuple[str, str]:
    import pypdfium2

    with closing(pypdfium2.PdfDocument(path)) as pdf:
        return pdf.get_metadata_value("Title"), pdf.get_metadata_value("CreationDate")


def _of_photo(path: Path) -> str:
    from PIL import Image

    with Image.open(path) as photo:
        return str(photo.getexif().get_ifd(_EXIF).get(_TAKEN, ""))


def _of_zip(path: Path) -> tuple[str, str]:
    from holdgaze.readers.office.package import opened

    with opened(path) as package:
        part = next(name for name in _PARTS if name in package)
        tree = package.xml(part)
    return tree.findtext(".//{*}title", ""), tree.findtext(f".//{{*}}{_PARTS[part]}", "")
