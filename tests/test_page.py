"""The page, in headless Chromium."""

import io
import re

import numpy as np
import pytest
from browsing import ask, browsing, look, upload, visit
from conftest import ROOT, text_index
from fake_model import FakeModel
from filming import blank, film
from PIL import Image
from playwright.sync_api import expect
from serving import pdf, serving
from test_counting import THINGS, write_tracks
from test_table_queries import TRAVEL

from holdgaze import Settings
from holdgaze.models.bundle import Models
from holdgaze.models.chat.generator import ChatGenerator

pytestmark = pytest.mark.slow

REFILL = "You should refill the salt tank under the lower basket."


@pytest.fixture
def page():
    with browsing() as own:
        yield own


def test_from_a_photo_to_its_quote_highlighted_on_the_drawn_page(page):
    """On the real default models, starting with no index."""
    manual = pdf(
        [
            "Yellow padlock light",
            "The child lock is on.",
            "Hold the Start button for five seconds.",
        ],
        ["Red snowflake light", "The water softener has run out of salt.", REFILL],
    )
    with serving(Settings()) as client:
        visit(page, client)
        expect(page.get_by_text("Add your first files")).to_be_visible()
        upload(page, "manual.pdf", manual)
        page.set_input_files("#photo-input", ROOT / "examples/panel.jpg")
        expect(page.locator("#photos img")).to_be_visible()
        ask(page, "What should I do about this?")
        page.get_by_label("Source 1: manual.pdf · page 2").press("Enter")
        expect(page.locator(".answer")).to_contain_text("salt")
        expect(page.locator("#sheet mark")).to_have_text(REFILL)
        page.wait_for_function("() => document.querySelector('.drawn img').naturalWidth")

        # The marker must lie over the page's last line of ink, which is the quote, and no other.
        shot = np.asarray(
            Image.open(io.BytesIO(page.locator(".drawn").screenshot())).convert("RGB"), int
        )
        ink, marker = shot.sum(-1) < 300, shot[..., 0] - shot[..., 2] > 50
        rows = np.flatnonzero(ink.any(1))
        last_line = rows[np.flatnonzero(np.diff(rows) > 1)[-1] + 1 :]
        assert set(np.flatnonzero(marker.any(1))) & set(rows) == set(last_line)

        page.keyboard.press("Escape")
        expect(page.get_by_label("Source 1")).to_be_focused()
        page.get_by_role("button", name="What did retrieval change?").click()
        expect(page.locator(".views img")).to_have_count(3)
        assert not re.search(
            r"\b(auto|mad|swap|unanswerable)\b", page.locator("#sheet").inner_text()
        )
        look(page, "explain")


def test_on_a_phone_behind_a_key_markup_stays_text(page, tiny):
    markup = "<img src=x onerror=alert(1)><script>alert(2)<\\script>"
    name = "<img src=x onerror=alert(3)>.txt"
    index = text_index(
        "kb", embedder=tiny("embedder"), model=tiny("llama"), api_key="sesame", max_new_tokens=4
    )
    page.set_viewport_size({"width": 360, "height": 640})
    with serving(index.settings) as client:
        page.goto(str(client.base_url))
        for key in ("wrong", "sesame"):
            page.get_by_label("API key", exact=True).fill(key)
            page.keyboard.press("Enter")
            expect(page.get_by_text("not accepted")).to_be_visible(visible=key == "wrong")
        upload(page, name, f"=1+1 {markup}".encode())
        ask(page, markup)
        page.locator(".source a").click()
        expect(page.locator("#sheet .passage")).to_have_text(f"=1+1 {markup}")
        expect(page.locator("#sheet-title")).to_have_text(name)
        expect(page.locator(".asked p")).to_have_text(markup)
        assert page.locator("body script, img[src=x]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        with page.expect_download() as download:  # a link can't send the key
            page.get_by_role("link", name="Download").click()
        assert markup in download.value.path().read_text()


def test_a_tracks_citation_shows_its_moment_with_its_box(page, folder, tiny):
    film(folder / "yard.mp4", blank(300, fps=1), fps=1)  # in a codec that browsers don't play
    write_tracks(folder / "yard.mot.csv", THINGS)
    index = text_index("kb", embedder=tiny("embedder"))
    index.sync(folder)
    with serving(index.settings) as client:
        visit(page, client)
        ask(page, "How many people are in the video?")
        page.locator(".source a").click()
        expect(page.locator("#sheet-title")).to_have_text("yard.mp4 · 2:30")
        page.wait_for_function("() => document.querySelector('.drawn img')?.naturalWidth")
        expect(page.locator(".drawn .box")).to_be_visible()
        look(page, "video")


def test_a_tables_answer_shows_its_query_and_opens_its_first_row(page, monkeypatch):
    query = "SELECT SUM(amount) FROM expenses_2025 WHERE category = 'Travel' AND MONTH(date) = 3"
    llm = ChatGenerator(FakeModel("We spent £716.25.", queries=[query], is_total=True))
    monkeypatch.setattr(Models, "generators", lambda *_, **__: iter([llm]))
    (index := text_index("kb")).sync(ROOT / "examples/ledger")
    with serving(index.settings) as client:
        visit(page, client)
        ask(page, TRAVEL)
        expect(page.locator(".query")).to_have_text(query)
        expect(page.locator(".answer")).to_have_text("We spent £716.25. computed[1]")
        expect(page.locator(".source th").first).to_have_text("Date")
        expect(page.locator(".answer .badge")).to_have_text("computed")
        look(page, "table")
        page.locator(".source", has_text="expenses-2025.csv · rows ").locator("a").click()
        expect(page.locator(".cited mark").nth(1)).to_have_text("Travel")
        look(page, "rows")
