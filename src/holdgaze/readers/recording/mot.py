"""Another tool's tracks, in the MOT Challenge's CSV.

frame, id, left, top, width, height, confidence, class, …    in pixels, with frames from 1
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from holdgaze.errors import InputError
from holdgaze.readers.delimited import numbered_rows
from holdgaze.tracks import Sighting, Track, extend

UNCLASSED = "-1"
_GONE = 5  # seconds unseen, after which a track is not drawn across the gap
_HEADINGS = (
    "frame|frameid|frameno|framenumber|frameindex",
    "id|trackid|trackerid|track|objectid",
    "left|bbleft|bboxleft|x|x1|xmin",
    "top|bbtop|bboxtop|y|y1|ymin",
    "width|bbwidth|bboxwidth|w",
    "height|bbheight|bboxheight|h",
    "conf|confidence|score|flag|notignored",
    "label|classname|class|classid|category|cls",
)
_LAYOUT = "frame, id, left, top, width and height"


def read_tracks(file: Path, fps: float, size: tuple[int, int], seconds: float) -> tuple[Track, ...]:
    """`fps`, `size` and `seconds` are the video's."""
    seen: dict[int, dict[float, tuple[float, ...]]] = defaultdict(dict)
    labels: dict[int, Counter[str]] = defaultdict(Counter)
    for line, (frame, number, *box), label in _rows(file):
        if number < 0:
            raise InputError(f"{file.name} has detections with no id (line {line}). Track them.")
        if frame > (seconds + 1) * fps:
            raise InputError(
                f"{file.name} has frame {frame:.0f} (line {line}), but the video has only "
                f"{seconds * fps:.0f}. Check that they belong together."
            )
        seen[int(number)][frame] = tuple(box)
        labels[int(number)][label] += 1
    boxes = (box for own in seen.values() for box in own.values())
    if seen and all(max(box) <= 1 for box in boxes):
        size = 1, 1  # they are fractions of the frame already
    first = 0 if any(0 in own for own in seen.values()) else 1
    return tuple(
        Track(number, labels[number].most_common(1)[0][0], sightings)
        for number, own in sorted(seen.items())
        for sightings in _stretches(
            [_sighting((frame - first) / fps, own[frame], size) for frame in sorted(own)]
        )
    )


def _rows(file: Path) -> Iterator[tuple[int, list[float], str]]:
    """The line, the six numbers and the class."""
    columns: list[int | None] = list(range(len(_HEADINGS)))
    begun, unread = False, None
    for line, row in numbered_rows(file):
        if not (row := row[0].split() if len(row) == 1 else row) or not any(map(str.strip, row)):
            continue
        cells = [row[at].strip() if at is not None and at < len(row) else "" for at in columns]
        *numbers, confidence, kind = map(_number, cells)
        if None not in numbers:
            begun = True
            if confidence != 0:  # ground truth's mark for a row to ignore
                yield line, [each or 0 for each in numbers], _label(cells[-1], kind)
        elif begun:
            raise InputError(f"{file.name}, line {line}: it needs numbers for {_LAYOUT}.")
        elif (named := _columns(row))[0] is not None and named[1] is not None:
            if None in named[:6]:
                raise InputError(f"{file.name} needs columns for {_LAYOUT}. Rename or add them.")
            columns, unread = named, None
        else:  # a title, unless no tracks follow
            unread = unread or line
    if unread and not begun:
        raise InputError(f"{file.name}, line {unread}: it needs numbers for {_LAYOUT}.")


def _columns(header: list[str]) -> list[int | None]:
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in header]
    return [
        next((names.index(each) for each in spellings.split("|") if each in names), None)
        for spellings in _HEADINGS
    ]


def _number(cell: str) -> float | None:
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _label(cell: str, number: float | None) -> str:
    if number is None:
        return " ".join(cell.lower().replace("_", " ").split()) or UNCLASSED
    # The oldest layout has a position on the ground in that column.
    return f"{number:.0f}" if number.is_integer() else UNCLASSED


def _sighting(seconds: float, box: tuple[float, ...], size: tuple[int, int]) -> Sighting:
    x, y, width, height = (value / side for value, side in zip(box, size * 2, strict=True))
    left, top, right, bottom = (min(max(each, 0), 1) for each in (x, y, x + width, y + height))
    return Sighting(round(seconds, 3), (left, top, right, bottom))


def _stretches(sightings: list[Sighting]) -> Iterator[tuple[Sighting, ...]]:
    """A tool may know a thing again when it comes back. Each stay is a row, with the one id."""
    kept: list[Sighting] = []
    for sighting in sightings:
        if kept and sighting.seconds - kept[-1].seconds > _GONE:
            yield tuple(kept)
            kept = []
        extend(kept, sighting)
    yield tuple(kept)
