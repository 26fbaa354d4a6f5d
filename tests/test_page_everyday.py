"""Small steps that people take on the page all day."""

import threading

import pytest
from browsing import PHONE, Gated, ask, browsing, choose_files, look, press, visit
from playwright.sync_api import expect
from serving import DESCALE, pdf, serving

from holdgaze.core.errors import HoldgazeError
from holdgaze.server.library import Library

pytestmark = pytest.mark.slow

QUESTION = "How often should I descale the kettle?"
RINSE = "Rinse the kettle twice afterwards."


def test_a_hit_shows_and_opens_at_the_row_or_line_that_matches(index, folder):
    rows = (f"SO-{n},{'Walnut desk' if n == 57 else 'Lamp'}\n" for n in range(80))
    (folder / "orders.csv").write_text("Order,Product\n" + "".join(rows))
    (folder / "manual.pdf").write_bytes(pdf(["Care", "Keep the base dry.", DESCALE, "Unplug it."]))
    index.sync(folder)
    with browsing(PHONE) as page:
        with serving(index.settings) as client:
            visit(page, client, "search/q=walnut product")
            card = page.locator(".source").first
            expect(card.locator("tr")).to_have_text(["OrderProduct", "SO-57Walnut desk"])
            card.get_by_role("link").click()
            expect(page.locator("#sheet mark")).to_have_text(["SO-57", "Walnut desk"])
            expect(page.locator("#sheet mark").first).to_be_in_viewport()
            press(page, "Close")
            page.get_by_label("Search for").fill("descaling")
            page.keyboard.press("Enter")
            expect(card.locator("q")).to_have_text(DESCALE)
            card.get_by_role("link").click()
            expect(page.locator(".box")).to_have_count(1)
            page.wait_for_function("() => document.querySelector('.drawn img').naturalWidth")
        with serving(index.settings, port=client.base_url.port):  # which knows no cookie
            press(page, "Zoom in")
            page.wait_for_function("() => document.querySelector('.drawn img')?.naturalWidth")


def test_stop_is_at_once_with_a_silent_model_and_keeps_what_was_shown(index, monkeypatch):
    index.add("kettle", f"{DESCALE} {RINSE}")
    index.add("iron", "Descale the iron yearly.")
    llm, may_go_on, explained = Gated(monkeypatch, DESCALE), threading.Event(), []

    def silent(*_):
        yield f"{DESCALE} Rinse the"
        may_go_on.wait(120)

    with browsing() as page, serving(index.settings) as client, monkeypatch.context() as patch:
        visit(page, client)
        press(page, "From all files")
        page.get_by_role("checkbox", name="kettle").check()
        press(page, "Use these")
        page.reload()
        expect(page.locator("#scope")).to_have_text("From kettle")
        patch.setattr(llm, "generate", silent)
        ask(page, QUESTION)
        expect(page.locator(".answer")).to_contain_text(DESCALE)
        press(page, "Stop")
        expect(page.get_by_text("Stopped.")).to_be_visible()
        expect(page.locator("#question")).to_have_value(QUESTION)
        page.reload()
        expect(page.locator(".answer")).to_contain_text(DESCALE)
        patch.undo()
        may_go_on.set()
        press(page, "Retry")
        expect(page.locator(".source")).to_have_count(1)
        expect(page.locator("#question")).to_have_value("")

        press(page, "From kettle")
        press(page, "Use all files")
        expect(page.locator("#scope")).to_have_text("From all files")
        page.route(
            "**/api/explain", lambda e: (explained.append(e.request.post_data_json), e.abort())
        )
        press(page, "What did retrieval change?")
        expect(page.locator("#sheet .notice")).to_be_visible()
        assert explained[0]["under"] == ["kettle"]


def test_a_long_answer_is_followed_and_its_table_and_code_can_be_used(index, monkeypatch):
    steps = [f"Step {n} is to rinse the kettle {n + 2} times." for n in range(24)]
    wide = "| " + " | ".join(f"Kettlepart{n}" for n in range(8)) + " |"
    row = wide.replace("Kettlepart", "Descaled")
    code = r"copy <file> C:\Router"
    table = f"{wide}\n{'| --- ' * 8}|\n{row}"
    index.add("kettle.md", "\n\n".join([*steps, table, f"```\n{code}\n```"]))
    llm = Gated(monkeypatch, "\n\n".join([table, f"```\n{code}\n```", *steps]))
    permissions = ["clipboard-read", "clipboard-write"]
    with browsing(PHONE, permissions=permissions) as page, serving(index.settings) as client:
        visit(page, client)
        llm.gate.clear()
        ask(page, "How do I rinse the kettle?")
        expect(page.locator(".answer")).to_contain_text("Step 12")
        expect(page.locator(".waiting")).to_be_in_viewport()
        llm.gate.set()
        expect(page.get_by_role("button", name="Retry")).to_be_attached()
        expect(page.locator(".asked")).not_to_be_in_viewport()
        page.locator(".asked").scroll_into_view_if_needed()
        expect(page.locator(".answer td :is(.number, .badge)").first).to_be_in_viewport(ratio=1)
        look(page, "wide-table")
        press(page, "Copy the code")
        expect(page.locator("#toast")).to_have_text("Copied.")
        assert page.evaluate("navigator.clipboard.readText()") == code


def test_failures_are_all_kept_across_tabs_until_dismissed_or_put_right(quick):
    with browsing() as page, serving(quick.settings) as client:
        visit(page, client, "library")
        (tab := page.context.new_page()).goto(page.url)
        expect(tab.locator("#tally")).to_contain_text("0 files")
        choose_files(page, {f"{n}.exe": b"MZ" for n in range(25)})
        expect(page.locator("#outcomes .bad")).to_have_count(25)
        choose_files(tab, {"a.txt": b" "})
        for each in (page, tab):
            expect(each.locator("#outcomes .bad")).to_have_count(26)
        look(page, "failures")
        choose_files(page, {"a.txt": b"Words."})
        expect(tab.locator("#outcomes .bad")).to_have_count(25)


def test_the_library_keeps_the_focus_filters_what_it_shows_and_errs_in_the_row(
    quick, tmp_path, monkeypatch
):
    (folder := tmp_path / "2025" / "docs").mkdir(parents=True)
    for name in ("report 1.txt", "report 2.txt"):
        (folder / name).write_text(name)
    quick.sync(folder)
    with browsing() as page, serving(quick.settings) as client:
        visit(page, client, "library")
        (name := page.get_by_role("button", name="report 2.txt", exact=True)).focus()
        (folder / "a.txt").write_text("Words.")
        client.post("/api/sync")
        expect(page.locator("#files li")).to_have_count(3)
        expect(name).to_be_focused()
        page.get_by_label("Filter files").fill("report 2")
        expect(page.locator("#files .name")).to_have_text(["report 2.txt"])

        def refuse(*_):
            raise HoldgazeError("The disk is full.")

        monkeypatch.setattr(Library, "remove", refuse)
        press(page, "Remove report 2.txt")
        press(page, "Remove")
        expect(page.locator("#files .notice")).to_have_text("It was not removed. The disk is full.")
