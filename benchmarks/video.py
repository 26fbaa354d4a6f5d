"""Counts and times from video, and the memory that indexing takes.

    uv run python benchmarks/video.py DATA cars|room|memory

cars    the set's clip, beside its labels
room    a staged clip: three people, cut out of photos, each stand in a furnished room for 20 s
memory  2 and 20 minutes of changing scenes, read with no detector
"""

import json
import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from PIL import Image
from shared import peak_gb

from holdgaze import Assistant, Index, readers

FPS, SIZE = 10, (768, 432)
ROOM = "images/000000374628.jpg"
# The photo, where the person is in it, when they come in, and where they stand.
PEOPLE = [
    ("images/000000009483.jpg", (0.07, 0.12, 0.29, 0.95), 1, 0.3),
    ("images/000000000731.jpg", (0.2, 0.2, 0.45, 0.95), 27, 0.3),
    ("images/000000006471.jpg", (0.5, 0.17, 0.72, 0.85), 32, 0.65),
]
WALK, STAY = 2, 20  # seconds


def film(path: Path, frames) -> None:
    with av.open(path, "w") as file:
        stream = file.add_stream("h264", FPS, {"preset": "ultrafast"})
        stream.width, stream.height = SIZE
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_image(frame)))
        file.mux(stream.encode())


def room(photos: Path):
    """The third walks in front of the second, both ways."""
    background, people = Image.open(photos / ROOM).resize(SIZE), []
    for name, box, arrival, place in PEOPLE:
        photo = Image.open(photos / name)
        person = photo.crop(tuple(np.multiply(box, photo.size * 2)))
        people.append((person.resize((person.width * 330 // person.height, 330)), arrival, place))
    for seconds in np.arange(0, 58, 1 / FPS):
        frame = background.copy()
        for person, arrival, place in people:
            times = arrival + np.cumsum([0, WALK, STAY, WALK])
            stops = [-person.width, place * SIZE[0], place * SIZE[0], -person.width]
            shifting = 6 * (seconds // 5 % 2)
            frame.paste(person, (int(np.interp(seconds, times, stops) - shifting), 90))
        yield frame


def ask(video: Path, folder: Path, *questions: str) -> None:
    index = Index(folder / "index")
    started = time.process_time()
    index.sync(video)
    worker = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = time.process_time() - started + worker.ru_utime + worker.ru_stime
    print(f"{seconds:.0f} CPU seconds to index")
    for question in questions:
        answer = Assistant(index).ask(question)
        print(question, answer, [(each.start_s, each.end_s) for each in answer.citations])


if __name__ == "__main__":
    data = Path(sys.argv[1])
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if sys.argv[2] == "cars":
            lines = (data / "videos/questions.jsonl").read_text().splitlines()
            rows = [json.loads(line) for line in lines]
            ask(data / "videos" / rows[0]["video"], folder, *(row["question"] for row in rows))
            print("labels", [(each["start_s"], each["end_s"]) for each in rows[0]["events"]])
        elif sys.argv[2] == "room":
            film(folder / "room.mp4", room(data / "aokvqa"))
            ask(folder / "room.mp4", folder, "How many people came in?", "How many people at once?")
            print("labels", [(each[2], each[2] + STAY + 2 * WALK) for each in PEOPLE])
        else:
            for minutes in (2, 20):
                tiles = np.random.default_rng(0).integers(
                    0, 256, (minutes * 60, 9, 16, 3), np.uint8
                )
                scenes = (Image.fromarray(each).resize(SIZE) for each in tiles)
                film(folder / "long.mp4", (each for each in scenes for _ in range(FPS)))
                unused = dict.fromkeys(["detector", "transcriber", "picture_embedder"], "none")
                blocks = readers.read(folder / "long.mp4", track_fps=1, **unused).blocks
                print(f"{minutes} minutes, {len(blocks)} key frames: {1000 * peak_gb():.0f} MB")
