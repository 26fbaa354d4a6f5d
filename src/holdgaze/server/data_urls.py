"""Pictures that callers send."""

import base64
import binascii
from collections.abc import Sequence
from urllib.parse import unquote

from holdgaze.core.errors import InputError
from holdgaze.core.pictures import Picture, load_picture, shrink

MOST_PICTURES = 8
_PICTURE_SIDE = 4096  # a few kilobytes can hold a hundred million pixels


def pictures_in(urls: Sequence[str]) -> list[Picture]:
    """Only `data:` URLs. Any other would have us fetch or open something for the caller."""
    if len(urls) > MOST_PICTURES:
        raise InputError(f"There are {len(urls)} pictures. Give at most {MOST_PICTURES}.")
    return [shrink(load_picture(_content(url)), _PICTURE_SIDE) for url in urls]


def _content(url: str) -> bytes:
    head, _, data = url.partition(",")
    if not (head.lower().startswith("data:") and head.lower().endswith(";base64")):
        raise InputError("No URL is fetched. Send each picture as data:image/jpeg;base64,…")
    try:
        return base64.b64decode(unquote(data) + "==", altchars=b"-_")
    except (binascii.Error, ValueError) as error:
        raise InputError("A picture's data: URL is not valid base64. Encode it again.") from error
