"""Which retrieved figures and pages a vision model is shown, beside their text."""

from collections.abc import Sequence

from holdgaze.core.pictures import Picture
from holdgaze.core.records import Hit
from holdgaze.core.settings import Settings
from holdgaze.search.ranking import found_by_its_picture
from holdgaze.tools.figures import can_draw_page, in_full, legible_size, page_picture

MAX_ATTACHED = 2  # each costs as much as the question's own photo, and pulls attention from it


def attachments(
    hits: Sequence[Hit], settings: Settings, *, has_photo: bool
) -> list[Picture | None]:
    """Give a picture for each hit, or None where its text goes alone."""
    attached: list[Picture | None] = []
    shown: set[object] = set()
    for hit in hits:
        as_page = settings.attach == "pages" and can_draw_page(hit)
        # Small vision models read text less well than text models do, so `auto` spares them.
        wanted = settings.attach in ("figures", "pages") or (
            settings.attach == "auto"
            and not has_photo
            and hit is hits[0]
            and found_by_its_picture(hit)
        )
        key = (hit.path, hit.page) if as_page else hit.picture
        if not (wanted and key) or key in shown or len(shown) == MAX_ATTACHED:
            attached.append(None)
            continue
        shown.add(key)
        attached.append(page_picture(hit, legible_size(settings)) if as_page else in_full(hit))
    return attached
