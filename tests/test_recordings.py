"""Reading video and sound, on the real detector and a real Whisper."""

import io
import json
import tracemalloc

import av
import numpy as np
import pytest
from conftest import noise, statuses, text_index
from filming import RATE, blank, film, spoken
from PIL import Image, ImageDraw, ImageFont

from holdgaze import InputError, readers
from holdgaze.core.tracks import Detection
from holdgaze.readers.recording import watching
from holdgaze.readers.recording.media import Media
from holdgaze.readers.recording.mot import read_tracks
from holdgaze.readers.recording.tracker import Tracker

WHISPER = "openai/whisper-tiny"


def read(path, **options):
    usual = {"detector": "none", "track_fps": 3, "transcriber": "none", "picture_embedder": "none"}
    return readers.read(path, **usual | options)


@pytest.mark.slow
def test_a_thing_that_crosses_the_frame_is_counted_and_cited_with_a_frame(cli, folder, monkeypatch):
    def street(x):
        frame = Image.new("RGB", (400, 400), "skyblue")
        draw = ImageDraw.Draw(frame)
        draw.line([x, 200, x, 400], "grey", 10)
        draw.regular_polygon((x, 150, 80), 8, fill="#c00", outline="white", width=5)
        draw.text((x, 150), "STOP", "white", ImageFont.load_default(52), "mm", stroke_width=1)
        return frame

    film(folder / "street.mp4", map(street, [-99] * 4 + [90, 150, 210, 270, 310] + [600] * 4), 2)
    monkeypatch.setenv("HOLDGAZE_PICTURE_EMBEDDER", "none")
    assert cli("index", folder)[0] == 0
    status, out, _ = cli("ask", "How many stop signs were seen?", "--json", "--frames", "frames")
    answer = json.loads(out)
    assert (status, answer["answer"]) == (0, "1 stop sign was in view.")
    [citation] = answer["citations"]
    assert (citation["start_s"], citation["end_s"]) == (2, 4)
    left, top, right, bottom = citation["boxes"][0]
    [saved] = (folder.parent / "frames").iterdir()
    red, green, _ = Image.open(saved).getpixel(
        (200 * (left + right), 400 * (top + bottom) / 2 - 50)
    )
    assert red > 150 > green


@pytest.mark.slow
def test_speech_is_found_with_its_time_and_none_is_invented(folder):
    sentence, seeded = spoken(), np.random.default_rng(0)
    late = np.concatenate([np.zeros(29 * RATE), sentence, np.zeros(RATE)])
    [block] = read(film(folder / "late.wav", sound=late), transcriber=WHISPER).blocks
    assert "spare key is under the blue flower" in block.text
    assert 24 < block.seconds[0] < 30 < block.seconds[1] < 34

    hum = 0.2 * np.sin(np.arange(4 * RATE) * 2 * np.pi * 100 / RATE)
    for sound in (None, np.zeros(4 * RATE), hum, seeded.normal(0, 0.05, 4 * RATE)):
        blocks = read(film(folder / "a.mp4", blank(4), sound=sound), transcriber=WHISPER).blocks
        assert [(block.text, bool(block.picture)) for block in blocks] == [("", True)]


def test_key_frames_follow_the_scenes_and_are_bounded(folder, monkeypatch):
    scenes = [noise(seed) for seed in range(3) for _ in range(20)]
    blocks = read(film(folder / "a.mp4", scenes)).blocks
    assert [block.seconds for block in blocks] == [(0, 0), (4, 4), (8, 8)]

    monkeypatch.setattr(watching, "MOST_KEY_FRAMES", 10)
    peaks = []
    for seconds in (40, 400):
        path = film(folder / "b.mp4", (noise(seed) for seed in range(seconds)), fps=1)
        tracemalloc.start()
        assert len(read(path).blocks) == 10
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_a_phones_upright_video_is_read_upright(folder):
    picture = Image.new("RGB", (200, 100))
    picture.paste("white", (0, 0, 100, 100))
    with av.open(folder / "a.mov", "w") as file:
        stream = file.add_stream("mpeg4", 5, width=200, height=100)
        stream.set_display_rotation(-90)  # a quarter turn clockwise
        for frame in [*map(av.VideoFrame.from_image, [picture] * 5), None]:
            file.mux(stream.encode(frame))
    frame = Image.open(io.BytesIO(read(folder / "a.mov").blocks[0].picture)).convert("L")
    assert frame.size == Media(folder / "a.mov").size() == (100, 200)
    assert frame.getpixel((50, 50)) > 200 > frame.getpixel((50, 150))


def test_a_damaged_video_gets_a_reason_and_the_run_goes_on(folder, tiny):
    for name in ("a.mp4", "b.mkv"):
        whole = film(folder / name, (noise(seed) for seed in range(100))).read_bytes()
        (folder / name).write_bytes(whole[: len(whole) // 2])
    film(folder / "c.mp4", blank(2))
    (folder / "playlist.mp4").write_text("ffconcat version 1.0\nfile c.mp4\n")
    reports = text_index("kb", embedder=tiny("embedder"), detector="none").sync(folder)
    assert list(statuses(reports).values()) == ["failed", "partial", "added", "failed"]
    assert "damaged" in reports[0].reason
    assert "cut short" in reports[1].reason


def test_without_the_extra_a_video_is_skipped_until_that_is_installed(folder, tiny, monkeypatch):
    film(folder / "a.mp4", blank(2))
    index = text_index("kb", embedder=tiny("embedder"), detector="none")
    with monkeypatch.context() as without:
        without.setattr(readers, "find_spec", lambda name: None)
        [report] = index.sync(folder)
    assert report.status == "skipped"
    assert 'pip install ".[video]"' in report.reason
    assert [report.passages for report in index.sync(folder)] == [1]


def tracked(things, seconds):
    """Each thing is a function from a time to a Detection or None. Boxes jitter."""
    seeded, frame = np.random.default_rng(0), Image.new("RGB", (64, 64))
    tracker = Tracker(lambda trail: trail.votes.most_common(1)[0][0])
    for at in np.arange(0, seconds, 1 / 3):
        seen = filter(None, (thing(at) for thing in things))
        jittered = [
            each._replace(box=tuple(each.box + seeded.normal(0, 0.004, 4))) for each in seen
        ]
        tracker.see(float(at), jittered, frame)
    return [(each.label, round(each.start_s), round(each.end_s)) for each in tracker.tracks()]


def walker(times, places, hidden=(0, 0), label="person"):
    def at(seconds):
        if times[0] <= seconds <= times[-1] and not hidden[0] < seconds < hidden[1]:
            x = np.interp(seconds, times, places)
            return Detection(label, 0.99, (x, 0.3, x + 0.15, 0.9))
        return None

    return at


@pytest.mark.parametrize(
    ("things", "expected"),
    [
        (
            [walker([1, 3, 23, 25], [0, 0.5, 0.5, 0]), walker([27, 29, 49, 51], [0, 0.5, 0.5, 0])],
            [("person", 1, 25), ("person", 27, 51)],
        ),
        ([walker([0, 2, 22], [0, 0.5, 0.5], hidden=(10, 14))], [("person", 0, 22)]),
        (
            [walker([0, 4], [0, 0.85]), walker([1, 6], [0.85, 0])],
            [("person", 0, 4), ("person", 1, 6)],
        ),
        (
            [
                walker([0, 6], [0, 0.8], (2, 3), "car"),
                walker([2.1, 2.9], [0.28, 0.39], label="bus"),
            ],
            [("car", 0, 6)],
        ),
        ([walker([5, 5.4], [0.5, 0.5])], []),
    ],
    ids=["in turn at one door", "hidden a while", "passing", "misnamed a while", "a flicker"],
)
def test_each_thing_is_one_track(things, expected):
    assert tracked(things, 55) == expected


CLEAN = "1,7,20,10,40,50,1,truck\n6,7,100,10,40,50,1,truck\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(";20;", ";20,0;"),
        CLEAN.replace(",", " "),
        CLEAN.replace(",", ", ").replace("\n", "\r\n\r\n").upper(),
        "Gate camera\nFrame,ID,bb_left,bb_top,bb_width,bb_height,conf,Class\n" + CLEAN + ",,,\n",
        "label,track_id,frame,x,y,w,h\ntruck,7,6,100,10,40,50\ntruck,7,1,20,10,40,50",
        "0,7,.1,.1,.2,.5,0.9,truck\n5,7,.5,.1,.2,.5,0.8,truck\n",
        CLEAN + "3,8,5,5,5,5,0,truck\n3,-1,5,5,5,5,1,truck\n",
        CLEAN.replace(",1,", ",0,"),
        "x_min,y_min,x_max,y_max,class_id,tracker_id,class_name,frame_idx\n"
        "20,10,60,60,2,7,truck,1\n100,10,140,60,2,7,truck,6",
    ],
)
def test_a_file_of_tracks_as_tools_write_it(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    [track] = read_tracks(tmp_path / "a.csv", 5, (200, 100), 10)
    assert (track.number, track.label, track.start_s, track.end_s) == (7, "truck", 0, 1)
    assert track.sightings[1].box == pytest.approx((0.5, 0.1, 0.7, 0.6))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "7,7,oops\n", "line 3"),
        ("1,-1,20,10,40,50,0.9\n", "no id"),
        ("900,7,20,10,40,50\n", "only 50"),
        ("id,when,x,y,w,h\n7,1,20,10,60,60\n", "width and height"),
        ("1,7,n/a,10,40,50\n" + CLEAN, "line 1"),
        ('1,7,"1,020",10,40,50.5\n', "outside"),
        ("some notes\n", "line 1"),
    ],
)
def test_a_bad_file_of_tracks_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_tracks(tmp_path / "a.csv", 5, (200, 100), 10)


def encoded(format, codec, layout="mono", rate=RATE, seconds=2, start=0):
    with av.open(file := io.BytesIO(), "w", format) as container:
        stream = container.add_stream(codec, rate, layout=layout)
        wave = np.sin(np.arange(rate * seconds, dtype=np.float32) / 10) / 2
        frame = av.AudioFrame.from_ndarray(
            np.tile(wave, (len(stream.layout.channels), 1)), "fltp", layout
        )
        frame.rate, frame.pts = rate, start * rate
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("a.mts", [("mpegts", "ac3", "stereo", 48000), ("mpegts", "ac3", "5.1", 48000, 2, 2)]),
        ("a.mp3", [("mp3", "mp3", "stereo", 44100), ("mp3", "mp3", "mono", 22050)]),
        ("b.mp3", [("mp3", "mp3"), ("mp3", "mp3")]),
    ],
)
def test_sound_that_changes_midway_is_heard_whole(folder, name, parts):
    (folder / name).write_bytes(b"".join(encoded(*part) for part in parts))
    media = Media(folder / name)
    assert sum(len(samples) for _, samples in media.sound()) / RATE == pytest.approx(4, abs=0.3)
    assert media.damage is None


def test_a_tag_in_an_old_encoding_does_no_harm(folder):
    path = film(folder / "a.wav", sound=spoken(), title="CafX")
    path.write_bytes(path.read_bytes().replace(b"CafX", "Café".encode("cp1252"), 1))
    assert Media(path).has_sound


@pytest.mark.parametrize("suffix", ["mts", "mp4"])
def test_the_frame_is_the_one_that_was_asked_for(folder, suffix):
    with av.open(path := folder / f"a.{suffix}", "w") as file:
        video = file.add_stream("mpeg2video", 25, width=64, height=64)
        video.gop_size = 90
        for frame in [*map(av.VideoFrame.from_image, blank(8, 25, (64, 64))), None]:
            file.mux(video.encode(frame))
    for seconds in (0.4, 2.4, 5):
        assert next(Media(path).frames(1, seconds))[0] == pytest.approx(seconds, abs=0.04)


def test_a_file_of_tracks_is_listed_as_used_while_its_video_is_there(tiny, folder):
    index = text_index("kb", embedder=tiny("embedder"), detector="none")
    film(folder / "yard.mp4", blank(1))
    (folder / "yard.mot.csv").write_text("1,1,10,10,20,20\n2,1,12,10,20,20\n")
    assert statuses(index.sync(folder))["yard.mot.csv"] == "added"
    assert statuses(index.sync(folder))["yard.mot.csv"] == "unchanged"
    (folder / "yard.mp4").unlink()
    assert statuses(index.sync(folder))["yard.mot.csv"] == "skipped"
