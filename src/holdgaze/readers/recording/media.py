"""Decoding a video or sound file, a frame at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from holdgaze.core.errors import InputError
from holdgaze.core.pictures import Picture

SAMPLE_RATE = 16_000
# FFmpeg goes by a file's content, and would follow a playlist to other files or to the network.
_FORMATS = "mov,matroska,avi,mpeg,mpegts,flv,asf,mp3,wav,flac,ogg,aac,aiff"
_LONGEST_SIDE = 1333  # the most that a detector reads
_TAG = re.compile(rb"ID3[\x02-\x04]\x00|^TAG")  # where two MP3s were joined
_CUT_SHORT = 2  # seconds


class Media:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.damage: str | None = None  # known once the frames or the sound have been read
        with self._opened() as container:
            # A song's cover is a video stream too.
            cover = av.stream.Disposition.attached_pic
            videos = [each for each in container.streams.video if not each.disposition & cover]
            self._video = videos[0].index if videos else None
            self._audio = container.streams.audio[0].index if container.streams.audio else None
            self.has_video, self.has_sound = bool(videos), self._audio is not None
            self.fps = float(videos[0].average_rate or videos[0].guessed_rate or 0) if videos else 0
            self.started = _started(container.metadata)
            self._origin: float = (container.start_time or 0) / av.time_base
            self.seconds: float = (container.duration or 0) / av.time_base or max(
                # A browser's recording doesn't state its length.
                (float(each.pts * each.time_base) for each in container.demux() if each.pts),
                default=0,
            )

    def size(self) -> tuple[int, int]:
        """In pixels, upright."""
        frame = next(self._decoded(self._video))
        return (frame.height, frame.width) if frame.rotation % 180 else (frame.width, frame.height)

    def frames(self, per_second: float, start: float = 0) -> Iterator[tuple[float, Picture]]:
        """(seconds, picture), from `start` on."""
        due = start
        for frame in self._decoded(self._video, self._key_frame_before(start)):
            if (seconds := frame.time - self._origin) >= due - 1e-3:
                due = max(due + 1 / per_second, seconds)
                scale = min(_LONGEST_SIDE / max(frame.width, frame.height), 1)
                width, height = round(frame.width * scale), round(frame.height * scale)
                picture = frame.to_image(width=width, height=height, interpolation="AREA")
                yield round(seconds, 3), picture.rotate(frame.rotation, expand=True)

    def _key_frame_before(self, seconds: float) -> float:
        """Where to seek to. In MPEG-TS, which has no index, a seek ends at the key frame after."""
        start, step = seconds, 1.0
        while start > 0:
            first = next(self._decoded(self._video, start), None)
            if first and first.time - self._origin <= seconds + 1e-3:
                break
            start, step = max(start - step, 0), 2 * step
        return start

    def sound(self) -> Iterator[tuple[float, NDArray[np.float32]]]:
        """(seconds, samples), in mono and in short pieces."""
        # A broadcast goes from stereo to 5.1 and back, and a resampler takes one kind of sound.
        kinds = groupby(
            self._decoded(self._audio), lambda e: (e.format.name, e.layout.name, e.rate)
        )
        for _, frames in kinds:
            resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
            for frame in frames:
                for piece in resampler.resample(frame):
                    yield frame.time - self._origin, np.asarray(piece.to_ndarray()[0], np.float32)

    def _decoded(self, index: int | None, start: float = 0) -> Iterator[Any]:
        """What can be decoded. A bad packet costs its own frames, and `damage` says so."""
        with self._opened() as container:
            reached = furthest = 0.0
            if start:
                container.seek(int((self._origin + start) * av.time_base))
            for packet in container.demux():
                if packet.pts:  # in any stream, since the sound may outlast the picture
                    ends = (packet.pts + (packet.duration or 0)) * packet.time_base
                    furthest = max(furthest, float(ends) - self._origin)
                if packet.stream.index != index:
                    continue
                try:
                    frames = [frame for frame in packet.decode() if frame.time is not None]
                except av.InvalidDataError:
                    if not _TAG.search(bytes(packet)):
                        self.damage = self.damage or f"It is damaged at {reached:.0f} s."
                    continue
                for frame in frames:
                    reached = frame.time - self._origin
                    yield frame
            if furthest < self.seconds - _CUT_SHORT:
                self.damage = f"It is cut short at {furthest:.0f} of its {self.seconds:.0f} s."

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            options = {"format_whitelist": _FORMATS}
            with av.open(
                self._path.absolute(), container_options=options, metadata_errors="replace"
            ) as container:
                yield container
        except av.FFmpegError as error:
            raise InputError(
                f"It is damaged, cut short or not a recording ({error.strerror}). Get a new copy."
            ) from error


def _started(metadata: dict[str, str]) -> str | None:
    """Apple's tag keeps the camera's time zone. The standard one is in UTC."""
    for tag in ("com.apple.quicktime.creationdate", "creation_time"):
        try:
            started = datetime.fromisoformat(metadata[tag])
        except (KeyError, ValueError):
            continue
        if started.year > 1970:  # a camera whose clock was never set
            return started.isoformat()
    return None
