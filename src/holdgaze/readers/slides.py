"""PowerPoint decks, with speaker notes and the data behind charts. A slide is a page."""

from itertools import groupby
from pathlib import Path

from docling.backend.mspowerpoint_backend import MsPowerpointDocumentBackend
from docling.datamodel.base_models import InputFormat

from holdgaze.core.records import Block, BlockKind, Document
from holdgaze.readers import limits
from holdgaze.readers.docling_tree import convert, count_pages

__all__ = ["count_pages", "read"]


def read(path: Path) -> Document:
    limits.require_sound_archive(path)
    blocks = []
    found = (
        block
        for block in convert(path, InputFormat.PPTX, MsPowerpointDocumentBackend)
        if block.page
    )
    for page, group in groupby(found, lambda block: block.page):
        # A title heads its whole slide, wherever it is among the shapes, and no other slide.
        own = sorted(group, key=lambda block: block.kind is not BlockKind.HEADING)
        if own[0].kind is not BlockKind.HEADING:
            blocks.append(Block("", BlockKind.HEADING, level=1, page=page))
        blocks += own
    return Document(blocks)
