"""Signing in and out of the page, and what a stray key or click must not lose."""

import json
from pathlib import Path

import pytest
from browsing import DESKTOP, PHONE, Gated, ask, browsing, choose_files, look, press, visit
from playwright.sync_api import expect
from serving import DESCALE, key_of, link, serving

from holdgaze.core.settings import override

pytestmark = pytest.mark.slow

sizes = pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])


@sizes
def test_the_page_says_where_its_token_is_and_takes_it_from_the_link(quick, size):
    quick.add("kettle", DESCALE)
    with browsing(size) as page, serving(quick.settings) as client:
        page.goto(str(client.base_url))
        expect(page.get_by_role("dialog")).to_contain_text("holdgaze token", use_inner_text=True)
        look(page, "token")
        page.goto(link(client))
        expect(page.locator("#file-count")).to_have_text("1")
        assert page.url == f"{client.base_url}/"

        tab = page.context.new_page()
        tab.goto(f"{client.base_url}/#token=an-old-one")
        expect(tab.locator("#file-count")).to_have_text("1")
        press(tab, "Sign out")
        tab.get_by_label("Token", exact=True).fill(key_of(client))
        tab.keyboard.press("Enter")
        expect(page.locator("#file-count")).to_have_text("1")


def all_that_is_held(page):
    return page.evaluate(
        """() => JSON.stringify([location.href, document.documentElement.outerHTML, localStorage,
            sessionStorage, [...document.querySelectorAll("input,textarea")].map(e => e.value)])"""
    )


def test_signing_out_leaves_nothing_in_any_tab(quick):
    with browsing() as page, serving(override(quick.settings, api_key="sesame")) as client:
        page.goto(f"{client.base_url}/#library")
        page.get_by_label("API key", exact=True).fill("sesame")
        page.keyboard.press("Enter")
        expect(page.locator("#sign-out")).to_be_visible()
        choose_files(page, {"secret.pdf": b"%PDF", "secret.txt": b"Words."})
        expect(page.locator("#outcomes")).to_contain_text("Added 1 file.")
        tab = page.context.new_page()
        tab.goto(str(client.base_url))
        tab.get_by_label("Question", exact=True).fill("A secret draft")
        tab.goto(f"{client.base_url}/#search/q=secret")
        expect(tab.locator("#hits")).to_contain_text("secret.txt")
        choose_files(tab, {"secret.txt": b"Other words."})  # which waits for a choice
        expect(tab.get_by_text("Replace secret.txt?")).to_be_visible()
        tab.on("dialog", lambda dialog: dialog.accept())

        press(page, "Sign out")
        for each in (page, tab):
            expect(each.get_by_label("API key", exact=True)).to_be_visible()
            held = all_that_is_held(each)
            assert ("secret" in held, "sesame" in held) == (False, False)


def test_a_sign_out_that_missed_the_server_is_finished_at_the_next_load(quick):
    with browsing() as page, serving(quick.settings) as client:
        visit(page, client)
        page.route("**/session", lambda route: route.abort(), times=1)
        press(page, "Sign out")
        expect(page.get_by_label("Token", exact=True)).to_be_visible()
        assert page.request.get(f"{client.base_url}/api/files").status == 401


@sizes
def test_typing_never_answers_a_question_that_an_upload_raises(quick, folder, size):
    (folder / "terms.txt").write_text("Pay in a week.")
    quick.sync(folder)
    with browsing(size) as page, serving(quick.settings) as client:
        client.put("/api/files/a.txt", content="First.")
        visit(page, client, "library")
        (field := page.get_by_label("Filter files")).focus()
        choose_files(page, {"a.txt": b"Second.", "terms.txt": b"Pay in a month."})
        for question in ("Replace a.txt?", "Add a second terms.txt?"):
            expect(page.get_by_text(question)).to_be_visible()
            page.keyboard.type("a t\n")
            assert page.get_by_text(question).is_visible()
            look(page, "unasked")
            press(page, "Cancel")
            expect(field).to_be_focused()
        expect(page.locator("#outcomes")).to_contain_text("Left out 1 file.")
        expect(field).to_have_value("a ta t")
    assert [each.read_text() for each in Path("kb-uploads").glob("*.txt")] == ["First."]


def test_a_correction_can_be_had_back_after_right(index, monkeypatch):
    Gated(monkeypatch, DESCALE)
    index.add("kettle", DESCALE)
    with browsing() as page, serving(index.settings) as client:

        def exported():
            return json.loads(client.get("/api/marks").text)["answers"]

        visit(page, client)
        ask(page, "How often should I descale the kettle?")
        press(page, "Wrong")
        page.keyboard.type("monthly\n")
        expect(page.locator(".expected")).to_contain_text("monthly")
        press(page, "Right")
        expect(page.get_by_role("button", pressed=True)).to_have_text("Right")
        assert exported() == [DESCALE]
        page.reload()
        press(page, "Wrong")
        assert page.get_by_label("The right answer").input_value() == "monthly"
        press(page, "Cancel")
        look(page, "set-aside")
        press(page, "Right")
        expect(page.locator(".expected")).to_contain_text("monthly")
        assert exported() == ["monthly"]
        press(page, "Wrong")
        press(page, "Remove the mark")
        expect(page.locator(".expected")).to_have_count(0)
        assert client.get("/api/marks").text == ""
