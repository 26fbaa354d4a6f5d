"""The page's grid, its checked draft, and an answer from the library."""

import csv
import io
import threading
from pathlib import Path

import pytest
from browsing import DESKTOP, PHONE, ask, browsing, look, press, visit
from conftest import text_index
from fake_model import FakeModel
from playwright.sync_api import expect
from serving import PATIENCE, serving

from holdgaze.core.settings import DEFAULT_VERIFIER
from holdgaze.models.bundle import Models

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"]),
]

NOTICES = {"acme": "120 days", "birch": "30 days", "cedar": None}


@pytest.fixture
def kb(folder):
    for name, notice in NOTICES.items():
        clause = f"It ends with {notice} of notice." if notice else "It runs for ever."
        (folder / f"{name}.md").write_text(f"# {name.title()} <b>lease\n\n{clause}")
    (index := text_index("kb", verifier=DEFAULT_VERIFIER)).sync(folder)
    return index


def test_the_grid_fills_stops_resumes_sorts_and_keeps_a_correction(kb, folder, size, monkeypatch):
    gate = threading.Event()

    def reply(prompt):
        if "Birch" in prompt:
            gate.wait(PATIENCE)
        return next((each for each in NOTICES.values() if each and each in prompt), "not stated")

    monkeypatch.setattr(Models, "chat", FakeModel(reply))
    with browsing(size) as page, serving(kb.settings) as client:
        values = page.locator("#rows .value")
        visit(page, client, "review")
        press(page, "Fill the table")
        expect(page.locator("#grid-status")).to_have_text("Type a question for a column.")
        page.get_by_label("Name of column 1").fill("Notice")
        page.get_by_label("Question of column 1").fill("How much notice ends it?")
        press(page, "Fill the table")
        expect(values).to_have_text(["120 days"])
        expect(page.locator("#grid-status")).to_have_text("Extracting 2 of 3…")
        press(page, "Stop")
        expect(page.locator("#grid-status")).to_contain_text("Stopped.")
        gate.set()
        press(page, "Fill the table")
        expect(page.locator("#grid-status")).to_have_text("3 documents.")
        press(page, "Notice")
        expect(values).to_have_text(["30 days", "120 days", "not found"])
        page.keyboard.press("Enter")
        expect(values).to_have_text(["120 days", "30 days", "not found"])

        press(page, "30 days")
        expect(page.locator("#sheet mark")).to_have_text("It ends with 30 days of notice.")
        press(page, "Close")
        press(page, "Edit Notice of cedar.md")
        page.get_by_role("dialog").get_by_role("textbox").fill("=never")
        press(page, "Save")
        expect(page.locator("#rows .badge")).to_have_text("corrected")
        look(page, "grid")

        page.reload()
        press(page, "Fill the table")
        expect(values).to_have_text(["120 days", "30 days", "=never"])
        with page.expect_download() as download:
            press(page, "Download CSV")
        lines = csv.reader(io.StringIO(Path(download.value.path()).read_text("utf-8-sig")))
        assert [line[1] for line in lines] == ["Notice", "120 days", "30 days", "'=never"]
        (folder / "cedar.md").write_text("It ends with 120 days of notice.")
        kb.sync()
        press(page, "Fill the table")
        expect(page.locator("#rows .badge")).to_have_text("changed since corrected")
        press(page, "Edit Notice of cedar.md")
        press(page, "Use the model's")
        expect(values.last).to_have_text("120 days")


def test_a_draft_is_checked_and_a_contradiction_shows_its_quote(kb, size):
    with browsing(size) as page, serving(kb.settings) as client:
        visit(page, client, "review")
        page.get_by_role("link", name="A draft").press("Enter")
        page.get_by_label("Draft", exact=True).fill(
            "Hi Sam,\n\nThe Birch lease ends with 30 days of notice. "
            "The Acme lease ends with 60 days of notice. <i>Parking</i> costs extra."
        )
        press(page, "Check")
        expect(page.locator("#check-status")).to_contain_text("3 claims")
        expect(page.locator("#claims .badge")).to_have_text(
            ["stated", "contradicted", "unsupported"]
        )
        expect(page.locator("#claims")).to_contain_text("<i>Parking</i>")
        look(page, "check")
        page.locator("#claims details[open] q").click()
        expect(page.locator("#sheet mark")).to_contain_text("120 days")


def test_a_list_of_documents_links_each_and_a_verdict_has_its_badge(kb, size, monkeypatch):
    reply = "The Birch lease ends with 30 days of notice. So no, you can't. Parking costs $40."
    model = FakeModel(reply, {"intent": "search"}, {"task": "list", "mention": "notice"})
    monkeypatch.setattr(Models, "chat", model)
    with browsing(size) as page, serving(kb.settings) as client:
        visit(page, client)
        ask(page, "Which files mention notice?")
        expect(page.locator(".answer li")).to_have_text(
            ["Acme lease (acme.md) [1]", "Birch lease (birch.md) [2]"]
        )
        expect(page.locator(".answer .badge")).to_have_text(["computed"])
        look(page, "list")
        page.goto(f"{client.base_url}/#new")
        ask(page, "Can I leave the Birch lease in a week?")
        expect(page.locator(".answer .badge")).to_have_text(["inferred from", "unsupported"])
        look(page, "badges")


def test_look_harder_turns_a_refusal_into_an_answer_with_its_steps(kb, size, monkeypatch):
    said = "It ends with 120 days of notice."
    findings = [{"next_question": "What notice does Acme need?"}, {"facts": [said]}]
    llm = FakeModel(
        lambda _: "unanswerable" if findings else said,
        fields=lambda prompt: findings.pop(0) if "next_question" in prompt else {},
    )
    monkeypatch.setattr(Models, "chat", llm)
    settings = kb.settings.model_copy(update={"context_tokens": 20})
    with browsing(size) as page, serving(settings) as client:
        visit(page, client)
        ask(page, "Does the Cedar lease run for ever?")
        expect(page.locator(".answer")).to_contain_text("I can't answer")
        look(page, "refusal")
        press(page, "Look harder")
        expect(page.locator(".footer")).to_be_visible()
        expect(page.locator(".answer")).to_contain_text(said)
        page.reload()
        expect(page.locator(".step")).to_have_count(2)
        expect(page.locator(".step").last).to_contain_text("What notice does Acme need?")
        expect(page.get_by_role("button", name="Look harder")).to_have_count(0)
        look(page, "researched")
