"""The page's library, and signing in."""

import shutil
import unicodedata
from pathlib import Path

import pytest
from browsing import DESKTOP, PHONE, ask, browsing, choose_files, go, look, press, visit
from conftest import text_index
from playwright.sync_api import expect
from serving import serving

pytestmark = pytest.mark.slow

sizes = pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])


def names(page):
    return page.locator("#files .name")


@sizes
def test_folders_are_added_synced_and_removed_and_a_failure_stays(quick, folder, size):
    with browsing(size=size) as page, serving(quick.settings) as client:

        def add(path):
            press(page, "Add a folder")
            page.keyboard.type(f"{path}\n")

        visit(page, client)
        ask(page, "Anything?")
        expect(page.get_by_text("The library has no files")).to_be_visible()
        go(page, "Library")
        add(folder.parent / "nowhere")
        expect(page.get_by_text("There is no folder")).to_be_visible()
        press(page, "Dismiss")
        add(f'"{folder}"')
        expect(page.locator("#folders")).to_contain_text("docs/")
        for name in ("Boiler warranty 2024", "Résumé", unicodedata.normalize("NFD", "Café")):
            (folder / f"{name}.txt").write_text("Words.")
        (folder / "cut.pdf").write_text("%PDF")
        page.get_by_role("button", name="Sync").dblclick()
        expect(page.locator("#outcomes .bad").last).to_contain_text(
            "with failures: 3 added, 1 failed"
        )
        look(page, "library")
        page.reload()
        expect(page.locator("#outcomes")).to_contain_text("cut.pdf: It is damaged")
        for typed, found in (("boiler 2024", "Boiler"), ("resume", "Résumé"), ("café", "Caf")):
            page.get_by_label("Filter files").fill(typed)
            expect(names(page)).to_have_count(1)
            expect(names(page)).to_contain_text(found)
        press(page, "Remove docs/")
        page.keyboard.press("Enter")
        expect(page.locator("#tally")).to_have_text("0 files, 0 passages")
        assert len([*folder.iterdir()]) == 4


@sizes
def test_each_outcome_of_an_upload_is_said_and_kept(quick, folder, size):
    (folder / "terms.txt").write_text("Pay in a week.")
    quick.sync(folder)
    with browsing(size=size) as page, serving(quick.settings) as client:
        outcomes = page.locator("#outcomes")
        visit(page, client, "library")
        choose_files(page, {"cut.pdf": b"%PDF", "a.txt": b"First."})
        choose_files(page, {"song.mid": b"MThd", "terms.txt": b"Pay in a month."})
        expect(page.get_by_text("Add a second terms.txt?")).to_be_visible()
        leaving = "() => !dispatchEvent(new Event('beforeunload', { cancelable: true }))"
        assert page.evaluate(leaving)
        look(page, "second")
        press(page, "Add it too")
        expect(names(page)).to_have_count(3)
        expect(outcomes).to_contain_text("cut.pdf was not added. It is damaged")
        expect(outcomes).to_contain_text("song.mid was not added. There is no reader")
        for content, button, outcome, kept in (
            (b"Second.", "Cancel", "Kept the earlier version of 1 file.", "First."),
            (b" ", "Replace", "The earlier file is kept.", "First."),
            (b"Second.", "Replace", "Replaced 1 file.", "Second."),
        ):
            choose_files(page, {"a.txt": content})
            press(page, button)
            expect(outcomes).to_contain_text(outcome)
            assert Path("kb-uploads/a.txt").read_text() == kept
        go(page, "Search")
        page.get_by_label("Search for").fill("pay")
        page.keyboard.press("Enter")
        for place in ("docs/terms.txt", "Uploaded/terms.txt"):
            expect(page.get_by_role("link", name=place)).to_be_visible()


def test_a_dropped_folder_is_uploaded_and_outlasts_its_index(quick, folder):
    for name in ("a.txt", "old/a.txt", ".hidden.txt"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(f"Text of {name}.")
    with browsing() as page:
        with serving(quick.settings) as client:
            visit(page, client)
            expect(page.get_by_text("Add your first files")).to_be_visible()
            browser = page.context.new_cdp_session(page)
            data = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
            for type in ("dragEnter", "dragOver", "drop"):
                browser.send(
                    "Input.dispatchDragEvent", {"type": type, "x": 600, "y": 300, "data": data}
                )
            expect(page.locator("#outcomes")).to_have_text("Added 2 files.")
        assert Path("kb-uploads/docs/old/a.txt").read_text() == "Text of old/a.txt."
        shutil.rmtree("kb")
        with serving(quick.settings, watch=True) as client:
            visit(page, client, "library")
            expect(names(page)).to_have_count(2)


def test_removing_a_file_far_down_the_list_stays_there(quick, folder):
    for n in range(320):
        (folder / f"{n:03}.txt").write_text("Words.")
    quick.sync(folder)
    with browsing() as page, serving(quick.settings) as client:
        visit(page, client, "library")
        press(page, "Remove 250.txt")
        page.keyboard.press("Enter")
        expect(page.locator("#tally")).to_contain_text("319 files")
        following = page.get_by_role("button", name="Remove 251.txt")
        expect(following).to_be_in_viewport()
        expect(following).to_be_focused()


def test_a_key_is_asked_for_once_and_can_be_forgotten(tiny):
    kb = text_index("kb", embedder=tiny("embedder"), api_key="sesame")

    def enter_key():
        page.get_by_label("API key", exact=True).fill("sesame")
        page.keyboard.press("Enter")

    with browsing(size=PHONE) as page:
        with serving(kb.settings) as client:
            page.goto(str(client.base_url))
            expect(page.get_by_label("API key", exact=True)).to_be_visible()
            look(page, "key")
        enter_key()
        expect(page.locator("#key-fault")).to_have_text("The server can't be reached.")
        with serving(kb.settings, port=client.base_url.port):
            enter_key()
            expect(page.get_by_role("button", name="Sign out")).to_be_visible()
            look(page, "signed-in")
            tab = page.context.new_page()
            tab.goto(f"{client.base_url}/#library")
            choose_files(tab, {"a.txt": b"Words."})
            expect(tab.locator("#outcomes")).to_have_text("Added 1 file.")
            press(tab, "Sign out")
            for each in (page, tab):
                expect(each.get_by_label("API key", exact=True)).to_be_visible()
            assert page.request.get(f"{client.base_url}/api/files").status == 401


def test_a_folder_that_is_out_of_reach_shows_as_such_until_it_is_back(quick, folder):
    (inner := folder / "inner").mkdir()
    (inner / "pump.txt").write_text("The pump hums.")
    quick.sync(folder, inner)
    with browsing() as page, serving(quick.settings) as client:
        visit(page, client)
        go(page, "Library")
        folder.rename("away")
        press(page, "Sync")
        expect(page.locator("#files .badge")).to_have_text("Out of date")
        expect(page.locator("#files")).to_contain_text("Kept as last read")
        look(page, "out of reach")
        Path("away").rename(folder)
        press(page, "Sync")
        expect(page.locator("#files .badge")).not_to_have_text("Out of date")
        press(page, "Remove inner/")
        expect(page.get_by_text("They also stay in the index, as part of docs/")).to_be_visible()
