"""Two users side by side in a browser, and the admin's page."""

import pytest
from browsing import DESKTOP, PHONE, Gated, ask, browsing, choose_files, go, look, press, visit
from playwright.sync_api import expect
from serving import DESCALE, add_user, key_of, serving

pytestmark = pytest.mark.slow

SECRET = "The director's bonus is 91,000 doubloons."


@pytest.fixture
def kb(quick, folder):
    for name, text in (("open/kettle.txt", DESCALE), ("closed/bonus.txt", SECRET)):
        (folder / name).parent.mkdir()
        (folder / name).write_text(text)
    quick.sync(folder)
    return quick


def signed_in(beside, url, key):
    """A page in another profile of the same browser."""
    page = beside.context.browser.new_context(viewport=beside.viewport_size).new_page()
    page.goto(str(url))
    page.get_by_label("API key", exact=True).fill(key)
    page.keyboard.press("Enter")
    expect(page.locator("#sign-out")).to_be_visible()
    return page


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_two_users_see_their_own_and_a_change_reaches_their_open_pages(
    kb, folder, monkeypatch, size
):
    llm = Gated(monkeypatch, lambda prompt: SECRET if "doubloons" in prompt else DESCALE)
    with browsing(size) as admin, serving(kb.settings) as client:
        visit(admin, client, "library")
        expect(admin.locator("#file-count")).to_have_text("2")
        expect(admin.locator("#users-link")).to_be_hidden()
        bob = signed_in(admin, client.base_url, key_of(add_user(client, "bob", folder)))
        admin.reload()
        admin.get_by_role("link", name="Users").click()
        press(admin, "Add a user")
        admin.get_by_label("Name", exact=True).fill("ana")
        press(admin, "Add")
        expect(admin.get_by_role("alert").last).to_have_text("Choose at least one folder or file.")
        admin.get_by_role("checkbox", name="open/").first.check()
        look(admin, "add-user")
        press(admin, "Add")
        key = admin.get_by_label("The key", exact=True).input_value()
        look(admin, "key")
        press(admin, "Cancel")
        expect(admin.locator("#user-list li")).to_have_count(2)
        look(admin, "users")
        ana = signed_in(admin, client.base_url, key)

        llm.gate.clear()
        ask(bob, "What is the director's bonus?")
        expect(bob.locator(".waiting")).to_contain_text("Reading")
        ask(ana, "How often should I descale the kettle?")
        expect(ana.locator(".waiting")).to_have_text("Waiting: number 1 in the queue…")
        look(ana, "queue")
        llm.gate.set()
        expect(ana.locator(".answer")).to_have_text(f"{DESCALE} [1]")
        expect(bob.locator(".source").first).to_contain_text(SECRET)
        go(ana, "Library")
        choose_files(ana, {"own.txt": b"My own words."})
        expect(ana.locator("#files .name")).to_have_count(2)
        expect(ana.get_by_role("button", name="Remove")).to_have_count(1)
        expect(ana.get_by_role("button", name="Sync")).to_be_hidden()
        look(ana, "member")
        assert "bonus" not in ana.content()

        press(admin, "Change the scope of bob")
        admin.get_by_role("checkbox").first.uncheck()
        admin.get_by_role("checkbox", name="open/").first.check()
        press(admin, "Save")
        expect(bob.get_by_text("This answer is hidden")).to_be_visible()
        assert "doubloons" not in bob.content()
        look(bob, "hidden")

        press(admin, "Remove ana")
        press(admin, "Remove")
        expect(ana.get_by_label("API key", exact=True)).to_be_visible()
        assert "kettle" not in ana.content() + ana.evaluate("JSON.stringify(localStorage)")
