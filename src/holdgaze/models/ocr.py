"""Reading text in pictures, with the PP-OCR models that ship inside rapidocr.

They know Latin scripts, Chinese and Japanese. Lines in any other go to Tesseract.
"""

import threading
from collections.abc import Iterator
from functools import cache
from itertools import compress
from typing import Any, NamedTuple

import regex
from PIL import Image

from holdgaze.core.pictures import Picture, shrink
from holdgaze.core.telemetry import silence_telemetry
from holdgaze.core.tracks import Box
from holdgaze.models import tesseract

# Less sure than this, a line is more often a texture than text.
_MIN_CONFIDENCE = 0.7
_MIN_SECOND_CONFIDENCE = 0.5  # Tesseract's, once it is known to have the script
_SURE = 0.9
_SHORTEST_LINE = 3.5  # in its own height
_SPARSE = 0.8  # characters in that much of a line. Latin has about 2, and Chinese over 1
_FEW_LETTERS, _MANY_LINES = 3, 20
_OTHER_SCRIPT = regex.compile(r"(?![\p{Latin}\p{Han}\p{Hiragana}\p{Katakana}])\p{L}")
_one_call = threading.Lock()  # the engine keeps state between its stages


class OcrLine(NamedTuple):
    text: str
    box: Box  # in fractions of the picture, once it is upright
    confidence: float


class Scan(NamedTuple):
    lines: list[OcrLine]  # in no useful order
    turns: int  # clockwise quarter turns from upright to the picture
    is_legible: bool


def read_lines(picture: Picture, longest_side: int) -> Scan:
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
    if _is_mostly_unsure(lines):
        flipped = _read(picture.rotate(90 * (turns + 2), expand=True))
        is_noise = _is_mostly_unsure(flipped) and not all(line.text for line in lines)
        if _sure_characters(flipped) > _sure_characters(lines) and not is_noise:
            lines, turns = flipped, turns + 2
    # One among many is more often a label that is curved or tiny.
    is_legible = sum(not line.text for line in lines) <= (len(lines) > _MANY_LINES)
    lines = [line for line in lines if line.confidence >= _MIN_CONFIDENCE and line.text]
    # On its own, one letter or digit is usually a shape: a wheel read as 0.
    return Scan(lines if any(len(line.text) > 1 for line in lines) else [], turns, is_legible)


def _is_mostly_unsure(lines: list[OcrLine]) -> bool:
    return sum(line.confidence < _SURE for line in lines) > len(lines) / 2


def _sure_characters(lines: list[OcrLine]) -> int:
    return sum(len(line.text) for line in lines if line.confidence >= _SURE)


def _read(picture: Picture) -> list[OcrLine]:
    """A line that can't be read has no text."""
    if min(picture.size) < 16:
        return []
    with _one_call:
        # In steps, since the whole call drops the lines in which it knows no letter.
        pixels, changes = _engine().preprocess_img(original := _engine().load_img(picture))
        found, _, read, crops = _engine().run_ocr_steps(pixels, changes)
    if not read.txts:
        return []
    from rapidocr.utils.process_img import map_boxes_to_original

    lines = []
    boxes = map_boxes_to_original(found.boxes, changes, *original.shape[:2])
    for text, corners, confidence in zip(read.txts, boxes, read.scores, strict=True):
        left, top = (corners.min(0) / picture.size).tolist()
        right, bottom = (corners.max(0) / picture.size).tolist()
        lines.append(OcrLine(text.strip(), (left, top, right, bottom), confidence))
    return list(_with_other_scripts(lines, [Image.fromarray(crop) for crop in crops]))


def _with_other_scripts(lines: list[OcrLine], strips: list[Picture]) -> Iterator[OcrLine]:
    """Once one line is in another script, all are read again: a short word doesn't show it."""
    foreign = [_is_foreign(line, strip) for line, strip in zip(lines, strips, strict=True)]
    second = tesseract.read(strips, [*compress(strips, foreign)]) if any(foreign) else None
    for at, line in enumerate(lines):
        text, confidence = second[at] if second else ("", 0.0)
        own = len(_OTHER_SCRIPT.findall(text))
        # Where both found as many letters, Tesseract took Latin ones for their look-alikes.
        is_better = foreign[at] or _letters(line.text) < 0.85 * _letters(text)
        if own and is_better and confidence >= _MIN_SECOND_CONFIDENCE:
            yield OcrLine(text, line.box, max(confidence, _SURE))
        elif foreign[at]:
            yield OcrLine("", line.box, 0.0)
        elif line.text and not (2 * sum(foreign) > len(lines) and line.confidence < _SURE):
            yield line


def _letters(text: str) -> int:
    return sum(map(str.isalpha, text))


def _is_foreign(line: OcrLine, strip: Picture) -> bool:
    """The detector finds lines in any script. The recogniser skips the letters that it lacks."""
    length, letters = strip.width / strip.height, len(line.text.replace(" ", ""))
    # Of Greek it knows only the letters that formulas use.
    is_greek = len(_OTHER_SCRIPT.findall(line.text)) > max(letters / 2, _FEW_LETTERS)
    is_short_of_letters = letters < _SPARSE * length and _letters(line.text) < length / 4
    return length > _SHORTEST_LINE and (is_short_of_letters or is_greek)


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
