"""Reading text in pictures, with the PP-OCR models that ship inside rapidocr."""

import threading
from functools import cache
from typing import Any, NamedTuple

from holdgaze.core.pictures import Picture, shrink
from holdgaze.core.tracks import Box
from holdgaze.models.hub import silence_telemetry

# Less sure than this, a line is more often a texture than text.
_MIN_CONFIDENCE = 0.7
_one_call = threading.Lock()  # the engine keeps state between its stages


class OcrLine(NamedTuple):
    text: str
    box: Box  # in fractions of the picture, once it is upright
    confidence: float


def read_lines(picture: Picture, longest_side: int) -> tuple[list[OcrLine], int]:
    """The lines, in no useful order, and the clockwise quarter turns from upright to `picture`."""
    picture = shrink(picture, longest_side)
    lines, turns = _read(picture), 0
    width, height = picture.size
    tall = [
        line
        for line in lines
        if (line.box[3] - line.box[1]) * height > 2 * (line.box[2] - line.box[0]) * width
    ]
    if len(tall) > len(lines) / 2:
        lines, turns = _read(picture.rotate(90, expand=True)), 1
    if sum(line.confidence < 0.9 for line in lines) > len(lines) / 2:
        flipped = _read(picture.rotate(90 * (turns + 2), expand=True))
        if _sure_characters(flipped) > _sure_characters(lines):
            lines, turns = flipped, turns + 2
    lines = [line for line in lines if line.confidence >= _MIN_CONFIDENCE and line.text]
    # On its own, one letter or digit is usually a shape: a wheel read as 0.
    return lines if any(len(line.text) > 1 for line in lines) else [], turns


def _sure_characters(lines: list[OcrLine]) -> int:
    return sum(len(line.text) for line in lines if line.confidence >= 0.9)


def _read(picture: Picture) -> list[OcrLine]:
    if min(picture.size) < 16:
        return []
    with _one_call:
        result = _engine()(picture)
    if not getattr(result, "txts", None):
        return []
    lines = []
    for text, corners, confidence in zip(result.txts, result.boxes, result.scores, strict=True):
        left, top = (corners.min(0) / picture.size).tolist()
        right, bottom = (corners.max(0) / picture.size).tolist()
        lines.append(OcrLine(text.strip(), (left, top, right, bottom), confidence))
    return lines


@cache
def _engine() -> Any:
    silence_telemetry()
    from rapidocr import RapidOCR

    return RapidOCR(
        params={
            "Global.log_level": "critical",
            "Global.text_score": 0.0,
            # Its classifier turns some upright lines over and loses them. We turn whole pictures.
            "Global.use_cls": False,
            # Otherwise it enlarges every picture to 736 px on the short side.
            "Det.limit_type": "max",
        }
    )
