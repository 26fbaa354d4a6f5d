"""A real server on loopback, in a thread, so that it shares the models that tests have loaded."""

import io
import json
import threading
import time
from contextlib import contextmanager

import httpx2
from reportlab.pdfgen.canvas import Canvas

from holdgaze.models import catalogue
from holdgaze.server.app import http_server, listen
from holdgaze.server.credentials import Credentials

PATIENCE = 120  # seconds; it only keeps a broken test from hanging
DESCALE = "Descale the kettle every six weeks."


@contextmanager
def serving(settings, host="127.0.0.1", watch=False, port=0, token=None):
    """Yields a client with the key. The server believes it is on `host`, but is on loopback."""
    server = http_server(settings.model_copy(update={"watch": watch}), host, token)
    with listen("127.0.0.1", port, settings) as socket:
        address = f"http://127.0.0.1:{socket.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([socket],))
        thread.start()
        try:
            with httpx2.Client(base_url=address, timeout=PATIENCE, trust_env=False) as client:
                client.headers["Authorization"] = f"Bearer {Credentials(settings).key()}"
                yield client
        finally:
            server.should_exit = True
            thread.join()


def as_user(client, key):
    """Another client of the same server."""
    headers = {"Authorization": f"Bearer {key}"}
    return httpx2.Client(
        base_url=client.base_url, headers=headers, timeout=PATIENCE, trust_env=False
    )


def add_user(client, name, *under, **more):
    """By the admin's route. It gives the new user's client."""
    body = {"name": name, "under": [*map(str, under)], **more}
    return as_user(client, client.post("/api/users", json=body).raise_for_status().json()["key"])


def converse(client, *questions, under=()):
    id = client.post("/api/conversations", json={"title": "Kettle", "under": under}).json()["id"]
    turns = []
    for question in questions:
        asked = client.post(f"/api/conversations/{id}/turns", json={"question": question}).json()
        *_, last = client.get(f"/api/turns/{asked['turn']['id']}/events").text.splitlines()
        turns.append(json.loads(last)["turn"])
    return id, turns


def key_of(client):
    return client.headers["Authorization"].removeprefix("Bearer ")


def link(client):
    """As `serve` prints it."""
    return f"{client.base_url}/#token={key_of(client)}"


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


@contextmanager
def held(model):
    """Each pass of the generator waits for `release`. Yields the passes so far, and `release`."""
    passes, go = [], threading.Event()

    def wait(*_):
        passes.append(None)
        go.wait(PATIENCE)

    with catalogue.generator(model).model.register_forward_pre_hook(wait):
        try:
            yield passes, go.set
        finally:
            go.set()


def pdf(*pages):
    """Each page is a heading and its lines."""
    file = io.BytesIO()
    canvas = Canvas(file, pagesize=(420, 300), invariant=True)
    for heading, *lines in pages:
        canvas.setFont("Helvetica-Bold", 18)
        canvas.drawString(30, 250, heading)
        canvas.setFont("Helvetica", 11)
        for n, line in enumerate(lines):
            canvas.drawString(30, 220 - 15 * n, line)
        canvas.showPage()
    canvas.save()
    return file.getvalue()
