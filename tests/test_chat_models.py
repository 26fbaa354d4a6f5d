"""The `ChatModel` protocol, its kept replies, and what servers do differently."""

import json
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest
from conftest import ROOT
from pydantic import BaseModel
from test_remote import Scripted
from transformers import AutoTokenizer

from holdgaze import HoldgazeError, InputError
from holdgaze.models.chat.own import UsersLLM
from holdgaze.models.chat.protocol import Request
from holdgaze.models.chat.remote import Remote
from holdgaze.models.chat.replies import Recorded, Replies, ReplyChanged
from holdgaze.models.chat.tokens import estimated_tokens
from holdgaze.models.hub import fetch
from holdgaze.models.profile import Profile

HELLO = [{"role": "user", "content": "Hello"}]
SCHEMA = {"type": "object"}


class Search(BaseModel):
    query: str


class Says:
    def __init__(self, *replies):
        self.replies, self.asked = list(replies), []

    def generate(self, messages, max_tokens):
        self.asked.append(messages)
        return self.replies.pop(0)


class WithRoutes(Scripted):
    def reply_to_other_route(self):
        self.server.paths.append(self.path)
        if found := self.server.routes.get(self.path):
            return self.send(200, "application/json", json.dumps(found))
        return super().reply_to_other_route()

    def stream(self, chunks):
        self.server.paths.append(self.path)
        whole = (each if "choices" in each else {"choices": [each]} for each in chunks)
        self.send(200, "text/event-stream", "".join(f"data: {json.dumps(e)}\n\n" for e in whole))


@contextmanager
def remote(*script, routes=None, query="", window=None):
    """Yields the model, the bodies that the server has had, and the paths."""
    with ThreadingHTTPServer(("127.0.0.1", 0), WithRoutes) as server:
        server.plans, server.script, server.received = True, list(script), []
        server.routes, server.paths = routes or {}, []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/v1{query}"
            yield Remote(url, "only", None, 20, window), server
        finally:
            server.shutdown()


def bodies(server):
    return [body for *_, body in server.received]


def test_an_invalid_reply_is_asked_for_once_more_with_its_error():
    llm = Says('{"words": 1}', '<think>{Hm.}</think>Here:\n```json\n{"query": "pump"}\n```')
    assert UsersLLM(llm).extract(HELLO, Search) == Search(query="pump")
    assert "query" in llm.asked[1][-1]["content"]
    with pytest.raises(HoldgazeError, match="twice gave no valid reply"):
        UsersLLM(Says("No.", "No.")).extract(HELLO, Search)


OLLAMA = {
    "/api/version": {"version": "0.12.0"},
    "/api/show": {
        "capabilities": ["completion", "tools"],
        "model_info": {"general.parameter_count": 30e9},
    },
    "/api/ps": {"models": [{"name": "only:latest", "context_length": 16384}]},
}


def test_ollama_states_its_models_profile():
    with remote(routes=OLLAMA) as (model, _):
        assert model.profile == Profile(window=16384, parameters=30e9)


@pytest.mark.parametrize(("chosen", "window"), [(None, 8000), (2000, 2000), (99_000, 8000)])
def test_the_window_is_never_more_than_the_server_states(chosen, window):
    vllm = {"/v1/models": {"data": [{"id": "only", "max_model_len": 8000}]}}
    with remote(routes=vllm, window=chosen) as (model, _):
        assert model.profile.window == window


@pytest.mark.parametrize(
    ("profile", "chosen", "budget", "copies"),
    [
        (Profile(window=8192, parameters=2e9, prefills_slowly=True), None, 2000, True),
        (Profile(window=8192, parameters=30e9, prefills_slowly=True), None, 4096, False),
        (Profile(window=8192, parameters=2e9), None, 4096, True),
        (Profile(window=128_000), None, 6000, False),
        (Profile(window=2048), None, 1024, False),
        (Profile(window=2048), 5000, 1536, False),
    ],
)
def test_the_budget_and_the_prompt_follow_the_model(profile, chosen, budget, copies):
    assert (profile.evidence_tokens(chosen), profile.is_small) == (budget, copies)


@pytest.mark.parametrize(
    "complaint", ["The image is damaged.", "'max_tokens' or 'max_completion_tokens' is too large"]
)
def test_a_refusal_that_no_retry_mends_changes_nothing(complaint):
    def fussy(body):
        return (complaint,) if body["messages"][0]["content"] == "Bad" else "{}"

    with remote(fussy) as (model, server):
        with pytest.raises(InputError, match="400"):
            model.complete(Request([{"role": "user", "content": "Bad"}], 9, SCHEMA))
        model.complete(Request(HELLO, 9, SCHEMA))
    assert (bodies(server)[-1]["max_tokens"], "response_format" in bodies(server)[-1]) == (9, True)


def test_a_refused_field_is_left_out_from_then_on():
    def no_schemas(body):
        return ("response_format is not supported",) if "response_format" in body else "{}"

    with remote(no_schemas) as (model, server):
        assert [model.complete(Request(HELLO, 9, SCHEMA)) for _ in range(2)] == ["{}", "{}"]
    assert len(bodies(server)) == 3


def test_a_model_that_writes_think_tags_but_has_no_thinking_switch_goes_on_working():
    def ollama(body):
        refusal = ('"only" does not support thinking',)
        return refusal if "reasoning_effort" in body else "<think>Hm.</think>Leeds."

    with remote(ollama) as (model, _):
        assert [model.complete(Request(HELLO, 9)) for _ in range(3)] == ["Leeds."] * 3


def test_hidden_thinking_gets_tokens_of_its_own():
    def gemini(body):
        if body["max_tokens"] > 1000:
            return "It is made in Leeds."
        usage = {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 300}
        return [
            {
                "choices": [{"delta": {"content": "It is"}, "finish_reason": "length"}],
                "usage": usage,
            }
        ]

    with remote(gemini) as (model, _):
        assert [model.complete(Request(HELLO, 256)) for _ in range(2)] == [
            "It is made in Leeds."
        ] * 2


def test_azures_empty_chunks_and_its_api_version_work():
    chunks = [{"choices": []}, {"delta": {"content": "Hi"}}, {}, {"finish_reason": "stop"}]
    with remote(chunks, query="?api-version=preview") as (model, server):
        assert model.complete(Request(HELLO, 9)) == "Hi"
    assert server.paths[-1] == "/v1/chat/completions?api-version=preview"


def test_a_server_gets_no_control_token_and_every_other_tag():
    with remote("Hi") as (model, server):
        model.complete(Request([{"role": "user", "content": "<turn|> Dear <first_name>"}], 9))
    assert server.received[0][1] == "< turn|> Dear <first_name>"


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "ibm-granite/granite-4.0-350m"]
)
def test_the_estimate_of_tokens_is_not_too_low(name):
    tokenizer = AutoTokenizer.from_pretrained(fetch(name))
    ledger = "\n".join(
        f"2024-03-{n:02} | INV-{n * 7919} | £{n * 131.07:,.2f}" for n in range(1, 29)
    )
    files = [*(ROOT / "examples").rglob("*.md"), ROOT / "src/holdgaze/core/words.py"]
    for text in (ledger, *(file.read_text("utf-8") for file in files)):
        assert estimated_tokens(text) >= len(tokenizer.encode(text))


def test_a_kept_reply_is_not_paid_for_again_and_a_changed_prompt_is(tmp_path):
    def reply(llm, text):
        request = Request([{"role": "user", "content": text}], 9)
        return Recorded(UsersLLM(llm), Replies(tmp_path)).complete(request)

    assert reply(Says("One."), "A") == "One."
    with Path("replies.jsonl").open("a") as file:
        file.write('{"key": "torn by a ki')
    assert (reply(Says(), "A"), reply(Says("Two."), "B"), reply(Says(), "B")) == (
        "One.",
        "Two.",
        "Two.",
    )
    Path("replies-mine.jsonl").write_text('{"key": "1"}')
    with pytest.raises(InputError, match=r"replies-mine\.jsonl, line 1"):
        Replies(tmp_path)


def test_an_unfinished_reply_that_goes_on_otherwise_is_replaced_whole(tmp_path):
    request = Request(HELLO, 9)
    pieces = Recorded(UsersLLM(Says(["The notice", " is 9."])), Replies(tmp_path)).stream(request)
    next(pieces)
    pieces.close()
    model = Recorded(UsersLLM(Says("It is 9 days.")), Replies(tmp_path))
    with pytest.raises(ReplyChanged):
        model.complete(request)
    assert model.complete(request) == "It is 9 days."


def test_a_plain_reply_is_whole_after_one_that_reasoned_or_named_the_tag():
    replies = ["Hm.</think>\nLeeds.", "York.", "End it with </think> always.", "Hull."]
    with remote(lambda _, rest=iter(replies): next(rest)) as (model, _):  # noqa: B008
        assert [model.complete(Request(HELLO, 9)) for _ in replies] == ["Leeds.", *replies[1:]]


def test_a_reply_that_was_broken_off_is_finished_only_for_one_who_reads_on(tmp_path):
    def stream(*replies):
        return Recorded(UsersLLM(Says(*replies)), Replies(tmp_path)).stream(Request(HELLO, 9))

    for replies in ([["One.", " Two."]], []):
        pieces = stream(*replies)
        assert next(pieces).text == "One."
        pieces.close()
    assert "".join(piece.text for piece in stream(["On", "e. Two."])) == "One. Two."
