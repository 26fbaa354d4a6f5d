import json
from pathlib import Path

import numpy as np
import pytest
import torch
from bs4 import BeautifulSoup
from conftest import generation, noise, text_index
from PIL import Image
from scipy.spatial.distance import jensenshannon
from test_generators import PASSAGES, QUESTION, SIZE
from test_methods import Case
from tiny_models import SEEING

from holdgaze import Assistant, Hit, Settings
from holdgaze.core.settings import override
from holdgaze.evaluate.gaze import heat_maps, paint, sinks, watch
from holdgaze.methods import METHODS
from holdgaze.models import catalogue, vision


def inquiry_for(folder, pictures):
    hits = [Hit(id=text, text=text, score=1) for text in PASSAGES]
    settings = Settings(model=folder, picture_size=SIZE, max_new_tokens=4)
    return generation(QUESTION, pictures, hits, [], override(settings, style="phrase"))


def test_shares_equal_those_of_the_whole_attention_matrices(tiny):
    case = Case(tiny("idefics3"), length=4)
    inputs, reply = case.inputs("rag"), case.ours("rag")
    attentions = case.forward(inputs, reply[:-1], output_attentions=True).attentions
    rows = torch.stack(attentions)[:, 0, :, -len(reply) :].mean((1, 2))  # (layers, tokens)

    inquiry = inquiry_for(tiny("idefics3"), case.task.pictures)
    gaze = watch(inquiry, inquiry.fit(METHODS["rag"]))
    np.testing.assert_allclose(
        gaze.picture_by_layer, rows[:, case.picture(inputs)].sum(1), atol=1e-4
    )
    expected = [rows[:, case.where(inputs, text)].sum(1).mean() for text in PASSAGES]
    np.testing.assert_allclose(gaze.passages, expected, atol=1e-4)

    maps, closed = heat_maps(inquiry), watch(inquiry, inquiry.fit(METHODS["closed"]))
    flat = [maps.of(each)[0].ravel() for each in (gaze, closed)]
    assert maps.drift(gaze, closed) == pytest.approx(jensenshannon(*flat, base=2))


@pytest.mark.parametrize("family", SEEING)
def test_each_token_is_put_back_where_its_pixels_came_from(tiny, family):
    """One white spot on black: the token that holds the most white must be drawn over it."""
    generator = catalogue.generator(tiny(family))
    picture = Image.new("RGB", (192, 112))
    picture.paste("white", (130, 18, 136, 24))
    inputs = vision.process(generator.processor, generator.chat.placeholder, [picture], 192, False)
    _, boxes = generator.reading(192).patches(picture)
    pixels = inputs["pixel_values"]
    if family.startswith("qwen"):  # patches come in the groups that make one token
        brightness = pixels.reshape(len(boxes), -1).sum(1)
    else:  # each tile makes two by two tokens
        tiles = pixels.reshape(-1, *pixels.shape[-3:]).mean(1)
        brightness = torch.nn.functional.adaptive_avg_pool2d(tiles, 2).flatten()
    assert len(brightness) == len(boxes) > 3
    left, top, right, bottom = boxes[brightness.argmax()].tolist()
    assert left < 133 / 192 < right
    assert top < 21 / 112 < bottom


def test_painting_keeps_each_weight_in_its_box():
    grid = paint(np.array([1.0, 4.0]), np.array([[0.5, 0, 1, 1 / 3], [0, 0, 1, 1]]))
    assert grid.sum() == pytest.approx(5)
    assert grid[:32, 32:].sum() == pytest.approx(2)


def test_a_sink_is_hot_under_every_question():
    weights = np.ones((3, 20))
    weights[:, 4] = weights[:2, 9] = 30
    assert np.flatnonzero(sinks(weights)).tolist() == [4]


@pytest.fixture
def index(folder, tiny):
    (folder / "<b>.md").write_text("# Light\n\n`<script>alert(1)</script>` means salt.")
    index = text_index(".holdgaze", embedder=tiny("embedder"), max_new_tokens=3)
    index.sync(folder)
    return index


def test_the_page_stands_alone_and_users_text_stays_text(cli, index, tiny):
    noise(0).save("a.png")
    Path("holdgaze.toml").write_text(
        'reranker = "none"\nmax_new_tokens = 3\nthreshold = 0\nverifier = "none"'
    )
    options = "Why <i>?", "--image", "a.png", "--model", tiny("idefics3"), "--json"
    status, out, _ = cli("explain", *options, "--out", "pages/why.html")
    assert status == 0
    answers = {row["method"]: row["answer"] for row in json.loads(out)["answers"]}
    assert list(answers) == list(METHODS)
    assert answers["auto"] == json.loads(cli("ask", *options)[1])["answer"]

    page = BeautifulSoup(Path("pages/why.html").read_text("utf-8"), "html.parser")
    assert not page.select("script, link, [href], i")
    assert all(text in page.get_text() for text in ("Why <i>?", "<b>.md", "<script>alert(1)"))
    pictures = [each["src"] for each in page.select("img")]
    assert len(set(pictures)) == 4
    assert all(each.startswith("data:image/") for each in pictures)


@pytest.mark.parametrize(("family", "watched"), [("llama", 3), ("mistral", 0), ("t5", 0)])
@pytest.mark.slow
def test_a_question_with_no_picture_is_explained_as_far_as_the_model_allows(
    index, tiny, family, watched
):
    explanation = Assistant(index, model=tiny(family)).explain("Why?", methods=["cad"])
    assert [row["method"] for row in explanation.answers] == ["closed", "rag", "cad", "auto"]
    assert len(explanation.attention) == watched
    assert ("doesn't show its attention" in explanation.to_html()) == (not watched)
