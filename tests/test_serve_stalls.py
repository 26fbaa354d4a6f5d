"""Nobody waits for ever on a server or a caller that has gone quiet, and each is told the truth."""

import json
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import pytest
from browsing import Gated
from serving import DESCALE, PATIENCE, key_of, serving, until

from holdgaze import Assistant, Index, Settings
from holdgaze.cli import warm
from holdgaze.core.settings import override
from holdgaze.server import address, guard, shell_routes

QUESTION = "How often should I descale the kettle?"


@pytest.fixture
def kb(tiny, monkeypatch):
    for name in ("picture_embedder", "reranker", "verifier"):
        monkeypatch.setenv(f"HOLDGAZE_{name.upper()}", "none")
    monkeypatch.setenv("HOLDGAZE_THRESHOLD", "0")
    monkeypatch.setenv("HOLDGAZE_EMBEDDER", tiny("embedder"))
    (index := Index()).add("kettle", DESCALE)
    return index


@contextmanager
def server_process(monkeypatch):
    """Yields a `holdgaze serve` whose LLM never replies, a client, and the LLM's socket."""
    with socket.create_server(("127.0.0.1", 0)) as llm:
        llm.settimeout(PATIENCE)
        monkeypatch.setenv("HOLDGAZE_BASE_URL", f"http://127.0.0.1:{llm.getsockname()[1]}")
        monkeypatch.setenv("HOLDGAZE_MODEL", "silent")
        command = [sys.executable, "-m", "holdgaze", "serve", "--port", "0", "--api-key", "sesame"]
        with subprocess.Popen(command) as process:
            try:
                url = until(lambda: address.find(Settings())).url
                key = {"Authorization": "Bearer sesame"}
                with httpx2.Client(base_url=url, headers=key, trust_env=False) as client:
                    client.get("/health", timeout=PATIENCE)
                    yield process, client, llm
            finally:
                process.kill()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGSTOP")
def test_ask_gives_up_on_a_server_that_is_paused_in_mid_answer(kb, cli, monkeypatch):
    monkeypatch.setattr(warm, "_SILENCE_SECONDS", 5, raising=False)
    with ThreadPoolExecutor() as threads, server_process(monkeypatch) as (process, _, llm):
        asking = threads.submit(cli, "ask", QUESTION)
        with llm.accept()[0]:
            process.send_signal(signal.SIGSTOP)
            code, _, err = asking.result(PATIENCE)
    assert (code, "may be paused" in err) == (1, True)


@pytest.mark.slow
def test_an_answer_that_is_queued_or_slow_is_not_cut_off(kb, cli, monkeypatch):
    monkeypatch.setattr(warm, "_SILENCE_SECONDS", 1)
    monkeypatch.setattr(shell_routes, "HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr(guard, "STALL_SECONDS", 1)
    monkeypatch.delattr("holdgaze.cli.cold.cold_index")
    llm, stream = Gated(monkeypatch, DESCALE), Assistant.stream
    llm.gate.clear()

    def slowly(*arguments, **options):
        threading.Event().wait(2)
        return stream(*arguments, **options)

    monkeypatch.setattr(Assistant, "stream", slowly)
    with (
        serving(kb.settings, token="shell") as client,
        address.announced(kb.settings, str(client.base_url), "shell"),
    ):
        start_turn(client)
        until(lambda: llm.prompts)
        threading.Timer(2, llm.gate.set).start()
        code, out, _ = cli("ask", QUESTION)
    assert (code, DESCALE in out) == (0, True)


@pytest.mark.slow
def test_bodies_that_stall_time_out_and_free_their_places(kb, monkeypatch):
    monkeypatch.setattr(guard, "STALL_SECONDS", 1, raising=False)
    with serving(kb.settings) as client, ExitStack() as stack:
        head = f"Host: localhost\r\nAuthorization: Bearer {key_of(client)}\r\nContent-Length: 99"
        callers = []
        for request in ["POST /api/search", *(f"PUT /api/files/{n}.txt" for n in range(9))]:
            caller = socket.create_connection(("127.0.0.1", client.base_url.port), PATIENCE)
            stack.enter_context(caller).sendall(f"{request} HTTP/1.1\r\n{head}\r\n\r\n".encode())
            callers.append(caller)
        assert {caller.recv(12) for caller in callers} == {b"HTTP/1.1 408"}
        assert client.put("/api/files/whole.txt", content="Words.").status_code == 200
    assert [each.name for each in Path("holdgaze-uploads").rglob("*.txt")] == ["whole.txt"]


@pytest.mark.slow
def test_an_upload_that_is_slow_but_moves_is_not_cut_off(kb, monkeypatch):
    def pieces():
        for _ in range(15):
            threading.Event().wait(0.1)
            yield b"Words. "

    monkeypatch.setattr(guard, "STALL_SECONDS", 1)
    with serving(kb.settings) as client:
        assert client.put("/api/files/slow.txt", content=pieces()).status_code == 200


def start_turn(client):
    """Return the conversation's route and the turn's."""
    conversation = f"/api/conversations/{client.post('/api/conversations', json={}).json()['id']}"
    turn = client.post(f"{conversation}/turns", json={"question": QUESTION}).json()["turn"]
    return conversation, f"/api/turns/{turn['id']}"


def state(client, conversation):
    (turn,) = client.get(conversation).json()["turns"]
    return turn["is_running"], turn["fault"]


def test_a_server_follows_a_turn_that_another_is_answering(kb, monkeypatch):
    llm = Gated(monkeypatch, DESCALE)
    llm.gate.clear()
    with serving(kb.settings) as one, serving(kb.settings) as other:
        conversation, turn = start_turn(one)
        until(lambda: llm.prompts)
        assert state(other, conversation) == (True, None)
        assert other.post(f"{turn}/retry").json()["is_running"]
        assert "Another server is writing" in other.post(f"{turn}/stop").text
        with other.stream("GET", f"{turn}/events") as events:
            lines = events.iter_lines()
            assert [next(lines), next(lines)] == ["{}", "{}"]
            llm.gate.set()
            *_, last = lines
        assert DESCALE in json.loads(last)["turn"]["answer"]["answer"]
        assert (state(other, conversation), len(llm.prompts)) == ((False, None), 1)


@pytest.mark.slow
def test_a_turn_whose_server_was_killed_is_told_as_such_and_can_be_retried(kb, monkeypatch):
    with (
        serving(override(kb.settings, api_key="sesame")) as other,
        server_process(monkeypatch) as (process, one, _),
    ):
        conversation, turn = start_turn(one)
        assert state(other, conversation) == (True, None)
        process.kill()
        process.wait()
        assert "The server stopped before" in state(other, conversation)[1]
        Gated(monkeypatch, DESCALE)
        other.post(f"{turn}/retry")
        assert DESCALE in other.get(f"{turn}/events").text
