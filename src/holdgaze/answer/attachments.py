"""Which retrieved figures and pages a vision model is shown, beside their text."""

from collections.abc import Sequence
from pathlib import Path

from holdgaze.core.errors import InputError
from holdgaze.core.pictures import Picture, load_picture
from holdgaze.core.records import Hit
from holdgaze.core.settings import Settings
from holdgaze.search.ranking import found_by_its_picture

# Each costs as much as the question's own photo, and pulls attention from it.
_MOST = 2


def attachments(
    hits: Sequence[Hit], settings: Settings, *, has_photo: bool
) -> list[Picture | None]:
    """One for each hit, None where its text goes alone."""
    attached: list[Picture | None] = []
    shown: set[object] = set()
    for hit in hits:
        as_page = settings.attach == "pages" and hit.path.lower().endswith(".pdf")
        # An added document has no file, nor has one in an archive.
        is_held = as_page and any(each.is_file() for each in Path(hit.path).parents)
        as_page = as_page and Path(hit.path).is_absolute() and not is_held
        # Small vision models read text less well than text models do, so `auto` is sparing.
        wanted = settings.attach in ("figures", "pages") or (
            settings.attach == "auto"
            and not has_photo
            and hit is hits[0]
            and found_by_its_picture(hit)
        )
        key = (hit.path, hit.page) if as_page else hit.picture
        if not (wanted and key) or key in shown or len(shown) == _MOST:
            attached.append(None)
            continue
        shown.add(key)
        attached.append(
            _page(hit, settings.picture_size) if as_page else load_picture(hit.picture or b"")
        )
    return attached


def _page(hit: Hit, longest_side: int) -> Picture:
    from holdgaze.readers.pdf import draw_page

    try:
        return draw_page(Path(hit.path), hit.page or 1, longest_side)
    except (InputError, OSError) as error:
        raise InputError(
            f"Page {hit.page} of {hit.path} can't be drawn. It has changed: index it again."
        ) from error
