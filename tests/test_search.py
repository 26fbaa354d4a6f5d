"""Search, on the real store and the real default models."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, lettering, text_index
from PIL import Image, ImageDraw

import holdgaze
from holdgaze.core.records import Hit
from holdgaze.core.selection import worth_reading
from holdgaze.models import catalogue
from holdgaze.search.ranking import fuse, rerank

TEXTS = {
    "chinese": "举头望明月，低头思故乡。",
    "korean": "우리는 검색을 개선했습니다.",
    "japanese": "東京でコンピューターを買いました。",
    "thai": "ฉันชอบกินข้าวผัดมาก",
    "ligature": "The ﬁnancial year ends in March.",
    "french": "Un café à côté de l'hôtel.",
    "greek": "Η πρωτεύουσα είναι η Αθήνα.",
    "russian": "Зелёная ёлка стоит в лесу.",
    "arabic": "ذَهَبَ الوَلَدُ إِلَى المَدْرَسَةِ",
    "hebrew": "בְּרֵאשִׁית בָּרָא",
    "vietnamese": "Đường phố Hà Nội rất đông.",
    "polish": "Miasto Łódź leży w centrum.",
    "hindi": "भारत एक विशाल देश है।",
    "part-a": "Order seal XJ-4471-A for the small pump. XJ seals fit B series pumps.",
    "part-b": "The large pump, which was sold until 2019, takes the seal XJ-4471-B.",
    "part-c": "XJ-4417-B is a filter.",
    "budget": "The budget is 40,000 euros.",
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("texts")
    for name, text in TEXTS.items():
        (folder / f"{name}.txt").write_text(text)
    index = holdgaze.Index(folder / ".kb", settings=holdgaze.Settings(picture_embedder="none"))
    index.sync(folder)
    return index


@pytest.fixture(scope="module")
def manuals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manuals") / "manuals"
    shutil.copytree(ROOT / "examples" / "manuals", folder)
    codes = {
        "E15": "Water is in the base tray.",
        "E24": "The drain hose is blocked.",
        "E42": "The heater has failed.",
    }
    (folder / "faults.md").write_text(
        "".join(
            f"## Fault {n}\n\n{code}: {text}\n\n" for n, (code, text) in enumerate(codes.items())
        )
    )
    (folder / "fruit.md").write_text("# Green triangle\n\nA sign.\n\n# Red circle\n\nAnother sign.")
    index = holdgaze.Index(folder / ".kb")
    index.sync(folder)
    return index


@pytest.mark.parametrize(
    ("query", "file"),
    [
        ("故乡", "chinese"), ("검색", "korean"), ("ｺﾝﾋﾟｭｰﾀｰ", "japanese"), ("ข้าวผัด", "thai"),
        ("financial", "ligature"), ("CAFE hotel", "french"), ("αθηνα", "greek"),
        ("المدرسة", "arabic"), ("בראשית", "hebrew"), ("duong pho", "vietnamese"),
        ("lodz", "polish"), ("елка", "russian"),
        ("विशाल", "hindi"), ("xj4471b", "part-b"), ("40000", "budget"), ("budgets", "budget"),
    ],
)  # fmt: skip
@pytest.mark.slow
def test_found_by_keyword(library, query, file):
    best = max(library.search(query, k=20), key=lambda hit: hit.signals.get("keyword", 0))
    assert best.signals["keyword"] > 0
    assert Path(best.path).stem == file


@pytest.mark.parametrize(
    ("query", "file"),
    [
        ("XJ-4471-B", "part-b"), ("XJ-4471-A", "part-a"), ("what's the budget, roughly?", "budget"),
        ("Wann endet das Geschäftsjahr?", "ligature"),
    ],
)  # fmt: skip
def test_the_right_passage_ranks_first(library, query, file):
    assert Path(library.search(query)[0].path).stem == file


@pytest.mark.parametrize(
    "query", ['"', "'", "a AND (", "*", "\\", "' OR 1=1 --", "\0", "caf\udce9", "word " * 5000]
)
@pytest.mark.slow
def test_punctuation_is_never_an_error(library, query):
    assert len(library.search(query)) == 5


def test_under_limits_the_search_to_a_place(index, folder):
    for name in ("a/x.txt", "ab/x.txt", "a/deep/y.txt"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"Pumps hum in {name}.")
    index.sync(folder)
    inside = {str(folder / "a/x.txt"), str(folder / "a/deep/y.txt")}
    for place in (folder / "a", "docs/a/", "a"):
        assert {hit.path for hit in index.search("pump", under=place)} == inside
    with pytest.raises(holdgaze.InputError, match="not in the index"):
        index.search("pump", under="elsewhere")


def test_a_fact_at_the_end_of_a_full_passage_is_inside_the_embedders_window(quick, folder):
    (folder / "a.md").write_text("# Log\n\n" + " ".join(f"Day {n} was quiet." for n in range(80)))
    quick.sync(folder)
    embedder = catalogue.text_embedder(quick.settings.embedder)
    fullest = max((hit.text for hit in quick.search("day", k=50)), key=len)
    assert embedder.count_tokens(fullest) > 0.8 * embedder.window
    one, other = embedder.passages([fullest, fullest[:-1] + "!"])
    assert not np.allclose(one, other, atol=1e-6)


@pytest.mark.parametrize("name", ["configured", "e5-small-v2"])
def test_an_embedders_prefixes_are_applied_to_queries_and_passages(tiny, folder, name):
    from sentence_transformers import SentenceTransformer

    plain = SentenceTransformer(tiny("embedder"), device="cpu")
    plain.save(name)
    if name == "configured":
        config = Path(name, "config_sentence_transformers.json")
        prompts = {"prompts": {"query": "query: ", "passage": "passage: "}}
        config.write_text(json.dumps(json.loads(config.read_text()) | prompts))
    (folder / "a.txt").write_text("Pumps hum.")
    index = text_index("kb", embedder=name)
    index.sync(folder)
    query, passage = plain.encode(
        ["query: noise", "passage: Pumps hum."], normalize_embeddings=True
    )
    assert index.search("noise")[0].signals["dense"] == pytest.approx(query @ passage, abs=1e-5)


@pytest.mark.parametrize(
    ("photo", "words"), [("panel.jpg", "salt tank"), ("panel-2.jpg", "child lock")]
)
@pytest.mark.parametrize("query", ["", "What should I do about this?"])
@pytest.mark.slow
def test_a_photo_finds_its_section(manuals, photo, words, query):
    assert words in manuals.search(query, image=ROOT / "examples" / photo)[0].text


def test_a_question_on_another_part_of_the_pictured_thing_is_read_too(manuals):
    hits = manuals.search(
        "How often should I clean the drain filter?", image=ROOT / "examples" / "panel.jpg"
    )
    assert [hit.title.split(" > ")[1] for hit in worth_reading(hits)] == [
        "Red snowflake light",
        "Cleaning the drain filter",
    ]


def test_a_photo_finds_a_heading_with_no_figure(manuals):
    photo = Image.new("RGB", (300, 300), "white")
    ImageDraw.Draw(photo).ellipse((50, 50, 250, 250), "red")
    assert manuals.search("What is this?", image=photo)[0].title == "Red circle"


def test_a_code_in_the_photo_finds_its_passage(manuals):
    display = lettering([(110, 50, "E24")], size=(280, 140))
    assert "drain hose" in manuals.search("What is wrong?", image=display)[0].text


@pytest.mark.slow
def test_words_find_a_picture_that_has_none(folder):
    for number, colour in enumerate(["blue", "red"]):
        picture = Image.new("RGB", (300, 300), "white")
        ImageDraw.Draw(picture).polygon([(150, 40), (40, 260), (260, 260)], colour)
        picture.save(folder / f"IMG_{number}.png")
    (folder / "note.txt").write_text("Buy milk.")
    index = holdgaze.Index("kb")
    index.sync(folder)
    assert index.search("a red triangle")[0].path.endswith("IMG_1.png")


def test_the_reranker_cannot_undo_a_clear_match_with_the_photo():
    signals = {"dense": 0.5, "keyword": 1.0}
    shown = Hit(
        id="a",
        text="The quokka is a small marsupial.",
        score=0,
        signals={"title_z": 4.8, "dense": 0.4},
    )
    worded = Hit(
        id="b", text="This animal lives in Peru.", score=0, signals={"title_z": 2.9} | signals
    )
    query, model = "Where does this animal live?", catalogue.reranker(holdgaze.Settings().reranker)
    assert np.argmax(model.log_odds(query, [shown.text, worded.text])) == 1
    assert rerank(fuse([worded, shown]), query, model)[0].id == "a"


@pytest.mark.parametrize(
    ("scores", "texts", "read"),
    [
        ([0.9, 0.5, 0.4], "abc", "a"),
        ([0.9, 0.88, 0.85, 0.3], "abcd", "abc"),
        ([0.9, 0.9, 0.89], "aab", "ab"),
        ([], "", ""),
    ],
)
def test_only_close_rivals_are_read_and_each_only_once(scores, texts, read):
    hits = [Hit(text=text, score=score) for text, score in zip(texts, scores, strict=True)]
    assert "".join(hit.text for hit in worth_reading(hits)) == read
