"""A picture of text, as a page of lines."""

from holdgaze.core.pictures import Picture
from holdgaze.models import ocr
from holdgaze.readers.layout import Frame, Run, lines_in_order
from holdgaze.readers.paragraphs import Page, blocks

# Ten-point type on a letter page is then 25 px high, which is enough for the recogniser.
SCAN_SIDE = 2000
# The detector pads its boxes by about this much of their height.
_PADDING = 0.15


def scanned_text(picture: Picture) -> str:
    """For a picture inside a document, whose own box is location enough."""
    return "\n".join(block.text for block in blocks([scanned_page(picture, None)]))


def scanned_page(picture: Picture, number: int | None, turns: int = 0) -> Page:
    """`turns` are the clockwise quarter turns from `picture` to the page as displayed."""
    found, own_turns = ocr.read_lines(picture, SCAN_SIDE)
    width, height = picture.size[::-1] if own_turns % 2 else picture.size
    runs = []
    for text, (left, top, right, bottom), _ in found:
        size = min((bottom - top) * height, (right - left) * width)
        padding = _PADDING * size
        box = left * width + padding, top * height, right * width - padding, bottom * height
        runs.append(Run(text, box, size - padding))
    return Page(number, lines_in_order(runs), Frame(width, height, turns + own_turns), scanned=True)
