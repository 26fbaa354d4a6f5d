"""EPUB books."""

import re
from collections.abc import Iterator
from pathlib import Path

from holdgaze.core.errors import InputError
from holdgaze.core.records import Block, Document
from holdgaze.readers.html_tree import html_blocks
from holdgaze.readers.office.package import Package, attribute, beside, count_pages, opened

__all__ = ["count_pages", "read"]

# To an HTML parser, XHTML's `<title/>` or `<script/>` would hold the rest of the chapter.
_HEAD = re.compile(rb"<head\b.*</head>|<script\b[^<>]*/>", re.DOTALL)


def read(path: Path) -> Document:
    with opened(path) as book:
        listing = attribute(book.xml("META-INF/container.xml").find(".//{*}rootfile"), "full-path")
        root = book.xml(listing)
        parts = {each.get("id"): beside(listing, each.get("href")) for each in root.iter("{*}item")}
        chapters = [parts[each.get("idref")] for each in root.iter("{*}itemref")]
        if "META-INF/encryption.xml" in book:
            locked = book.xml("META-INF/encryption.xml").iter("{*}CipherReference")
            if {beside("", each.get("URI")) for each in locked}.intersection(chapters):
                raise InputError("It is locked by DRM. Get a copy without.")
        return Document([block for part in chapters for block in _chapter(book, part)])


def _chapter(book: Package, part: str) -> Iterator[Block]:
    def load(link: str) -> bytes | None:
        picture = beside(part, link)
        return book.data(picture) if picture in book and not link.endswith(".svg") else None

    yield from html_blocks(_HEAD.sub(b"", book.data(part)), load)
