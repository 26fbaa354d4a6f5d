"""A browser that can reach nothing but loopback, and the steps that tests of the page share."""

import json
import os
import shutil
import threading
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright
from serving import PATIENCE, link

from holdgaze.models.bundle import Models
from holdgaze.models.chat.generator import ChatGenerator
from holdgaze.models.chat.own import UsersLLM

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 640}
expect.set_options(timeout=1000 * PATIENCE)


@contextmanager
def browsing(size=DESKTOP, **options):
    """Any request to another address, script error or breach of the page's policy fails a test."""
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    faults = []
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[offline])
        context = browser.new_context(viewport=size, **options)
        context.set_default_timeout(1000 * PATIENCE)
        page = context.new_page()
        own = ("http://127.0.0.1:", "data:", "blob:")
        page.on("request", lambda each: each.url.startswith(own) or faults.append(each.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda each: "Policy" in each.text and faults.append(each.text))
        yield page
        browser.close()
    assert faults == []


class Gated:
    """An LLM that gives `reply`, or what that makes of the prompt, and waits for `gate` midway."""

    def __init__(self, monkeypatch, reply):
        self.reply, self.gate, self.prompts = reply, threading.Event(), []
        self.gate.set()
        monkeypatch.setattr(
            Models, "generators", lambda *_, **__: iter([ChatGenerator(UsersLLM(self))])
        )

    def generate(self, messages, max_tokens):
        prompt = messages[-1]["content"]
        if "New message:" in prompt:
            yield json.dumps({"intent": "summary" if "message: Summarise" in prompt else "search"})
        elif "fact or total?" in prompt:
            yield "fact"
        else:
            self.prompts.append(prompt)
            reply = self.reply(prompt) if callable(self.reply) else self.reply
            yield reply[: len(reply) * 3 // 4]
            while not self.gate.wait(0.05):
                yield ""
            yield reply[len(reply) * 3 // 4 :]


def visit(page, client, view=None):
    """Sign in by the printed link, and go on to a view such as "library"."""
    page.goto(link(client))
    expect(page.locator("#sign-out")).to_be_visible()
    if view:
        page.goto(f"{client.base_url}/#{view}")
        expect(page.locator("body")).to_have_attribute("data-view", view.partition("/")[0])


def go(page, view):
    (own := page.get_by_role("navigation").get_by_role("link", name=view)).press("Enter")
    expect(own).to_have_attribute("aria-current", "page")


def press(page, name, **options):
    """By keyboard, as every control must allow."""
    page.get_by_role("button", name=name, exact=True, **options).last.press("Enter")


def choose_files(page, files):
    given = [{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()]
    page.set_input_files("#file-input", given)


def upload(page, name, content):
    go(page, "Library")
    choose_files(page, {name: content})
    expect(page.locator("#outcomes")).to_have_text("Added 1 file.")
    go(page, "Ask")


def ask(page, question):
    page.get_by_label("Question", exact=True).fill(question)
    page.keyboard.press("Enter")


def look(page, name):
    """Check what is shown with axe-core, and that it fits. SCREENSHOTS names a folder for it."""
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}-{page.viewport_size['width']}.png")
    assert not serious(Axe().run(page).response)
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]


def serious(results):
    return [
        (each["id"], each["nodes"][0]["html"], each["nodes"][0].get("failureSummary"))
        for each in results["violations"]
        if each["impact"] in ("serious", "critical")
    ]
