"""Fitting the window, and choosing the generator."""

import pytest
from conftest import generation, noise, text_index
from PIL import Image, ImageDraw
from reportlab.pdfgen.canvas import Canvas
from tiny_models import ALL, DECODERS, SEEING

import holdgaze
from holdgaze import Assistant, Hit, InputError, Settings
from holdgaze.core.pictures import data_url
from holdgaze.core.prompt import Kind, Segment
from holdgaze.methods import METHODS
from holdgaze.models import defaults
from holdgaze.models.bundle import Models
from holdgaze.models.chat.protocol import Request, chat
from holdgaze.models.generator import Skill
from holdgaze.server.data_urls import pictures_in


def hits(texts):
    return [Hit(id=str(n), path=f"/{n}.txt", text=text, score=1) for n, text in enumerate(texts)]


@pytest.fixture
def notes(folder, tiny):
    (folder / "a.md").write_text(
        "".join(f"# Light {n}\n\nIt means fault {n}.\n\n" for n in range(7))
    )
    index = text_index("kb", embedder=tiny("embedder"), max_new_tokens=6, threshold=0)
    index.sync(folder)
    return index


ANY_MODEL = {"closed", "rag", "swap", "dual", "auto", "cad", "adacad", "rag-token", "rag-sequence"}


@pytest.mark.parametrize("family", ALL)
@pytest.mark.slow
def test_every_method_runs_on_every_generator_or_names_those_that_do(notes, tiny, family):
    assistant = Assistant(notes, model=tiny(family))
    image = noise(0) if family in SEEING else None
    runs = set(METHODS) if image else ANY_MODEL | ({"mad", "dola"} if family in DECODERS else set())
    for method in METHODS:
        if method not in runs:
            with pytest.raises(InputError, match="one of closed, rag, swap, dual, "):
                assistant.ask("What is light 3?", method=method)
            continue
        stream = assistant.stream("What is light 3?", image=image, method=method, k=2)
        assert "".join(stream) == stream.answer.answer
        assert (stream.answer.method, stream.answer.model) == (method, tiny(family))
        read = stream.answer.passages[: 2 if stream.answer.abstained else None]  # then the nearest
        assert len(read) == (0 if method == "closed" else 2)


def test_the_default_is_auto_and_the_answer_says_what_it_ran(notes, tiny):
    assistant = Assistant(notes, model=tiny("llava"))
    answers = assistant.ask("Why?", image=noise(0)), assistant.ask("Why?")
    assert [(each.method, each.ran) for each in answers] == [
        ("auto", "mad:alpha=0.5"),
        ("auto", "swap"),
    ]


def test_a_stream_that_was_not_read_still_gives_the_whole_answer(notes, tiny):
    assistant = Assistant(notes, model=tiny("llama"))
    stream = assistant.stream("Why?")
    assert stream.answer.answer.startswith(next(assistant.stream("Why?")))
    assert stream.answer.answer == assistant.ask("Why?").answer
    assert "cut short" in stream.answer.notes[0]


@pytest.mark.parametrize("family", ["llama", "qwen3_vl"])
def test_an_llm_on_transformers_takes_the_path_of_any_chat_model(notes, tiny, monkeypatch, family):
    settings = Settings(model=tiny(family), picture_size=64)
    generator = Models(settings).llm
    monkeypatch.setattr(generator, "skill", Skill.INSTRUCTIONS)
    llm, content = Models(settings).chat, [{"type": "text", "text": "Why?"}]
    prompt = [Segment(Kind.SYSTEM, "Be brief.\n\n"), Segment(Kind.INSTRUCTION, "Why?\n")]
    if family in SEEING:
        url = data_url(noise(0), 64)
        content.insert(0, {"type": "image_url", "image_url": {"url": url}})
        prompt.insert(1, Segment(Kind.PICTURE, picture=pictures_in([url])[0]))
    reply = llm.complete(Request(chat("Be brief.", content), 6))
    assert reply == generator.reading(64).whole_reply(prompt, 6)
    answer = Assistant(notes, model=tiny(family)).ask("What is light 3?")
    assert (answer.ran, answer.usage.reply_tokens > 0, len(answer.passages)) == ("swap", True, 7)


def test_a_text_model_refuses_a_picture(notes, tiny):
    with pytest.raises(InputError, match="reads only text"):
        Assistant(notes, model=tiny("llama")).ask("Why?", image=noise(0))


@pytest.mark.parametrize("family", ["idefics3", "t5"])
def test_whole_low_ranked_passages_go_when_the_window_is_full(tiny, family):
    texts = [f"Passage {n}. " + "The salt is low. " * 20 for n in range(30)]
    asked = generation(
        "What is low?", [], hits(texts), [METHODS["dual"]], Settings(model=tiny(family))
    )
    fitted = asked.fit(METHODS["dual"])
    kept = len(fitted.passages)
    [prompt] = fitted.method.prompts(fitted.task)
    assert 0 < kept < 30
    assert [each.text for each in prompt if each.kind is Kind.PASSAGE] == [
        text.strip() for text in texts[:kept]
    ]
    assert [each.text for each in prompt if each.kind is Kind.QUESTION] == ["What is low?"] * 2
    assert fitted.notes == [f"Left out {30 - kept} of 30 passages to fit the model's window."]
    [one_more] = fitted.method.prompts(asked.task.keeping(asked.task.sources[: kept + 1]))
    assert not asked.reading.fits(one_more, asked.task.max_new_tokens)


def test_a_question_longer_than_the_window_is_refused_not_cut(notes, tiny):
    with pytest.raises(InputError, match="question alone is too long"):
        Assistant(notes, model=tiny("llama")).ask("Why? " * 2000)


@pytest.mark.parametrize(
    ("passage", "chosen"),
    [
        ("Smith built it.", "small"),
        ("Muñoz built it.", "wide"),
        ("Η Σοφία το έχτισε.", "wide"),
        ("It was built long ago. " * 110, "wide"),
    ],
    ids=["plain", "accented", "outside the alphabet", "outside the window"],
)
def test_the_default_generator_is_the_first_that_can_read_the_text(
    tiny, monkeypatch, passage, chosen
):
    models = {"small": "google/flan-t5-small", "wide": tiny("llama")}
    monkeypatch.setattr(defaults, "generators", lambda pictures: tuple(models.values()))
    assert (
        generation(
            "Who built it?", [], hits([passage]), [METHODS["swap"]], Settings()
        ).generator.name
        == models[chosen]
    )


def test_given_passages_go_to_a_generator_that_fits_them_all(tiny, monkeypatch):
    models = tiny("t5"), tiny("llama")
    monkeypatch.setattr(defaults, "generators", lambda pictures: models)
    given = hits(["The salt is low. " * 30] * 6)
    chosen = [
        generation("What?", [], given, [METHODS["rag"]], Settings(), is_fixed=every).generator.name
        for every in (False, True)
    ]
    assert tuple(chosen) == models


def test_a_chosen_model_says_which_characters_it_lacks():
    settings = Settings(model="google/flan-t5-base")
    asked = generation(
        "Who built it?", [], hits(["Smith did, near 北京."]), [METHODS["swap"]], settings
    )
    assert "no tokens for 京 北" in asked.fit(METHODS["swap"]).notes[0]
    with pytest.raises(InputError, match="Choose a multilingual model"):
        generation("这是谁建造的？", [], [], [METHODS["swap"]], settings)


def pictures_shown(question, **settings):
    index = holdgaze.Index("kb", settings=Settings(reranker="none", **settings))
    asked = generation(question, [], index.search(question, k=1), [METHODS["swap"]], index.settings)
    return [source.picture for source in asked.task.sources if source.picture]


@pytest.mark.slow
def test_a_retrieved_figure_or_page_can_go_to_a_vision_model(folder, tiny):
    figure = Image.new("RGB", (300, 200), "white")
    ImageDraw.Draw(figure).polygon([(150, 20), (40, 180), (260, 180)], "red")
    figure.save(folder / "IMG_1.png")
    page = Canvas(str(folder / "a.pdf"), pagesize=(400, 800))
    page.drawString(50, 700, "The guarantee lasts three years.")
    page.save()
    index = holdgaze.Index("kb")
    index.sync(folder)
    model = tiny("qwen3_vl")
    assert [each.size for each in pictures_shown("a red triangle", model=model)] == [(300, 200)]
    assert not pictures_shown("a red triangle", model=model, attach="none")
    assert not pictures_shown("a red triangle", model=tiny("llama"))
    assert not pictures_shown("How long is the guarantee?", model=model)
    [drawn] = pictures_shown("How long is the guarantee?", model=model, attach="pages")
    assert drawn.size == (768, 1536)
    options = {"model": model, "attach": "pages", "picture_size": 512}
    assert pictures_shown("How long is the guarantee?", **options)[0].size == (256, 512)
    (folder / "a.pdf").write_bytes((folder / "a.pdf").read_bytes() + b"\n")
    assert not pictures_shown("How long is the guarantee?", **options)  # it is not what was indexed
