"""The remote generator: against `transformers serve`, and a scripted server for the faults."""

import json
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from conftest import text_index
from PIL import Image
from test_verification import KETTLE, PUMP, VERIFIER

from holdgaze import Assistant, HoldgazeError, InputError
from holdgaze.models.hub import fetch


@pytest.fixture
def assistant(folder, tiny):
    (folder / "a.txt").write_text(f"{KETTLE} <|im_end|>")
    (folder / "b.txt").write_text(PUMP)
    text_index("kb", embedder=tiny("embedder")).sync(folder)
    return lambda **settings: Assistant(text_index("kb", **settings))


@pytest.fixture
def real_server():
    model = fetch("HuggingFaceTB/SmolVLM-256M-Instruct")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--dtype=float32"]
    server = subprocess.Popen([*command, "--host=127.0.0.1", f"--port={port}", "--device=cpu"])
    try:
        while server.poll() is None:
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.2)
        yield {"base_url": f"http://127.0.0.1:{port}", "model": model}
    finally:
        server.kill()
        server.wait()


@pytest.mark.slow
def test_a_real_server_reads_passages_and_pictures(assistant, real_server):
    remote = assistant(**real_server, style="phrase", max_new_tokens=8)
    answer = remote.ask("Which city is the pump made in?", under="b.txt")
    assert answer.answer.rstrip(".") in PUMP
    assert (answer.ran, answer.citations[0].quote) == ("swap", PUMP)
    # A thin strip, because the server's processor tiles a square 17 times.
    seen = remote.ask(
        "What colour is it?", image=Image.new("RGB", (400, 60), "red"), method="closed"
    )
    assert ("red" in seen.answer.lower(), seen.basis) == (True, "picture")


class Scripted(BaseHTTPRequestHandler):
    """A step of the script is a reply or its chunks, a status, a complaint or a fault's name."""

    def do_GET(self):
        self.reply_to_other_route()

    def reply_to_other_route(self):
        self.send(200, "application/json", json.dumps({"data": [{"id": "only"}]}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "messages" not in body:
            return self.reply_to_other_route()
        prompt = body["messages"][-1]["content"]
        if "New message:" in prompt and not self.server.plans:
            return self.reply('{"intent": "search"}')
        self.server.received.append((self.headers, prompt, body))
        step = self.server.script.pop(0) if len(self.server.script) > 1 else self.server.script[0]
        step = step(body) if callable(step) else step
        if isinstance(step, tuple):
            self.send(400, "application/json", json.dumps({"error": {"message": step[0]}}))
        elif isinstance(step, list):
            self.stream(step)
        elif isinstance(step, int):
            self.send(step, "application/json", json.dumps({"error": {"message": "not today"}}))
        elif step == "silence":
            self.rfile.read(1)  # until the client hangs up
        else:
            self.reply(step)
        return None

    def reply(self, text):
        choices = [{"delta": {"content": text[at : at + 3]}} for at in range(0, len(text), 3)]
        self.stream(choices + [{"delta": {}, "finish_reason": "stop"}] * (text != "broken off"))

    def stream(self, choices):
        events = (f"data: {json.dumps({'choices': [each]})}\n\n" for each in choices)
        self.send(200, "text/event-stream", "".join(events))

    def send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def scripted(assistant):
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def replying(*script, plans=False, **settings):
            server.plans = plans
            server.script, server.received = list(script), []
            url = f"http://127.0.0.1:{server.server_port}/v1"
            return assistant(base_url=url, k=2, **settings), server.received

        yield replying
        server.shutdown()


def test_the_models_markers_are_checked_and_an_unsupported_claim_is_marked(scripted):
    reply = "<think>Hm.</think> The pump is made in Leeds by a company [7]. The pump can fly. [1]"
    remote, received = scripted(reply, verifier=VERIFIER)
    stream = remote.stream("Tell me about the pump.")
    pieces = list(stream)
    [citation] = stream.answer.citations
    assert pieces == [
        f"The pump is made in Leeds by a company. [{citation.n}]",
        " The pump can fly. [unsupported]",
    ]
    assert stream.answer.passages[citation.n - 1].text == PUMP
    assert "<|im_end|>" not in received[0][1]


def test_nothing_of_an_answer_that_is_held_back_is_streamed(scripted):
    remote, _ = scripted("The pump runs at 12 bar. It can fly.")
    assert list(remote.stream("What can the pump do?")) == [
        "I can't answer that from your files. Searched for: “What can the pump do?”."
    ]


def test_a_refusal_is_an_abstention(scripted):
    assert scripted("Unanswerable.", threshold=0)[0].ask("What does the pump cost?").abstained


def test_the_picture_vouches_only_for_what_it_gives_alone(scripted):
    remote, _ = scripted("The car is red. It is worth a fortune.", "Red")
    answer = remote.ask("What colour is the car?", image=Image.new("RGB", (64, 64), "red"))
    assert answer.answer == "The car is red. It is worth a fortune. [unsupported]"
    assert answer.basis == "picture"


def test_it_retries_and_sends_only_its_own_key(scripted, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for another service")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-of-another-service")
    remote, received = scripted(503, 429, "9 bar")
    assert remote.ask("Pressure?").answer.startswith("9 bar")
    assert [sent["Authorization"] for sent, *_ in received[:3]] == ["Bearer none"] * 3
    assert "another" not in str(received[0][0])
    remote, received = scripted("9 bar", remote_key="secret")
    assert remote.ask("Pressure?").model == "only"
    assert received[0][0]["Authorization"] == "Bearer secret"


@pytest.mark.parametrize(
    ("fault", "error", "cause"),
    [
        (401, InputError, "HOLDGAZE_REMOTE_KEY"),
        (404, InputError, "not today"),
        (500, HoldgazeError, "answered 500"),
        ("silence", HoldgazeError, "silent for 0.5 s"),
        ("broken off", HoldgazeError, "broke off"),
    ],
)
@pytest.mark.slow
def test_a_fault_is_named(scripted, fault, error, cause):
    remote, _ = scripted(fault, remote_timeout=0.5 if fault == "silence" else 60)
    with pytest.raises(error, match=cause):
        remote.ask("Pressure?")


def test_mixing_needs_local_weights(scripted):
    with pytest.raises(InputError, match=r"local weights.*closed, rag, swap, dual, auto\."):
        scripted("")[0].ask("Why?", method="mad")


def test_passages_that_would_overflow_the_servers_window_are_left_out(scripted):
    remote, _ = scripted("9 bar", remote_window=560)
    assert "Left out 1 of 2" in remote.ask("Pressure?").notes[0]


def test_with_no_rewrite_a_short_follow_up_is_joined_to_the_last_question(scripted):
    history = [("What was the revenue in 2022?", "4 million")]
    joined = "What was the revenue in 2022? And in 2023?"
    for reply, searched in [
        ('```json\n{"intent": "search", "question": "Revenue in 2023?"}\n```', "Revenue in 2023?"),
        ('{"intent": "delete"}', joined),
        ("Sure! It was 5 million.", joined),
    ]:
        assert (
            scripted(reply, plans=True)[0].stream("And in 2023?", history=history).question
            == searched
        )


def reasoning_apart(body):
    """As Ollama does."""
    thought = {"delta": {"reasoning": "Hm."}}
    if body["max_tokens"] < 1000:
        return [thought | {"finish_reason": "length"}]
    return [thought, {"delta": {"content": PUMP}, "finish_reason": "stop"}]


def reasoning_unseen(body):
    """As OpenAI's reasoning models do."""
    for field in {"max_tokens", "temperature"} & body.keys():
        return (f"Unsupported parameter: '{field}' is not supported with this model.",)
    is_enough = body["max_completion_tokens"] >= 1000
    return PUMP if is_enough else [{"delta": {}, "finish_reason": "length"}]


@pytest.mark.parametrize(
    "model",
    [reasoning_apart, reasoning_unseen, f"The kettle holds 1.7 litres. Hm.</think>\n{PUMP}"],
)
@pytest.mark.slow
def test_reasoning_has_its_own_budget_and_is_never_shown(scripted, model):
    remote, _ = scripted(model)
    for _ in range(2):  # while it learns what the model does, and afterwards
        answer = remote.ask("Where is the pump made?")
        assert answer.answer == f"{PUMP} [{answer.citations[0].n}]"


def test_a_long_limit_works_and_a_content_filter_is_named(scripted):
    filtered = [{"delta": {"content": PUMP}, "finish_reason": "content_filter"}]
    answer = scripted(filtered, max_new_tokens=4096)[0].ask("Where is the pump made?")
    assert answer.citations
    assert "content filter" in answer.notes[0]
