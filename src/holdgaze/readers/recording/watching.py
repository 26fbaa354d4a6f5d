"""Which frames are worth keeping, and which are worth the detector's time."""

import numpy as np
from PIL import Image

from holdgaze.core.pictures import Picture
from holdgaze.core.records import Block, BlockKind
from holdgaze.core.tracks import Detection
from holdgaze.models import catalogue
from holdgaze.readers.blocks import stored_picture

MOST_KEY_FRAMES = 300
_KEY_FRAME_GAP = 2  # seconds, at least
_NEW_SCENE = 0.03  # the share of the frame that has changed
_GRID = (64, 48)
_CHANGED = 14  # levels of 255: more than noise and compression do to a cell of the grid
_LONGEST_REST = 64  # seconds


class Change:
    """How much of a frame differs from the one that was last marked."""

    def __init__(self) -> None:
        self.marked_at = -np.inf
        self._marked: np.ndarray | None = None

    def share(self, frame: Picture) -> float:
        if self._marked is None:
            return 1.0
        difference = _cells(frame) - self._marked
        # A camera's exposure drifts all over the frame, and a cut to another scene goes further.
        drift = np.clip(np.median(difference), -_CHANGED, _CHANGED)
        return float(np.mean(np.abs(difference - drift).max(axis=-1) > _CHANGED))

    def mark(self, seconds: float, frame: Picture) -> None:
        self.marked_at, self._marked = seconds, _cells(frame)


class KeyFrames:
    """A frame for each change of scene. A long video's are spaced out, which bounds the memory."""

    def __init__(self, length: float) -> None:
        self._gap = max(_KEY_FRAME_GAP, length / MOST_KEY_FRAMES)
        self._change = Change()
        self.blocks: list[Block] = []

    def see(self, seconds: float, frame: Picture) -> None:
        is_due = seconds - self._change.marked_at >= self._gap
        if is_due and self._change.share(frame) >= _NEW_SCENE:
            self._change.mark(seconds, frame)
            picture = stored_picture(frame)
            self.blocks.append(Block("", BlockKind.FIGURE, picture=picture, seconds=(seconds,) * 2))


class Lookout:
    """Runs the detector, but ever more rarely while nothing in the frame changes."""

    def __init__(self, detector: str) -> None:
        self._detector = catalogue.detector(detector)
        self._change = Change()
        self._rest = 0.0

    def detect(self, seconds: float, frame: Picture) -> list[Detection] | None:
        """None if all is as it was."""
        is_still = self._change.share(frame) == 0
        if is_still and seconds - self._change.marked_at < self._rest:
            return None
        self._rest = min(4 * self._rest, _LONGEST_REST) if is_still else 1
        self._change.mark(seconds, frame)
        return self._detector.detect(frame)


def _cells(frame: Picture) -> np.ndarray:
    """(rows, columns, colours)"""
    return np.asarray(frame.resize(_GRID, Image.Resampling.BOX), np.float32)
