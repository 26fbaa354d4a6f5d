"""What is said in a recording, as timed blocks."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from holdgaze.core.records import Block
from holdgaze.models import catalogue
from holdgaze.readers.recording.media import SAMPLE_RATE, Media

_WINDOW = 30 * SAMPLE_RATE  # all that Whisper hears at once
_MOMENT = SAMPLE_RATE // 5
_SILENT = 1e-3  # the loudest sample, where 1 is full scale
# A block is short enough to jump to, and ends where the speaker stops.
_BLOCK_SECONDS = 30
_PAUSE_SECONDS = 3


def speech(media: Media, transcriber: str) -> list[Block]:
    blocks: list[Block] = []
    for offset, sound in _windows(media):
        if np.abs(sound).max() < _SILENT:
            continue
        for start, end, text in catalogue.transcriber(transcriber).sentences(sound, SAMPLE_RATE):
            start, end = round(offset + start, 2), round(offset + end, 2)
            if blocks and (last := blocks[-1].seconds):
                goes_on = start - last[1] < _PAUSE_SECONDS and end - last[0] <= _BLOCK_SECONDS
                if goes_on:
                    start, text = last[0], f"{blocks.pop().text} {text}"
            blocks.append(Block(text, seconds=(start, end)))
    return blocks


def _windows(media: Media) -> Iterator[tuple[float, NDArray[np.float32]]]:
    """Each ends at the quietest moment of its last five seconds, so that no word is cut."""
    held: list[NDArray[np.float32]] = []
    length, offset = 0, 0.0
    for seconds, samples in media.sound():
        if not held:
            offset = max(seconds, 0)
        held.append(samples)
        length += len(samples)
        if length >= _WINDOW:
            sound = np.concatenate(held)
            loudness = np.square(sound[:_WINDOW]).reshape(-1, _MOMENT).mean(axis=1)[-25:]
            cut = _WINDOW - (len(loudness) - int(loudness.argmin())) * _MOMENT + _MOMENT // 2
            yield offset, sound[:cut]
            held, length, offset = [sound[cut:]], length - cut, offset + cut / SAMPLE_RATE
    if length > _MOMENT:
        yield offset, np.concatenate(held)
