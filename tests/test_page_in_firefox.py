"""The main path in a stock Firefox, which Playwright can't drive and Mozilla's Marionette can."""

import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from browsing import DESKTOP, PHONE, Gated, serious
from serving import PATIENCE, link, serving, until
from test_page_conversations import MANUAL, QUESTION, REPLY, STEPS

pytestmark = pytest.mark.slow

# It needs telnetlib, which Python 3.13 dropped.
Marionette = pytest.importorskip("marionette_driver.marionette").Marionette
Keys = pytest.importorskip("marionette_driver.keys").Keys
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")


@pytest.fixture
def firefox():
    """It looks up no name, so it reaches nothing but loopback."""
    if not FIREFOX:
        pytest.skip("Firefox is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {"marionette.port": port, "network.dns.disabled": True, "network.trr.mode": 5}
    (profile := Path("profile").absolute()).mkdir()
    lines = (
        f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in settings.items()
    )
    (profile / "user.js").write_text("\n".join(lines))
    command = [FIREFOX, "--headless", "--marionette", "--remote-allow-system-access"]
    environment = os.environ | {"HOME": str(profile)}
    with subprocess.Popen([*command, "--profile", profile], env=environment) as process:
        try:
            browser = Marionette("127.0.0.1", port)
            browser.start_session({"strictFileInteractability": False}, timeout=PATIENCE)
            browser.timeout.implicit = browser.timeout.script = PATIENCE
            with browser.using_context("chrome"):  # or its window can't be as narrow as a phone
                browser.execute_script("document.documentElement.style.minWidth = 0")
            yield browser
            browser.delete_session()
        finally:
            process.terminate()


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_from_an_upload_to_a_cited_page_and_a_reload(firefox, index, monkeypatch, size):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def run(script):
        return firefox.execute_script(script, sandbox=None)

    def look(name):
        if folder := os.environ.get("SCREENSHOTS"):
            shot = firefox.screenshot(format="binary", full=False)
            Path(folder, f"{name}-firefox-{size['width']}.png").write_bytes(shot)
        assert not serious(run(f"{AXE_SCRIPT}; return axe.run()"))
        assert run("return document.documentElement.scrollWidth") == size["width"]

    Gated(monkeypatch, REPLY)
    Path("kettle.pdf").write_bytes(MANUAL)
    firefox.set_window_rect(width=size["width"], height=size["height"] + 100)
    with serving(index.settings) as client:
        firefox.navigate(link(client))
        find("#sign-out:not([hidden])")
        firefox.navigate(f"{client.base_url}/#library")
        find("#library:not([hidden]) #file-input").send_keys(str(Path("kettle.pdf").absolute()))
        assert find("#outcomes .notice").text == "Added 1 file."
        find("#ask-link").send_keys(Keys.ENTER)
        find("#ask:not([hidden]) #question").send_keys(QUESTION + Keys.ENTER)
        find(".answer li:last-child a.number")
        run("getSelection().selectAllChildren(document.querySelector('.answer li:last-child'))")
        assert run("return `${getSelection()}`").strip().endswith(f"{STEPS[1]} [2]")
        firefox.refresh()
        marker = find(".answer li:last-child a.number")
        look("answer")
        marker.send_keys(Keys.ENTER)
        assert find("#sheet mark").text == STEPS[1]
        until(lambda: run("return document.querySelector('.drawn img').naturalWidth"))
        assert find(".box").is_displayed()
        look("viewer")
        find("#sheet-close").send_keys(Keys.ESCAPE)
        until(lambda: firefox.get_active_element() == marker)
