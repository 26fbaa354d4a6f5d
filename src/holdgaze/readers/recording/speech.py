"""What is said in a recording, as timed blocks."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from holdgaze.core.records import Block
from holdgaze.models import catalogue
from holdgaze.readers.blocks import spoken
from holdgaze.readers.recording.media import SAMPLE_RATE, Media

_WINDOW = 30 * SAMPLE_RATE  # all that Whisper hears at once
_MOMENT = SAMPLE_RATE // 5
_SILENT = 1e-3  # the loudest sample, where 1 is full scale


def speech(media: Media, transcriber: str) -> list[Block]:
    return spoken(
        (round(offset + start, 2), round(offset + end, 2), text)
        for offset, sound in _windows(media)
        if np.abs(sound).max() >= _SILENT
        for start, end, text in catalogue.transcriber(transcriber).sentences(sound, SAMPLE_RATE)
    )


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
