"""Questions with photos, and about charts: real search and vision, and a fake LLM."""

import runpy
from dataclasses import replace

import numpy as np
import pytest
from conftest import ROOT, lettering, noise
from fake_model import CAPABLE, FakeModel
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from holdgaze import Assistant, Index, InputError, Settings
from holdgaze.answer.write import NO_VERDICT
from holdgaze.core.records import OUT_OF_DATE
from holdgaze.models.decoder import DecoderReading
from holdgaze.models.picture_scale import PictureScale
from holdgaze.server.chat import caution
from holdgaze.server.conversations.answering import _with_the_photos
from holdgaze.server.conversations.saved import Turn
from holdgaze.tools import look as looking
from holdgaze.tools.evidence import Seen
from holdgaze.tools.figures import in_full, is_worth_a_look, text_in_picture

pytestmark = pytest.mark.slow

DRAW = runpy.run_path(ROOT / "examples/draw.py")
DRAW["LIGHTS"]["triangle"] = (
    lambda pen, colour: pen.polygon([(256, 70), (70, 420), (442, 420)], colour),
    "#3dff6a",
)
panel = DRAW["panel"]
WATER, LOCK = "No water is reaching the machine.", "The child lock is on."


def model(reply, subject="named", answer="read", rewriting=""):
    fields = {"subject": subject, "answer": answer, "question": rewriting}
    return FakeModel(reply, {"question": rewriting}, fields)


@pytest.fixture(scope="module")
def manuals(tmp_path_factory):
    index = Index(tmp_path_factory.mktemp("manuals"))
    index.sync(ROOT / "examples/manuals")
    return index


def ask(index, question, lights, llm, **options):
    return Assistant(index, model=llm).ask(question, image=[*map(panel, lights)], **options)


def test_each_photo_is_matched_by_its_light_and_not_by_the_words_on_the_buttons(manuals):
    llm = model(f"{WATER} {LOCK}")
    answer = ask(manuals, "What do these mean?", ["drop", "padlock"], llm)
    assert answer.answer == f"{WATER} [1] {LOCK} [2]"
    assert "One photo shows: Dishwasher DW-40, Blue water drop light." in llm.prompts[0]
    assert "Another photo shows: Dishwasher DW-40, Yellow padlock light." in llm.prompts[0]


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("How long does the Eco programme take?", "The Eco programme takes 195 minutes."),
        ("How often should I descale the kettle?", "Descale the kettle every eight weeks."),
    ],
)
def test_a_question_that_names_its_subject_is_answered_as_with_no_photo(manuals, question, reply):
    llm = model(reply)
    with_photo, alone = (ask(manuals, question, each, llm) for each in (["padlock"], []))
    assert llm.prompts[0] == llm.prompts[1]
    assert with_photo.answer == alone.answer == f"{reply} [{alone.citations[0].n}]"
    assert with_photo.notes[0].startswith("The photo was not used")


def test_what_can_be_seen_is_not_answered_from_a_file_on_some_other_thing(folder):
    (folder / "signs.md").write_text("The colour of the triangle is red.")
    (index := Index("kb")).sync(folder)
    llm = model("The triangle is green.", answer="seen")
    answer = ask(index, "What colour is the triangle?", ["triangle"], llm)
    assert (answer.basis, "green" in answer.answer.lower()) == ("picture", True)


def test_a_photo_says_which_file_is_meant_and_the_question_which_part(manuals):
    llm = model("Clean the drain filter once a month.")
    answer = ask(manuals, "How often do I clean the filter of this?", ["snowflake"], llm)
    assert answer.citations[0].title.endswith("Cleaning the drain filter")
    assert answer.matched.title.endswith("Red snowflake light")

    llm = model("The guarantee lasts three years.")  # the kettle's
    assert ask(manuals, "How long is the guarantee on this?", ["padlock"], llm).abstained
    assert "three years" not in llm.prompts[0]


def test_a_claim_that_fails_gives_way_to_a_quote_from_the_matched_passage(manuals):
    answer = ask(
        manuals, "What does this mean?", ["drop"], model("No water is reaching the 7 pipes.")
    )
    assert answer.answer == f"“{WATER}” [1]"


def test_a_light_that_no_manual_shows_is_not_written_about(manuals):
    llm = model(LOCK)
    assert ask(manuals, "What does this mean?", ["triangle"], llm).abstained
    assert not llm.prompts


def test_and_this_one_asks_the_last_question_of_the_new_photo(manuals):
    history = [("What does this mean?", WATER)]
    answer = ask(manuals, "And this one?", ["padlock"], model(LOCK), history=history)
    assert (answer.question, answer.answer) == ("What does this mean? And this one?", f"{LOCK} [1]")


@pytest.mark.parametrize("subject", ["pointed", "named"])  # a small LLM may say either
def test_it_is_the_new_photo_and_not_the_last_subject(manuals, subject):
    def dragging(prompt):
        own = "named" if "kettle" in prompt else subject
        return {"subject": own, "answer": "read", "question": "What does the kettle mean?"}

    llm = FakeModel(WATER, fields=dragging)
    history = [("How often should I descale the kettle?", "Every eight weeks.")]
    answer = ask(manuals, "What does it mean?", ["drop"], llm, history=history)
    assert (answer.question, answer.answer) == ("What does it mean?", f"{WATER} [1]")


@pytest.mark.parametrize(
    ("reply", "basis"), [("Das Dreieck ist grün.", "picture"), ("Das Dreieck ist rot.", "none")]
)
def test_what_can_be_seen_is_told_in_the_users_language_if_it_was_seen(manuals, reply, basis):
    llm = model(reply, answer="seen", rewriting="What colour is the triangle?")
    answer = ask(manuals, "Welche Farbe hat das Dreieck?", ["triangle"], llm)
    assert "green" in llm.prompts[0].lower()
    assert (answer.basis, answer.citations) == (basis, [])


def checking(kind, depends_on, verdict="yes"):
    def fields(prompt):
        if "<yes or no>" in prompt:
            return {"rule": WATER.lower(), "comparison": "", "answer": verdict}
        return {"subject": "pointed", "answer": kind, "depends_on": depends_on, "part": "light"}

    return FakeModel(WATER, fields=fields)


def test_a_photo_is_read_with_its_passage_under_mad_rag(manuals, tiny, monkeypatch):
    prompts, weighed = [], DecoderReading.weighed_reply

    def doubtful(reading, prompt, tokens):
        prompts.append(prompt)
        return weighed(reading, prompt, tokens)[0], 0.4

    monkeypatch.setattr(DecoderReading, "weighed_reply", doubtful)

    def asked(depends_on, vision_model="idefics3"):
        settings = Settings(vision_model=tiny(vision_model), picture_size=64)
        index = Index(manuals.settings.index, settings=settings)
        assistant = Assistant(index, model=checking("read", depends_on))
        return assistant.ask("Is this lit as it is for a lack of water?", image=panel("drop"))

    only_named = asked("nothing")
    assert (only_named.ran, only_named.answer, prompts) == ("swap", f"{WATER} [1]", [])
    unclear = asked("colour")
    assert unclear.abstained
    assert unclear.answer.endswith("The photo leaves this unclear: What colour is the light?")
    assert WATER in "".join(segment.text for segment in prompts[0])
    assert [segment.mix.alpha for segment in prompts[0] if segment.mix] == [0.5]
    with pytest.raises(InputError, match=r"vision_model .* reads only text"):
        asked("colour", "llama")


@pytest.mark.parametrize("verdict", ["yes", "no"])
def test_a_verdict_on_a_photo_is_inferred_from_the_rule_and_what_was_seen(manuals, verdict):
    llm = checking("both", "colour", verdict)
    answer = ask(manuals, "Is this light on for a lack of water?", ["drop"], llm)
    assert [claim.status for claim in answer.claims] == ["inferred", "stated", "seen"]
    assert answer.answer.startswith(f"{verdict.title()}. [inferred] [1] {WATER} [1] Seen in")
    assert "blue" in answer.claims[-1].text.lower()
    assert answer.ran == "mad"


def test_a_reading_is_not_shown_without_its_rule(manuals):
    llm = checking("both", "colour")
    fields = llm.fields
    llm.fields = lambda prompt: fields(prompt) | {"rule": "Zebras may graze until 1987"}
    assert ask(manuals, "Is this light on for a lack of water?", ["drop"], llm).abstained


def test_with_nothing_to_look_for_the_photo_must_still_match(manuals):
    llm = checking("read", "nothing")
    answer = Assistant(manuals, model=llm).ask("Is water reaching this machine?", image=noise(0))
    assert answer.abstained


def test_a_capable_models_verdict_may_use_the_figure_that_was_seen(manuals, monkeypatch):
    def look(models, task, size, place):
        return Seen(place, task.question, "7.", 0.9, "vision", "mad")

    monkeypatch.setattr("holdgaze.tools.check_photo.look", look)
    for figure, status in ((7, "inferred"), (9, "unsupported")):
        reply = f"{WATER} So at {figure}, no water is reaching your machine."
        llm = replace(checking("both", "number"), reply=reply, profile=CAPABLE)
        assert ask(manuals, "Is this on for water?", ["drop"], llm).claims[-1].status == status


@pytest.mark.parametrize(
    ("shown", "lead", "opening"), [(13, 0.5, "No."), (5, 0.5, "Yes."), (13, 0, "Keep")]
)
def test_a_reading_is_compared_by_code_and_never_copied_from_the_rule(
    tmp_path, monkeypatch, shown, lead, opening
):
    def look(models, task, size, place):
        return Seen(place, task.question, f"{8 if task.sources else shown}.", 0.9, "vision")

    monkeypatch.setattr("holdgaze.tools.check_photo.look", look)
    (index := Index(tmp_path)).add("fridge", rule := "Keep the vaccine fridge below 8 °C.")
    llm = checking("both", "number")
    fields = llm.fields
    llm.fields = lambda prompt: fields(prompt) | {"rule": rule}
    llm.probability_of_yes = lambda chat: 0.9 - lead * ("is above 8" in chat[-1]["content"])
    answer = Assistant(index, model=llm).ask("Is this vaccine fridge cold enough?", image=noise(0))
    assert answer.answer.startswith(opening)
    assert f"Seen in the photo: {shown}." in answer.answer
    assert (NO_VERDICT in answer.notes) == (not lead)
    assert answer.usage.prompt_tokens


def test_a_method_that_is_named_still_needs_a_model_that_sees(manuals):
    with pytest.raises(InputError, match="reads only text"):
        ask(manuals, "What is this?", ["drop"], model(WATER), method="swap")


def test_explain_says_that_an_answer_was_withheld(manuals, tiny):
    assistant = Assistant(manuals, model=tiny("llama"), verifier="none")
    explanation = assistant.explain("What does the dishwasher cost?", methods=[])
    assert explanation.abstained
    assert explanation.summary.startswith("The answer was withheld")


def test_a_follow_up_on_the_page_keeps_the_photo_until_the_subject_changes():
    def turn(question, photos=(), matched=None):
        answer = {"matched": matched, "basis": "documents"}
        return Turn(0, "", question, [*photos], answer, None, None, None)

    first, follow_up = turn("What is this?", ["a.jpg"]), turn("Is it dangerous?")
    assert _with_the_photos(follow_up, [first, turn("Why?", matched={"n": 1})]) is first
    assert _with_the_photos(follow_up, [first, turn("Who sells the kettle?")]) is follow_up


def chart():
    picture = Image.new("RGB", (1400, 900), "white")
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(40)
    pen.text((700, 40), "Support tickets by region", "black", font, "mm")
    for at, (name, height) in enumerate([("North", 170), ("East", 600), ("West", 300)]):
        pen.rectangle((250 + 350 * at, 780 - height, 450 + 350 * at, 780), "#3b6fb6")
        pen.text((350 + 350 * at, 830), name, "black", font, "mm")
    return picture


@pytest.mark.parametrize(
    ("asked", "read", "shown", "formula"),
    [
        ("the difference in", ["170.", "600 tickets"], "430 [1]", "600 - 170 = 430"),
        ("the sum of the", ["1,200", "-30"], "1,170 [1]", "1200 + (-30) = 1,170"),
        ("the average of the", ["17%", "60%"], "38.5 [1]", "(17 + 60) / 2 = 38.5"),
        ("the ratio of the", ["170", "0"], None, None),
        ("the sum of the", ["170", "blue"], None, None),
    ],
)
def test_the_calculator_works_out_what_is_read_off_a_chart(
    folder, monkeypatch, asked, read, shown, formula
):
    chart().save(folder / "tickets.png")
    (index := Index("kb", settings=Settings(reranker="none"))).sync(folder)
    values = dict(zip(["North?", "East?"], read, strict=True))

    def look(models, task, size, place, **_):
        return Seen(place, task.question, values[task.question], 0.9, "vision", "mad")

    monkeypatch.setattr(looking, "look", look)
    llm = FakeModel("unanswerable", fields={"values": [*values]})
    answer = Assistant(index, model=llm).ask(f"What is {asked} support tickets of North and East?")
    assert answer.abstained == (shown is None)
    if shown:
        assert (answer.answer, answer.claims[0].status) == (shown, "seen")
        assert answer.claims[0].formula == f"North? {read[0]} East? {read[1]} {formula}"


def test_a_scan_that_the_vision_model_cannot_read_is_left_to_its_text(folder, monkeypatch):
    lines = [LOCK, "The warranty lasts for two years.", "Keep the receipt in a safe place."] * 3
    lettering([(40, 40 + 60 * at, e) for at, e in enumerate(lines)], (900, 700)).save(
        folder / "a.png"
    )
    (index := Index("kb", settings=Settings(reranker="none"))).sync(folder)
    unsure = Seen("a.png", "", "Ten.", 0.1, "vision", "mad")
    monkeypatch.setattr(looking, "look", lambda *_, **__: unsure)
    answer = Assistant(index, model=model(lines[1])).ask("How long does the warranty last?")
    assert answer.answer == f"{lines[1]} [1]"


def test_a_chart_is_looked_at_as_its_file_has_it(folder, monkeypatch):
    chart().save(folder / "tickets.png")
    page = Canvas(str(folder / "report.pdf"), pagesize=(600, 800))
    page.drawImage(ImageReader(chart()), 20, 400, 560, 360)
    page.drawString(20, 380, "Figure 1: Support tickets by region.")
    for line in range(8):
        page.drawString(
            20, 340 - 16 * line, "The office moved in May, and the canteen opened soon after."
        )
    page.save()
    (index := Index("kb")).sync(folder)
    question = "Which region had the most support tickets?"
    figures = {hit.path[-3:]: hit for hit in index.search(question) if is_worth_a_look(hit)}
    assert in_full(figures["png"]).size == (1400, 900)
    assert in_full(figures["pdf"]).size == pytest.approx((1075, 691), abs=20)

    shown, said = [], [("East.", 0.9), ("Yes.", 0.7), ("East.", 0.3)]

    def look(models, task, size, place, **_):
        shown.append((task.pictures[0].size, size, "Support tickets" in task.sources[0].text))
        return Seen(place, task.question, *said.pop(0), "vision", "mad")

    monkeypatch.setattr(looking, "look", look)
    llm = model("unanswerable")
    assistant = Assistant(Index("kb", settings=Settings(reranker="none")), model=llm)
    answer, guess, doubt = (assistant.ask(question, under=folder / "tickets.png") for _ in range(3))
    assert shown == [((1400, 900), 1536, True)] * 3
    assert (answer.answer, answer.claims[0].status, answer.ran) == ("East. [1]", "seen", "mad")
    assert [(each.quote, each.id) for each in answer.citations] == [("", figures["png"].id)]
    assert (guess.abstained, doubt.abstained, llm.prompts) == (True, True, [])
    assert doubt.answer.endswith("off the chart in tickets.png.")
    warned = caution(replace(answer, notes=[f"tickets.png {OUT_OF_DATE}"]))
    assert "no quote backs it" in warned
    assert OUT_OF_DATE in warned
    parts = [replace(figures["png"], id=f"a-{n}", text=str(n)) for n in (10, 0, 2)]
    assert text_in_picture(parts[1], [*parts, figures["pdf"]]) == "0\n2\n10"

    (folder / "tickets.png").touch()
    assert in_full(figures["png"]).size == (1400, 900)
    chart().rotate(90, expand=True).save(folder / "tickets.png")  # and not indexed again
    assert in_full(figures["png"]).size == (768, 494)

    (folder / "tickets.png").unlink()
    assert max(in_full(figures["png"]).size) == 768


@given(st.integers(0, 99), st.floats(0.1, 3), st.floats(0.1, 1))
def test_calibrated_scores_are_the_same_for_an_embedder_with_other_cosines(seed, shared, own):
    """One more dimension that all its vectors share raises and squeezes every cosine."""
    vectors = np.random.default_rng(seed).normal(size=(14, 8))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    other = np.hstack([own * vectors, np.full((14, 1), shared)]) / np.hypot(own, shared)

    def scores(each):
        scale = PictureScale(texts=each[3:10], pictures=each[10:])
        return scale.z_score(each[:1], each[1:2]), scale.likeness(each[:1], each[2])

    assert scores(other) == pytest.approx(scores(vectors), abs=1e-6)
