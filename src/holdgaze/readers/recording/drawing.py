"""A frame to show with a track's citation."""

from collections.abc import Sequence
from pathlib import Path

from PIL import ImageDraw

from holdgaze.core.errors import InputError
from holdgaze.core.pictures import Picture
from holdgaze.core.tracks import Sighting
from holdgaze.readers.blocks import stored_picture
from holdgaze.readers.recording.media import Media


def frame_at(path: Path, seconds: float) -> Picture | None:
    try:
        return next(Media(path).frames(per_second=1, start=seconds))[1]
    except (InputError, StopIteration):
        return None


def draw_frame(path: Path, shown: Sighting, zone: Sequence[tuple[float, float]]) -> bytes | None:
    """As JPEG, with the box and the zone on it. None if the video is no longer there."""
    if (frame := frame_at(path, shown.seconds)) is None:
        return None
    draw, width = ImageDraw.Draw(frame), max(frame.width // 250, 2)
    if zone:
        corners = [(x * frame.width, y * frame.height) for x, y in zone]
        draw.line([*corners, corners[0]], "deepskyblue", width)
    box = [value * side for value, side in zip(shown.box, frame.size * 2, strict=True)]
    draw.rectangle(box, outline="yellow", width=width)
    return stored_picture(frame)
