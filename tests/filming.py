"""Making small recordings."""

import av
import numpy as np
from conftest import ROOT
from PIL import Image

RATE = 16_000


def film(path, frames=(), fps=5, sound=None, **metadata):
    """`frames` are pictures, and `sound` is mono at 16 kHz."""
    frames = list(frames)
    with av.open(path, "w") as file:
        file.metadata.update(metadata)
        streams = []
        if frames:
            video = file.add_stream("mpeg4", fps, bit_rate=10**6)
            video.width, video.height = frames[0].size
            streams.append((video, map(av.VideoFrame.from_image, frames)))
        if sound is not None:
            codec = "pcm_s16le" if path.suffix == ".wav" else "aac"
            samples = av.AudioFrame.from_ndarray(sound.astype(np.float32)[None], "flt", "mono")
            samples.rate = RATE
            streams.append((file.add_stream(codec, RATE, layout="mono"), [samples]))
        for stream, own in streams:
            for frame in [*own, None]:
                file.mux(stream.encode(frame))
    return path


def blank(seconds, fps=5, size=(200, 100)):
    return [Image.new("RGB", size, "grey")] * (seconds * fps)


def spoken():
    """ "The spare key is under the blue flower pot", from Piper's public-domain LJ Speech voice."""
    resampler = av.AudioResampler("flt", "mono", RATE)
    with av.open(ROOT / "tests/data/speech.ogg") as file:
        pieces = [piece for frame in file.decode(audio=0) for piece in resampler.resample(frame)]
    return np.concatenate([piece.to_ndarray()[0] for piece in pieces])
