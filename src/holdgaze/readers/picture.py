"""A picture file, and the text in it."""

from pathlib import Path

from holdgaze.pictures import load_picture
from holdgaze.readers.blocks import stored_picture
from holdgaze.records import Block, BlockKind, Document


def read(path: Path) -> Document:
    return Document([Block("", BlockKind.FIGURE, picture=stored_picture(load_picture(path)))])
