"""Web pages, with the pictures saved beside them. Nothing is fetched."""

from pathlib import Path

from holdgaze.core.records import Document
from holdgaze.readers.blocks import LinkedPictures
from holdgaze.readers.html_tree import html_blocks


def read(path: Path, *, confined: bool = False) -> Document:
    pictures = LinkedPictures(path.parent, confined)
    return Document(html_blocks(path.read_bytes(), pictures.load), attachments=pictures.names)
