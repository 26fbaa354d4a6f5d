"""The pictures in the index, at a size at which a vision model can read them."""

import io
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from holdgaze.core.errors import InputError
from holdgaze.core.pictures import Picture, load_pages, load_picture
from holdgaze.core.records import Hit
from holdgaze.core.selection import in_reading_order
from holdgaze.core.settings import OFF, Settings
from holdgaze.indexing import changes
from holdgaze.models import catalogue
from holdgaze.readers import reader_for
from holdgaze.search.ranking import found_by_its_picture, is_described
from holdgaze.store import Vector

_LEGIBLE = 1536  # pixels, at which ten-point type on a whole page is 20 high
_ICON = 300  # a smaller picture holds nothing to read
_CHARTS = ("a bar chart", "a line chart", "a pie chart")
_NO_CHARTS = (
    "a table of numbers", "a receipt", "a page of text", "a screenshot of an app", "a form",
    "a photo",
)  # fmt: skip


def is_worth_a_look(hit: Hit) -> bool:
    """Whether its picture may hold what its text lacks, as a chart, a scan or a screenshot does."""
    if not hit.picture or found_by_its_picture(hit):
        return bool(hit.picture)
    is_large = max(Image.open(io.BytesIO(hit.picture)).size) > _ICON
    return is_large and (_is_the_document(hit) or is_described(hit))


def is_a_chart(picture: Picture, embedder: str) -> bool:
    """Tell a chart, whose OCR text has its figures torn from their labels, from a page."""
    if embedder == OFF:
        return False
    (vector,) = catalogue.picture_embedder(embedder).photos([picture])
    return int(np.argmax(_kinds(embedder) @ vector)) < len(_CHARTS)


@cache
def _kinds(embedder: str) -> Vector:
    return catalogue.picture_embedder(embedder).texts([*_CHARTS, *_NO_CHARTS])


def is_read_from(figure: Hit, other: Hit) -> bool:
    """Tell whether the other hit's text is what OCR read in the figure's picture."""
    is_same_page = (other.path, other.page) == (figure.path, figure.page)
    return other.id == figure.id or (is_same_page and _is_the_document(figure))


def text_in_picture(hit: Hit, found: Sequence[Hit]) -> str:
    """Join what OCR read in it, which for a whole page may have been cut into several passages."""
    own = (other for other in found if is_read_from(hit, other))
    return "\n".join(other.text for other in sorted(own, key=in_reading_order))


def _is_the_document(hit: Hit) -> bool:
    """Tell whether its picture is a whole file or a scanned page, and so holds all of its text."""
    return reader_for(Path(hit.path)) == "picture" or _box(hit) == (0, 0, 1, 1)


def legible_size(settings: Settings) -> int:
    """The picture budget for the index's pictures, unless the user has set one."""
    return settings.picture_size if "picture_size" in settings.model_fields_set else _LEGIBLE


def in_full(hit: Hit) -> Picture:
    """Its picture from its file, if that is unchanged. The index holds only a small copy."""
    with suppress(InputError, OSError, StopIteration):
        if _is_on_disk(hit, "picture") and _is_unchanged(hit):
            return next(islice(load_pages(Path(hit.path))[1], (hit.page or 1) - 1, None))
        if can_draw_page(hit) and (box := _box(hit)):
            page = page_picture(hit, _LEGIBLE)
            left, top, right, bottom = (
                round(a * b) for a, b in zip(box, page.size * 2, strict=True)
            )
            return page.crop((left, top, right, bottom))
    return load_picture(hit.picture or b"")


def can_draw_page(hit: Hit) -> bool:
    return _is_on_disk(hit, "pdf") and _is_unchanged(hit)


def _is_unchanged(hit: Hit) -> bool:
    return changes.is_unchanged(Path(hit.path), hit.origin.stamp, hit.origin.digest, ())


def _box(hit: Hit) -> tuple[float, ...] | None:
    """Its figure's, which is the region that has no text."""
    boxes = (region.box for region in hit.regions if region.start == region.end)
    return next((tuple(round(edge, 2) for edge in box) for box in boxes), None)


def _is_on_disk(hit: Hit, reader: str) -> bool:
    """An added document has no file, nor has one in an archive."""
    path = Path(hit.path)
    is_held = any(each.is_file() for each in path.parents)
    return reader_for(path) == reader and path.is_absolute() and not is_held


def page_picture(hit: Hit, longest_side: int) -> Picture:
    from holdgaze.readers.pdf import draw_page

    try:
        return draw_page(Path(hit.path), hit.page or 1, longest_side)
    except (InputError, OSError) as error:
        raise InputError(
            f"Page {hit.page} of {hit.path} can't be drawn. It has changed: index it again."
        ) from error
