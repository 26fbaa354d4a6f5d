import pytest
from conftest import ROOT, noise
from hypothesis import given
from hypothesis import strategies as st

from holdgaze import Hit, Settings
from holdgaze.core.pictures import load_pictures
from holdgaze.core.prompt import Source, Task
from holdgaze.core.settings import DEFAULT_PICTURE_EMBEDDER
from holdgaze.methods import find_method
from holdgaze.models import catalogue
from holdgaze.models.generator import Access
from holdgaze.search.matching import LIKELY, with_matches
from holdgaze.search.signals import appraise


def hit(name, depicted, score=0, **signals):
    signals = {"depicted_z": depicted, "asked_z": 2.6, "reranker": -3, "dense": 0.5} | signals
    return Hit(id=name, path=name[0], text=name, score=score, signals=signals)


def settle(hits, method="auto", *, access=Access.ATTENTION_OUTPUTS, photo=True, may_drop=True):
    task = Task("?", [noise(0)] * photo, [Source(each.text, each) for each in hits])
    generator = type("Generator", (), {"access": access})
    chosen, task = find_method(method).settle(generator, task, may_drop=may_drop)
    return str(chosen), [source.text for source in task.sources]


RIGHT, DOUBTFUL, WRONG = hit("right", 4.8), hit("doubtful", 3), hit("wrong", 0)


@pytest.mark.parametrize(
    ("hits", "expected"),
    [
        ([WRONG, RIGHT, DOUBTFUL], ("mad:alpha=0.5", ["right"])),
        ([RIGHT, hit("also", 5.1)], ("mad:alpha=0.5", ["also", "right"])),
        ([WRONG, DOUBTFUL], ("mad:alpha=0.5:tail=true", ["doubtful"])),
        ([WRONG], ("closed", [])),
        ([], ("closed", [])),
        (
            [RIGHT, hit("r, further on", 0, reranker=1)],
            ("mad:alpha=0.5", ["right", "r, further on"]),
        ),
    ],
)
def test_it_mixes_the_tail_where_it_doubts(hits, expected):
    assert settle(hits) == expected


@pytest.mark.parametrize(
    "signal", [{"reranker": 6}, {"likeness": 0.8}, {"read": 1}, {"title_z": 4.8}]
)
def test_a_passage_need_not_describe_the_photo_to_be_trusted(signal):
    assert settle([hit("manual", 0, **signal)]) == ("mad:alpha=0.5", ["manual"])


def test_a_passage_must_resemble_the_photo_more_than_the_question_does():
    assert settle([hit("on the topic", 4.8, asked_z=6)]) == ("closed", [])


def test_the_reranker_does_not_overrule_the_photo():
    assert settle([hit("wrong animal", 0, reranker=9), RIGHT])[1] == ["right"]


def test_it_drops_nothing_when_told_how_many_to_read():
    everything = "mad:alpha=0.5", ["wrong", "right"]
    assert settle([WRONG, RIGHT], may_drop=False) == everything
    assert settle([WRONG, RIGHT], "auto:drop=false") == everything


def test_where_it_cannot_mix_it_chooses_passages_and_runs_swap():
    assert settle([WRONG, RIGHT], access=Access.TEXT) == ("swap", ["right"])
    texts = [
        Hit(id=name, text=name, score=score)
        for name, score in zip("abc", (0.5, 0.9, 0.95), strict=True)
    ]
    assert settle(texts, photo=False) == ("swap", ["c", "b"])


@given(st.floats(1, 8), st.integers(0, 9), st.randoms())
def test_neither_the_number_nor_the_order_of_wrong_passages_matters(depicted, count, random):
    hits = [hit("one", depicted), *(hit(f"wrong {n}", 0) for n in range(count))]
    alone = settle(hits[:1])
    random.shuffle(hits)
    assert settle(hits) == alone


def test_the_real_models_tell_the_passage_about_a_photo_from_others():
    texts = [
        "The heron is a wading bird that lives in marshes.",
        "A dishwasher's control panel with a red snowflake light: the salt is low.",
    ]
    hits = appraise(
        [Hit(text=text, score=0, signals={"dense": 0.5}) for text in texts],
        "What does this mean?",
        load_pictures(ROOT / "examples" / "panel.jpg"),
        DEFAULT_PICTURE_EMBEDDER,
        catalogue.reranker(Settings().reranker),
    )
    heron, panel = (each.signals["match"] for each in with_matches(hits))
    assert heron < LIKELY < panel
