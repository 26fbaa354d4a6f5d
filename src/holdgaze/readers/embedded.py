"""A picture or a file inside a document."""

from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from holdgaze import readers
from holdgaze.core.errors import InputError, TooLargeError, first_line
from holdgaze.core.pictures import load_picture
from holdgaze.core.records import Block, BlockKind
from holdgaze.readers import limits
from holdgaze.readers.blocks import stored_picture, unread
from holdgaze.readers.scan import scanned_text

_SMALLEST_FIGURE = 48  # pixels; below this it is an icon or a spacer
_MAY_HOLD_TEXT = 300  # pixels; a pasted scan, receipt or screenshot
_depth = ContextVar("depth", default=0)


def figure(data: bytes) -> Iterator[Block]:
    """The picture, and the text in it."""
    try:
        picture = load_picture(data)
    except TooLargeError:
        yield unread("A picture in it has too many pixels to be read.")
    except InputError:
        yield unread("A picture in it can't be read: it is damaged, or a drawing such as an EMF.")
    else:
        if min(picture.size) >= _SMALLEST_FIGURE:
            yield Block("", BlockKind.FIGURE, picture=stored_picture(picture))
            yield from scanned_text(picture) if max(picture.size) >= _MAY_HOLD_TEXT else ()


def embedded(name: str, data: bytes) -> list[Block]:
    """Read by its own reader, as a part of the document that holds it."""
    name, token = PurePosixPath(name).name, _depth.set(_depth.get() + 1)
    try:
        with TemporaryDirectory(prefix="holdgaze-") as folder:
            file = Path(folder, "part" + PurePosixPath(name).suffix)
            file.write_bytes(data)
            if _depth.get() > limits.FILES_IN_FILES:
                raise TooLargeError(f"It is over {limits.FILES_IN_FILES} files deep.")
            if reason := readers.refusal(file):
                raise InputError(reason)
            document = readers.read_part(file)
    except Exception as error:  # parsers fail in every way there is, and the rest is still good
        return [unread(f"The embedded {name} was not read. {first_line(error)}.")]
    finally:
        _depth.reset(token)
    blocks = [
        # Its pages and lines are not the holder's, and its headings don't end the holder's.
        Block(each.text, each.kind, each.level and each.level + 10, picture=each.picture)
        if not each.cells
        else replace(each, page=None, regions=(), cells=replace(each.cells, numbers=()))
        for each in document.blocks
    ]
    return [
        *blocks,
        *[Block("", BlockKind.HEADING, 10)] * any(each.level for each in blocks),
        *map(unread, filter(None, [document.unread])),
    ]
