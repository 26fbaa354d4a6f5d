"""Another tool's tracks, in the MOT Challenge's CSV.

frame, id, left, top, width, height, confidence, class, …    in pixels, with frames from 1
"""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from holdgaze.core.errors import InputError
from holdgaze.core.tracks import Sighting, Track, extend
from holdgaze.readers.delimited import numbered_rows

UNCLASSED = "-1"
_GONE = 5  # seconds unseen, after which a track is not drawn across the gap
_HEADINGS = (
    "frame(id|no|num|number|idx|index)?",
    "(track|tracker|obj|object|target)?id|track",
    "(bb|bbox)?left|x|x1|xmin",
    "(bb|bbox)?top|y|y1|ymin",
    "(bb|bbox)?(width|w)",
    "(bb|bbox)?(height|h)",
    "conf|confidence|score|flag|notignored",
    "label|(class)?name",
    "class(id)?|category(id)?|cls",
    "right|x2|xmax",
    "bottom|y2|ymax",
)
_PLAIN: list[int | None] = [*range(8), None, None, None]  # the columns where there is no header
_DECIMAL_COMMA = re.compile(r"\s*-?(0,\d+|[\d.]+,(\d\d?|\d{4,}))\s*")  # not as in 1,020
_LAYOUT = "frame, id, left, top, width and height"


class _Row(NamedTuple):
    line: int
    frame: float
    number: int
    box: tuple[float, ...]  # left, top, width, height
    is_ignored: bool
    label: str


def read_tracks(file: Path, fps: float, size: tuple[int, int], seconds: float) -> tuple[Track, ...]:
    """`fps`, `size` and `seconds` are the video's."""
    seen: dict[int, dict[float, tuple[float, ...]]] = defaultdict(dict)
    labels: dict[int, Counter[str]] = defaultdict(Counter)
    rows = list(_rows(file))
    # Ground truth marks rows to ignore with a confidence of 0, and some tools write that on all.
    rows = [row for row in rows if not row.is_ignored] or rows
    if rows and all(row.number < 0 for row in rows):
        raise InputError(f"{file.name} has detections with no ids. Run a tracker on them.")
    for line, frame, number, box, _, label in (row for row in rows if row.number >= 0):
        if frame > (seconds + 1) * fps:
            raise InputError(
                f"{file.name} has frame {frame:.0f} (line {line}), but the video has only "
                f"{seconds * fps:.0f}. Check that they belong together."
            )
        if box[0] > 1.1 * size[0] or box[1] > 1.1 * size[1]:
            raise InputError(
                f"{file.name}, line {line}: the box is outside the video's {size[0]} × {size[1]} "
                "pixels. Track the video at that size."
            )
        seen[number][frame] = box
        labels[number][label] += 1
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


def _rows(file: Path) -> Iterator[_Row]:
    columns, begun, title = _PLAIN, False, None
    has_decimal_commas = any(
        _DECIMAL_COMMA.fullmatch(cell) for _, row in numbered_rows(file) for cell in row
    )
    for line, row in numbered_rows(file):
        row = row[0].split() if len(row) == 1 else row
        if not (filled := sum(any(map(str.isalnum, cell)) for cell in row)):
            continue
        cells = [row[at].strip() if at is not None and at < len(row) else "" for at in columns]
        plain = (
            re.sub(r"[\s.]", "", each).replace(",", ".")
            if has_decimal_commas
            else re.sub(r"[\s,]", "", each)
            for each in cells
        )
        numbers = [*map(_number, plain)]
        frame, number, x, y, width, height, confidence, _, _, right, bottom = numbers
        if x is not None and y is not None and right and bottom:
            width, height = right - x, bottom - y
        box = tuple(each for each in (x, y, width, height) if each is not None)
        if frame is not None and number is not None and len(box) == 4:
            begun = True
            yield _Row(line, frame, int(number), box, confidence == 0, _label(cells[7] or cells[8]))
        elif begun or sum(each is not None for each in numbers) > 3:
            raise InputError(f"{file.name}, line {line}: it needs numbers for {_LAYOUT}.")
        elif filled >= 6 and any(named := _columns(row)):
            if None in named[:4] or (None in named[4:6] and None in named[-2:]):
                raise InputError(f"{file.name} needs columns for {_LAYOUT}. Rename or add them.")
            columns, title = named, None
        else:
            title = title or line
    if title and not begun:
        raise InputError(f"{file.name}, line {title}: it needs numbers for {_LAYOUT}.")


def _columns(header: list[str]) -> list[int | None]:
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in header]
    return [
        next((at for at, name in enumerate(names) if re.fullmatch(heading, name)), None)
        for heading in _HEADINGS
    ]


def _number(cell: str) -> float | None:
    try:
        number = float(unicodedata.normalize("NFKC", cell))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _label(cell: str) -> str:
    if (number := _number(cell)) is None:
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
