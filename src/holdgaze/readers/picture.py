"""A picture file, and the text in it."""

from collections.abc import Iterator
from pathlib import Path

from holdgaze.core.pictures import Picture, load_pages
from holdgaze.core.records import Block, BlockKind, Document
from holdgaze.readers.blocks import stored_picture, unread
from holdgaze.readers.paragraphs import blocks
from holdgaze.readers.scan import ILLEGIBLE, scanned_page


def count_pages(path: Path) -> int:
    return load_pages(path)[0]


def read(path: Path) -> Document:
    count, pages = load_pages(path)
    return Document(
        [
            block
            for number, page in enumerate(pages, 1)
            for block in _blocks(page, number if count > 1 else None)
        ]
    )


def _blocks(picture: Picture, page: int | None) -> Iterator[Block]:
    yield Block("", BlockKind.FIGURE, page=page, picture=stored_picture(picture))
    if not (scan := scanned_page(picture, page)).is_legible:
        yield unread(f"Page {page}: {ILLEGIBLE}" if page else ILLEGIBLE)
    for block in blocks([scan]):
        # The words on a photo belong with it, however large some of them are.
        yield Block(block.text, page=page, regions=block.regions)
