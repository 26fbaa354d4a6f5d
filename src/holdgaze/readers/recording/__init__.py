"""Video and sound: key frames, speech and tracks. It needs the extra `video`."""

from pathlib import Path

from holdgaze.core.errors import InputError, TooLargeError
from holdgaze.core.records import Document
from holdgaze.core.settings import OFF
from holdgaze.core.tracks import Recording, Track
from holdgaze.models import catalogue
from holdgaze.readers import TRACK_FILE_SUFFIXES, limits
from holdgaze.readers.recording.media import Media
from holdgaze.readers.recording.mot import read_tracks
from holdgaze.readers.recording.naming import name
from holdgaze.readers.recording.speech import speech
from holdgaze.readers.recording.tracker import Tracker
from holdgaze.readers.recording.watching import KeyFrames, Lookout


def count_seconds(path: Path) -> float:
    return Media(path).seconds


def read(
    path: Path, *, detector: str, track_fps: float, transcriber: str, picture_embedder: str
) -> Document:
    media = Media(path)
    if media.seconds > limits.RECORDING_HOURS * 3600:
        raise TooLargeError(
            f"It lasts {media.seconds / 3600:.0f} hours, over the limit of "
            f"{limits.RECORDING_HOURS}. Split it."
        )
    beside = tuple(path.stem + suffix for suffix in TRACK_FILE_SUFFIXES if media.has_video)
    key_frames = KeyFrames(media.seconds)
    imported = next((file for each in beside if (file := path.with_name(each)).is_file()), None)
    recording, tracks = _imported(media, imported) if imported else (None, ())
    if media.has_video and not imported and detector != OFF:
        recording, tracks = _watched(media, key_frames, detector, track_fps, picture_embedder)
    elif media.has_video:
        for seconds, frame in media.frames(per_second=1):
            key_frames.see(seconds, frame)

    said = speech(media, transcriber) if media.has_sound and transcriber != OFF else []
    if media.damage and not (key_frames.blocks or said):
        raise InputError(f"{media.damage} Get a new copy.")
    blocks = sorted([*key_frames.blocks, *said], key=lambda block: block.seconds or ())
    unread = media.damage if blocks else "No speech was heard in it."
    return Document(blocks, unread, attachments=beside, recording=recording, tracks=tracks)


def _imported(media: Media, file: Path) -> tuple[Recording, tuple[Track, ...]]:
    tracks = read_tracks(file, media.fps, media.size(), media.seconds)
    labels = sorted({track.label for track in tracks})
    return Recording(media.seconds, media.started, file.name, labels), tracks


def _watched(
    media: Media, key_frames: KeyFrames, detector: str, fps: float, picture_embedder: str
) -> tuple[Recording, tuple[Track, ...]]:
    labels, lookout = catalogue.detector(detector).labels, Lookout(detector)
    tracker = Tracker(lambda trail: name(trail, labels, picture_embedder))
    seconds = 0.0
    for seconds, frame in media.frames(fps):
        key_frames.see(seconds, frame)
        tracker.see(seconds, lookout.detect(seconds, frame), frame)
    watched = min(media.seconds, seconds + 1 / fps)
    return Recording(watched, media.started, detector, labels), tracker.tracks()
