"""A picture of text, as a page of lines."""

from collections.abc import Iterator

from holdgaze.core.pictures import Picture
from holdgaze.core.records import Block
from holdgaze.models import ocr
from holdgaze.readers.blocks import unread
from holdgaze.readers.layout import Frame, Run, lines_in_order
from holdgaze.readers.paragraphs import Page, blocks

# Ten-point type on a letter page is then 25 px high, which is enough for the recogniser.
SCAN_SIDE = 2000
# The detector pads its boxes by about this much of their height.
_PADDING = 0.15
ILLEGIBLE = (
    "Some lines are illegible, or in a script that needs Tesseract with that language. "
    "Install it, and index again."
)


def scanned_text(picture: Picture) -> Iterator[Block]:
    """For a picture inside a document, whose own box is location enough."""
    page = scanned_page(picture, None)
    yield Block("\n".join(block.text for block in blocks([page])))
    if not page.is_legible:
        yield unread(f"A picture in it: {ILLEGIBLE}")


def scanned_page(picture: Picture, number: int | None, turns: int = 0) -> Page:
    """`turns` are the clockwise quarter turns from `picture` to the page as displayed."""
    found, own_turns, is_legible = ocr.read_lines(picture, SCAN_SIDE)
    width, height = picture.size[::-1] if own_turns % 2 else picture.size
    runs = []
    for text, (left, top, right, bottom), _ in found:
        size = min((bottom - top) * height, (right - left) * width)
        padding = _PADDING * size
        box = left * width + padding, top * height, right * width - padding, bottom * height
        runs.append(Run(text, box, size - padding))
    frame = Frame(width, height, turns + own_turns)
    return Page(number, lines_in_order(runs), frame, scanned=True, is_legible=is_legible)
