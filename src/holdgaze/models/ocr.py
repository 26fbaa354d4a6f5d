"""Reading text in pictures, with the PP-OCR models that ship inside rapidocr."""

import threading
from functools import cache
from typing import Any, NamedTuple

from holdgaze.models.hub import silence_telemetry
from holdgaze.pictures import Picture, shrink
from holdgaze.records import Box

# Less sure than this, a line is more often a texture than text.
_MIN_CONFIDENCE = 0.7
_one_call = threading.Lock()  # the engine keeps state between its stages


class OcrLine(NamedTuple):
    text: str
    box: Box


@cache
def _engine() -> Any:
    silence_telemetry()
    from rapidocr import RapidOCR

    # By default it enlarges every picture to 736 px on its short side; `read_lines` sets the size.
    return RapidOCR(
        params={
            "Global.log_level": "critical",
            "Global.text_score": _MIN_CONFIDENCE,
            "Det.limit_type": "max",
        }
    )


def read_lines(picture: Picture, longest_side: int) -> list[OcrLine]:
    """Lines of text, top to bottom and across columns, with boxes in fractions of the picture."""
    picture = shrink(picture, longest_side)
    if min(picture.size) < 16:
        return []
    with _one_call:
        result = _engine()(picture)
    if not getattr(result, "txts", None):
        return []
    lines = []
    for text, corners in zip(result.txts, result.boxes, strict=True):
        (left, top), (right, bottom) = corners.min(0) / picture.size, corners.max(0) / picture.size
        lines.append(OcrLine(text, (float(left), float(top), float(right), float(bottom))))
    return lines
