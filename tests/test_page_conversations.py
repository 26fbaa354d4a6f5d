"""Asking on the page: conversations, citations, the viewer and marks."""

import io
import json
from pathlib import Path

import docx
import pytest
from browsing import DESKTOP, PHONE, Gated, ask, browsing, go, look, press, upload, visit
from conftest import noise, text_index
from markdown_it import MarkdownIt
from pillow_heif import from_pillow
from playwright.sync_api import expect
from serving import pdf, serving

pytestmark = pytest.mark.slow

QUESTION = "How do I descale the kettle?"
STEPS = ["Fill the kettle with vinegar.", "Boil the kettle for 90 seconds."]
REPLY = f"1. {STEPS[0]}\n2. {STEPS[1]}"
MANUAL = pdf(
    ["Safety", "Keep the base dry."],
    ["Descale the kettle", STEPS[0], f"Then wait. {STEPS[1]}"],
    ["Guarantee", "It lasts two years."],
)
sizes = pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])


@pytest.fixture
def llm(monkeypatch):
    own = Gated(monkeypatch, REPLY)
    yield own
    own.gate.set()


@pytest.fixture
def kb(index, folder):
    (folder / "kettle.pdf").write_bytes(MANUAL)
    (folder / "iron.md").write_text("# Iron\n\nDescale the iron with citric acid.")
    index.sync(folder)
    return index


def answered(page, count=1):
    expect(page.get_by_role("button", name="Right", exact=True)).to_have_count(count)


def open_chats(page):
    if page.viewport_size == PHONE:
        go(page, "Chats")


@sizes
def test_from_an_upload_to_a_cited_page_and_back_after_a_restart(index, llm, size):
    with browsing(size) as page:
        with serving(index.settings) as client:
            visit(page, client)
            expect(page.get_by_text("Add your first files")).to_be_visible()
            look(page, "welcome")
            upload(page, "kettle.pdf", MANUAL)
            ask(page, QUESTION)
            expect(page.locator(".answer ol li")).to_have_text([f"{each} [2]" for each in STEPS])
            answered(page)
            (marker := page.locator(".answer a.number").last).hover()
            expect(page.get_by_role("tooltip")).to_contain_text(STEPS[1])
            page.mouse.move(0, 0)
            marker.focus()
            expect(page.get_by_role("tooltip")).to_contain_text(STEPS[1])
            look(page, "answer")
            marker.press("Enter")
            expect(page.get_by_label("Page", exact=True)).to_have_value("2")
            page.wait_for_function("() => document.querySelector('.drawn img').naturalWidth")
            expect(page.locator(".box")).to_be_in_viewport()
            look(page, "viewer")
            press(page, "Next page")
            expect(page.get_by_alt_text("Page 3")).to_be_visible()
            expect(page.locator(".box")).to_have_count(0)
            width = page.locator(".drawn").bounding_box()["width"]
            press(page, "Zoom in")
            assert page.locator(".drawn").bounding_box()["width"] > 1.4 * width
            page.evaluate("history.back()") if size == PHONE else page.keyboard.press("Escape")
            expect(page.locator("#sheet")).to_be_hidden()
            answered(page)
            address = page.url.partition("#")[2]
        with serving(index.settings) as client:
            visit(page, client)
            open_chats(page)
            page.get_by_role("link", name=QUESTION).press("Enter")
            expect(page.locator(".answer ol li")).to_have_count(2)
            assert page.url.endswith(f"#{address}")


@sizes
def test_a_conversation_is_renamed_copied_exported_and_deleted(kb, llm, size):
    with browsing(size=size) as page, serving(kb.settings) as client:
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        visit(page, client)
        ask(page, QUESTION)
        answered(page)
        page.locator(".answer li").last.select_text()
        assert page.evaluate("`${getSelection()}`").strip() == f"{STEPS[1]} [2]"
        press(page, "Options")
        press(page, "Rename")
        page.keyboard.type("Kettle care\n")
        expect(page.locator("#chat-title")).to_have_text("Kettle care")
        press(page, "Options")
        look(page, "options")
        with page.expect_download() as download:
            page.get_by_role("link", name="Export as Markdown").press("Enter")
        assert download.value.suggested_filename == "Kettle care.md"
        exported = download.value.path().read_text()
        assert exported.startswith(f"# Kettle care\n\n## {QUESTION}\n\n1. {STEPS[0]} [2]\n")
        assert f"kettle.pdf, page 2: “{STEPS[0]}”" in exported
        press(page, "Options")
        press(page, "Copy as Markdown")
        expect(page.get_by_text("Copied.")).to_be_visible()
        assert page.evaluate("navigator.clipboard.readText()") == exported

        address = page.url
        page.get_by_role("link", name="New chat").press("Enter")
        expect(page.locator(".turn")).to_have_count(0)
        open_chats(page)
        look(page, "chats")
        page.goto(address)
        press(page, "Options")
        press(page, "Delete")
        page.keyboard.press("Enter")
        expect(page.locator("#welcome")).to_be_visible()
        page.goto(address)
        expect(page.get_by_text("no such conversation")).to_be_visible()


@sizes
def test_an_answer_outlasts_a_reload_and_can_be_stopped_and_retried(kb, llm, size):
    with browsing(size=size) as page, serving(kb.settings) as client:
        visit(page, client)
        llm.gate.clear()
        page.get_by_label("Question", exact=True).fill(QUESTION)
        page.get_by_role("button", name="Ask").dblclick()
        expect(page.locator(".answer")).to_contain_text(STEPS[0])
        page.reload()
        expect(page.locator(".answer")).to_contain_text(STEPS[0])
        look(page, "writing")
        press(page, "Stop")
        expect(page.get_by_text("Stopped.")).to_be_visible()
        expect(page.get_by_label("Question", exact=True)).to_have_value(QUESTION)
        llm.gate.set()
        press(page, "Retry")
        answered(page)
        expect(page.locator(".turn")).to_have_count(1)


def test_a_server_that_goes_in_mid_answer_loses_no_question(kb, llm):
    with browsing() as page:
        with serving(kb.settings) as client:
            visit(page, client)
            llm.gate.clear()
            ask(page, QUESTION)
            expect(page.locator(".answer")).to_contain_text(STEPS[0])
        expect(page.get_by_text("The server went away")).to_be_visible()
        ask(page, "And the iron?")
        expect(page.get_by_text("Your question was not sent")).to_be_visible()
        expect(page.get_by_label("Question", exact=True)).to_have_value("And the iron?")
        expect(page.locator("#offline")).to_be_visible()
        look(page, "offline")
        llm.gate.set()
        with serving(kb.settings, port=client.base_url.port):
            expect(page.locator("#offline")).to_be_hidden()
            expect(page.get_by_text("The server stopped before")).to_be_visible()
            press(page, "Retry")
            answered(page)


def test_markdown_is_drawn_and_nothing_in_it_acts(kb, llm, folder):
    hostile = "<img src=x onerror=alert(1)> ![a](http://127.0.0.1:9/a) [b](javascript:alert(2))"
    table = "| Part | Cost |\n| --- | --- |\n| Seal | 4 euros |"
    (folder / "parts.md").write_text(f"# Parts\n\n{table}\n\nThe seal costs 4 euros.")
    kb.sync()
    llm.reply = f"The seal costs **4 euros**.\n\n{table}\n\n```\nseal <b>\n```\n\n{hostile}"
    with browsing() as page, serving(kb.settings.model_copy(update={"threshold": 0})) as client:
        visit(page, client)
        ask(page, f"What does the seal cost? {hostile}")
        answered(page)
        look(page, "markdown")
        expect(page.locator(".answer strong")).to_have_text("4 euros")
        expect(page.locator(".answer tbody td")).to_have_text(["Seal", "4 euros", "[1]"])
        expect(page.locator(".answer pre")).to_contain_text("seal <b>")
        expect(page.locator(".answer")).to_contain_text(hostile)
        assert page.locator(".turn :is(img, b, a:not([href^='#']))").count() == 0
        exported = client.get(f"/api/conversations/{page.url.rpartition('/')[2]}/markdown").text
        drawn = MarkdownIt().enable("table").render(exported)
        assert "<table>" in drawn
        assert not any(tag in drawn for tag in ("<img", "<a ", "<b>"))


@sizes
def test_the_viewer_scrolls_a_long_file_to_the_quote_and_says_when_it_changed(
    kb, llm, folder, size
):
    document = docx.Document()
    for n in range(150):
        document.add_heading(f"Room {n}", 1)
        document.add_paragraph("The safe code is 4471." if n == 70 else "Nothing to report.")
    document.save(folder / "rooms.docx")
    kb.sync()
    llm.reply = "The safe code is 4471."
    with browsing(size=size) as page, serving(kb.settings) as client:

        def open_source():
            page.locator(".source a").first.press("Enter")

        visit(page, client)
        ask(page, "What is the safe code?")
        open_source()
        expect(page.locator("#sheet mark")).to_be_in_viewport()
        look(page, "text")
        press(page, "Show earlier text")
        expect(page.get_by_role("heading", name="Room 0", exact=True)).to_be_attached()
        page.get_by_role("heading", name="Room 109").scroll_into_view_if_needed()
        page.locator("#sheet-body").press("End")
        expect(page.get_by_role("heading", name="Room 149")).to_be_attached()
        for change, words in (
            (lambda: docx.Document().save(folder / "rooms.docx"), "has changed since it was"),
            (lambda: (folder / "rooms.docx").unlink(), "has been moved or deleted"),
            (kb.sync, "no longer in the index"),
        ):
            press(page, "Close")
            change()
            open_source()
            expect(page.locator("#sheet .notice")).to_contain_text(words)
            expect(page.locator("#sheet mark")).to_have_text("The safe code is 4471.")
            expect(page.get_by_role("link", name="Download")).to_have_count(0)


@sizes
def test_chosen_sources_a_summary_and_a_search(kb, llm, size):
    with browsing(size=size) as page, serving(kb.settings) as client:
        visit(page, client)
        press(page, "From all files")
        page.get_by_label("Filter", exact=True).fill("IRON")
        page.get_by_role("checkbox").press("Space")
        look(page, "scope")
        press(page, "Use these")
        ask(page, QUESTION)
        answered(page)
        assert "citric" in llm.prompts[-1]
        assert "vinegar" not in llm.prompts[-1]
        page.reload()
        expect(page.get_by_role("button", name="From iron.md")).to_be_visible()

        go(page, "Library")
        press(page, "Summarise kettle.pdf")
        expect(page.locator(".asked")).to_have_text("Summarise kettle.pdf")
        answered(page)
        assert all(words in llm.prompts[-1] for words in ("base dry", "two years"))

        go(page, "Search")
        page.get_by_label("Search for").fill("how long is the guarantee")
        page.keyboard.press("Enter")
        expect(page.locator("#hits .name").first).to_have_text("kettle.pdf · page 3 · 2000-01-01")
        look(page, "search")


@sizes
def test_marks_become_a_test_set(kb, llm, size):
    with browsing(size=size) as page, serving(kb.settings) as client:
        visit(page, client)
        for at, question in enumerate((QUESTION, "How long is the guarantee?", "Who sold it?")):
            page.goto(f"{client.base_url}/#new")
            ask(page, question)
            answered(page)
            press(page, "Wrong" if at else "Right")
            if at == 1:
                page.keyboard.type("two years")
                look(page, "correct")
                page.keyboard.press("Enter")
            elif at == 2:
                press(page, "The files don't say")
            expect(page.get_by_role("button", pressed=True)).to_be_focused()
        open_chats(page)
        with page.expect_download() as download:
            page.get_by_role("link", name="Export 3 marked answers").press("Enter")
        rows = [*map(json.loads, download.value.path().read_text().splitlines())]
    assert [row["answers"] for row in rows] == [[REPLY], ["two years"], []]
    assert [Path(path).name for path in rows[0]["gold"]] == ["kettle.pdf"]


def test_a_photo_belongs_to_its_own_question_and_limits_are_said(folder, tiny):
    kb = text_index("kb", embedder=tiny("embedder"), model=tiny("idefics3"), max_new_tokens=2)
    kb.add("note", "The kettle is red.")
    from_pillow(noise(0)).save(heic := io.BytesIO())
    noise(1).save(png := io.BytesIO(), "PNG")
    photos = [("a.heic", heic), *((f"{n}.png", png) for n in range(9))]
    with browsing() as page, serving(kb.settings) as client:
        visit(page, client)
        given = [{"name": name, "mimeType": "", "buffer": file.getvalue()} for name, file in photos]
        page.set_input_files("#photo-input", given)
        expect(page.get_by_text("Left out: 7.png, 8.png.")).to_be_visible()
        assert page.get_by_alt_text("a.heic").evaluate("image => image.naturalWidth") == 112
        for n in range(7):
            press(page, f"Remove {n}.png")
        ask(page, "x" * 9000)
        expect(page.get_by_text("1,000 over the limit")).to_be_visible()
        for count, question in enumerate(("What is this?", "What colour is the kettle?"), 1):
            ask(page, question)
            answered(page, count)
        page.reload()
        answered(page, 2)
        assert [turn.locator("img").count() for turn in page.locator(".turn").all()] == [1, 0]
        page.wait_for_function("() => document.querySelector('.asked img').naturalWidth")
