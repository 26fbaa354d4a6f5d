"""Questions about zones and times, on imported tracks whose answers are known."""

import json
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import text_index
from fake_model import FakeModel
from filming import blank, film
from hypothesis import given
from hypothesis import strategies as st

from holdgaze import Assistant, InputError, Settings
from holdgaze.core.tracks import Sighting, Track
from holdgaze.models.bundle import Models
from holdgaze.search.tracks import busiest, visits
from holdgaze.tools.evidence import Scope
from holdgaze.tools.tracks import CountTracks

# A frame a second from 08:58:00, 200 px wide. Dock 3 is the right half, and dock 31 the left tenth.
# By id: the class, and the times at which the middle of its box is at each x.
THINGS = {
    1: ("truck", [0, 100, 110], [150, 150, 50]),  # there from the start, and leaves at 08:59:45
    2: ("truck", [60, 70, 200, 210], [50, 150, 150, 50]),  # enters at 08:59:05
    3: ("truck", [180, 190, 240, 250, 260, 299], [50, 150, 150, 50, 150, 150]),  # twice
    4: ("truck", [185, 195, 205], [50, 150, 50]),
    5: ("truck", [220, 230], [10, 90]),  # never gets there
    6: ("person", [150, 160], [50, 150]),
    7: ("car", [0, 299], [60, 60]),
}
ZONES = {"dock 3": [0.5, 0, 1, 1], "Dock_31": [[0, 0], [0.1, 0], [0.1, 1], [0, 1]]}


def write_tracks(file, things):
    rows = (
        f"{second + 1},{id},{np.interp(second, times, xs) - 10},30,20,40,1,{label}"
        for id, (label, times, xs) in things.items()
        for second in range(times[0], times[-1] + 1)
    )
    file.write_text("\n".join(rows))


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    """The index's folder."""
    folder = tmp_path_factory.mktemp("yard")
    film(folder / "yard.mp4", blank(300, fps=1), fps=1, creation_time="2026-03-02T07:58:00Z")
    write_tracks(folder / "yard.mot.csv", THINGS)
    (folder / "fleet.md").write_text("# Fleet\nThe company owns 14 trucks.")
    text_index(folder / ".index").sync(folder)
    return folder / ".index"


def count(index, question):
    """The tool's result or its reason for giving none, in an answer's fields."""
    evidence = CountTracks(question).run(Scope(index._store, Models(index.settings)))
    if result := evidence.computed:
        return SimpleNamespace(
            answer=result.text, abstained=False, citations=result.citations, notes=evidence.notes
        )
    return (
        SimpleNamespace(answer=evidence.failures[0], abstained=True) if evidence.failures else None
    )


def counted(yard, question, **video):
    index = text_index(
        yard, videos={"*.MP4": {"zones": ZONES, "start": "2026-03-02 08:58"} | video}
    )
    return count(index, question)


def numbers(answer):
    return [int(each.id.rpartition("-")[2]) for each in answer.citations if each.boxes]


@pytest.mark.parametrize(
    ("question", "start", "tracks"),
    [
        ("How many trucks entered dock 3 between 9 and 10?", "2 trucks entered dock 3", [3, 4, 3]),
        ("how many lorries drove into DOCK THREE from 9:00 to 9:02 am", "2 ", [3, 4]),
        ("How many trucks entered dock 3 before 9?", "1 truck ", [2]),
        ("How many trucks entered dock 3 after 9.02 on 2 March?", "1 ", [3]),
        ("How many trucks entered dock 3 at 8:59 on Monday?", "1 ", [2]),
        ("How many times did a truck enter dock 3?", "4 times: 3 trucks", [2, 3, 4, 3]),
        ("How many trucks were in dock 3?", "4 ", [1, 2, 3, 4, 3]),
        ("How many trucks were in dock 31?", "1 ", [5]),
        ("How many trucks left dock 3 between 8 and 9 o'clock?", "1 ", [1]),
        ("How many trucks were in dock 3 at 09:01:15?", "3 ", [2, 3, 4]),
        ("What is the most trucks in dock 3 at once?", "3 ", [2, 3, 4]),
        ("How many trucks were in dock 3 at the same time before 9?", "2 ", [1, 2]),
        ("How many vehicles are in yard.mp4 in the first minute?", "3 ", [1, 7, 2]),
        ("How many trucks came in between 170 and 200 seconds?", "2 ", [3, 4]),
        ("How many trucks appear between 0:50 and 1:10?", "1 ", [2]),
        ("How many cars and people are there?", "2 ", [7, 6]),
        ("How many moving cars were seen?", "0 ", []),
        ("How many trucks went from right to left?", "1 ", [1]),
        ("When did the last truck enter dock 3?", "4:15 (09:02:15) is when the last truck", [3]),
        ("How long did the person stay in dock 3?", "5 s ", [6]),
        ("Did anyone enter dock 3 after 9?", "Yes: 1 person", [6]),
        ("Were there any cars in dock 3?", "No: 0 cars", []),
        ("How many trucks came from dock 3?", "4 trucks left", [1, 4, 2, 3]),
        ("How many trucks drove to the right?", "2 ", [3, 5]),
        ("How many trucks entered dock 3 after 3:20?", "1 ", [3]),
        ("How many trucks entered dock 3 after 3 minutes 20 seconds?", "1 ", [3]),
        ("How many vehicles are there at the end?", "2 ", [3, 7]),
        ("When was the car last seen?", "4:59 ", [7]),
        ("How long was the car in view after 9?", "179 s ", [7]),
        ("What objects are in the video?", "5 trucks, 1 car and 1 person", [1, 7, 2, 6, 3, 4, 5]),
    ],
)  # fmt: skip
@pytest.mark.slow
def test_the_answer_leads_with_the_figure_and_cites_the_tracks(yard, question, start, tracks):
    answer = counted(yard, question)
    assert answer.answer.startswith(start)
    assert (answer.abstained, numbers(answer)) == (False, tracks)


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ("How many trucks entered dock 5?", '"dock 5"'),
        ("How many red trucks entered dock 3?", '"red"'),
        ("How many trucks did not enter dock 3?", '"not"'),
        ("How many trucks entered dock 3 between 11 and 1?", "between 11:00 and 13:00"),
        ("How many trucks entered between 9 and 10 pm?", "between 21:00 and 22:00"),
        ("How many trucks entered on 2026-03-03?", "Nothing was recorded on 2026-03-03"),
        ("How many trucks entered on 2/3/2026?", "two days"),
        ("How many people got out of the car?", "with"),
        ("Was there a car and a truck?", "with"),
        ("Did all trucks leave dock 3?", '"all"'),
        ("How many trucks are on the left?", '"left"'),
        ("How many trucks entered before 9 or after 10?", "before 9"),
        ("How many trucks entered between 10 and 2 at night?", "between 22:00 and 02:00"),
        ("How many trucks entered before 8?", "between 00:00 and 08:00"),
        ("How many trucks entered since 1 March?", "one day"),
        ("How many trucks do we have?", "If you mean the videos: 5 trucks"),
        ("When does the truck leave?", "If you mean the videos"),
        ("How many dogs entered?", "no class for dogs"),
    ],
)
def test_what_the_tracks_dont_hold_is_never_guessed(yard, question, cause):
    answer = counted(yard, question)
    assert answer.abstained
    assert cause in answer.answer


def test_with_no_zones_a_place_is_the_whole_view_and_the_answer_says_so(yard):
    answer = Assistant(text_index(yard)).ask("How many trucks pass the gate?")
    assert answer.answer.startswith(counted(yard, "How many trucks pass?", zones={}).answer)
    assert '"gate" was not checked' in answer.answer
    assert counted(yard, "How many trucks pass the gate?").abstained  # with zones, and no such one


def test_the_clock_is_the_settings_or_else_the_metadatas_in_local_time(yard, monkeypatch):
    question = "How many trucks entered dock 3 between 9 and 10?"
    assert "21:00 and 22:00" in counted(yard, question, start="2026-03-02T20:58+09:00").answer
    with monkeypatch.context() as abroad:
        abroad.setenv("TZ", "CET-1")
        time.tzset()
        answer = counted(yard, question, start=None)
    time.tzset()
    assert answer.answer.startswith("2 ")
    assert answer.notes == ["Only 3 of those 60 minutes were recorded."]


@pytest.mark.slow
def test_plain_ask_routes_by_the_question(yard, cli):
    Path("holdgaze.toml").write_text(
        'reranker = "none"\n[videos."yard.mp4"]\nstart = 2026-03-02T08:58:00\n'
        'zones."dock 3" = [0.5, 0, 1, 1]\n'
    )
    _, out, _ = cli("ask", "How many trucks entered dock 3 before 9?", "--index", yard)
    assert out.startswith("1 truck entered dock 3")
    assert "truck, track 2: in dock 3 from 1:05 (08:59:05) to 3:25 (09:01:25)" in out
    _, out, _ = cli("ask", "How many trucks does the company own?", "--index", yard, "--json")
    assert json.loads(out)["answer"] == "14"
    _, out, _ = cli("ask", "How many trucks entered dock 5?", "--index", yard, "--json")
    assert json.loads(out)["abstained"]
    assert "(dock 3)" in json.loads(out)["answer"]

    Path("q.csv").write_text("question,answer\nHow many trucks entered dock 3?,3\n")
    _, out, _ = cli("eval", "q.csv", "--index", yard, "--methods", "auto", "--json")
    assert json.loads(out)["methods"]["auto"]["score"]["mean"] == 100


@pytest.mark.slow
def test_sync_keeps_the_tracks_true(folder, quick):
    def ask(question, **video):
        index = text_index("kb", videos={"*": video})
        return count(index, question)

    film(folder / "a.mp4", blank(20, fps=1), fps=1)
    write_tracks(folder / "a.mot.csv", {1: ("7", [2, 9], [10, 190])})
    quick.sync(folder)
    assert 'classes = { 7 = "truck" }' in ask("How many trucks?").answer
    assert "when it was recorded" in ask("How many objects after 9?").answer
    assert numbers(ask("How many trucks?", classes={"7": "Truck"})) == [1]

    write_tracks(folder / "a.mot.csv", dict.fromkeys([4, 5], ("bus", [2, 9], [10, 190])))
    quick.sync(folder)
    assert numbers(ask("How many buses?")) == [4, 5]
    for suffix in (".mp4", ".mot.csv"):
        shutil.move(folder / f"a{suffix}", folder / f"b{suffix}")
    quick.sync(folder)
    moved = Assistant(quick).ask("How many buses?")
    assert [Path(each.path).name for each in moved.citations] == ["b.mp4"] * 2
    assert all(each.picture for each in moved.citations)
    (folder / "b.mp4").unlink()
    quick.sync(folder)
    assert ask("How many buses?") is None


def test_a_car_that_is_parked_across_a_cameras_files_is_one(folder, quick):
    for minute in range(3):
        start = f"2026-03-02T09:0{minute}:00+01:00"
        film(folder / f"{minute}.mp4", blank(60, fps=1), fps=1, creation_time=start)
        things = {1: ("car", [0, 59], [60, 60]), 2: ("car", [10, 20], [100, 190])}
        write_tracks(folder / f"{minute}.mot.csv", things)
    quick.sync(folder)
    assert Assistant(quick).ask("How many cars were seen?").answer.startswith("4 ")


@pytest.mark.parametrize("zone", [[10, 10, 200, 300], [0.5, 0.5, 0.2, 0.9], [[0, 0], [1, 1]]])
def test_a_bad_zone_is_named(zone):
    with pytest.raises(InputError, match="zones"):
        Settings(videos={"*": {"zones": {"dock": zone}}})


@given(st.lists(st.tuples(st.integers(1, 99), st.integers(1, 99)), min_size=2, max_size=6))
def test_time_in_a_zone_is_what_close_sampling_finds(feet):
    """The zone is an L, whose test needs no geometry."""
    near, middle, far = 0.205, 0.505, 0.805
    zone = [(near, near), (far, near), (far, middle), (middle, middle), (middle, far), (near, far)]
    times, (xs, ys) = np.arange(len(feet)) * 1000.0, np.transpose(feet) / 100
    track = Track(
        1, "", tuple(Sighting(t, (x, 0, x, y)) for t, x, y in zip(times, xs, ys, strict=True))
    )
    x, y = (np.interp(np.arange(times[-1]), times, each) for each in (xs, ys))
    inside = (np.minimum(x, y) > 0.205) & (np.maximum(x, y) < 0.805) & (np.minimum(x, y) < 0.505)
    found = sum(end - start for start, end in visits(track, zone))
    assert found == pytest.approx(inside.sum(), abs=4 * len(feet))


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 9)), min_size=1, max_size=12))
def test_the_busiest_moment_is_the_busiest_of_all(spans):
    stays = [(start, start + length) for start, length in spans]
    most = max(sum(start <= at <= end for start, end in stays) for at in range(30))
    assert len(busiest(stays)[1]) == most


def test_the_llm_fills_in_the_query_where_the_rules_understand_nothing(yard):
    index = text_index(yard, videos={"*.mp4": {"zones": ZONES, "start": "2026-03-02 08:58"}})
    question = "Wie viele Lastwagen fuhren zwischen 9 und 10 Uhr in Dock 3 ein?"

    def ask(**fields):
        usual = {"asks": "how many", "thing": "truck", "event": "enter", "direction": "none"}
        llm = FakeModel(
            "2 Lastwagen fuhren in Dock 3 ein.", fields=usual | {"place": "Dock 3"} | fields
        )
        return Assistant(index, model=llm).ask(question, where="type=mp4")

    answer = ask(time="between 9:00 and 10:00")
    by_rules = counted(yard, "How many trucks entered dock 3 between 9 and 10?")
    assert (answer.answer, answer.method) == ("2 Lastwagen fuhren in Dock 3 ein.", "tracks")
    assert (answer.citations, answer.notes[0]) == (
        by_rules.citations,
        f"Counted: {by_rules.answer}",
    )
    assert "time was not understood" in ask().answer  # it dropped the hours
    assert 'nothing of "red"' in ask(time="between 9:00 and 10:00", detail="red").answer
