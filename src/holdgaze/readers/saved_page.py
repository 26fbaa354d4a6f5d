"""Web pages that were saved as one file, MHTML, which has the form of a mail."""

from pathlib import Path

from holdgaze.core.records import Document
from holdgaze.readers.mail import mime


def read(path: Path) -> Document:
    page = mime.parse(path.read_bytes())
    return Document(page.blocks(is_mail=False), page.unread)
