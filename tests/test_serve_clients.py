"""The official `openai` and `mcp` clients, against running servers."""

import os
import sys
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import anyio
import mcp
import numpy as np
import openai
import pytest
from conftest import noise, text_index
from serving import DESCALE, key_of, serving

from holdgaze.core.language import refusal
from holdgaze.core.pictures import data_url
from holdgaze.core.settings import override
from holdgaze.models import catalogue
from holdgaze.server.chat import Conversation, Message

pytestmark = pytest.mark.slow

QUESTION = "How often should I descale the kettle?"


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "kettle.md").write_text(f"# Care\n{DESCALE}\n# Lid\nThe lid is red.")
    for year, revenue in ((2022, 40), (2023, 55)):
        (folder / f"{year}.txt").write_text(f"In {year} the revenue was {revenue} million euros.")
    index = text_index(folder / ".index", verifier="google/flan-t5-base")
    index.sync(folder)
    return index


def client_of(http):
    return openai.OpenAI(base_url=f"{http.base_url}/v1", api_key=key_of(http), max_retries=0)


@pytest.fixture(scope="module")
def client(kb):
    with serving(kb.settings) as http:
        yield client_of(http)


def said(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def test_a_chat_is_answered_with_citations_streamed_or_not(client, kb):
    (model,) = client.models.list()
    tools = [{"type": "function", "function": {"name": "weather"}}]
    system = {"role": "system", "content": "You are helpful."}
    whole = client.chat.completions.create(
        model=model.id, messages=[system, *said(QUESTION)], tools=tools, temperature=0.7
    )
    (choice,) = whole.choices
    (cited,) = (each.url_citation for each in choice.message.annotations)
    assert (choice.finish_reason, choice.message.tool_calls) == ("stop", None)
    assert "six weeks" in choice.message.content[cited.start_index : cited.end_index]
    assert (cited.title, parse_qs(urlsplit(cited.url).fragment)["quote"]) == (
        "kettle.md",
        [DESCALE],
    )
    tokenizer = catalogue.generator("google/flan-t5-base").tokenizer
    assert whole.usage.completion_tokens == len(tokenizer.tokenize(choice.message.content))
    assert whole.usage.prompt_tokens > len(tokenizer.tokenize(QUESTION + DESCALE))

    with client.chat.completions.stream(
        model=model.id,
        messages=said([{"type": "text", "text": QUESTION}]),
        stream_options={"include_usage": True},
    ) as stream:
        streamed = stream.get_final_completion()
    message = streamed.choices[0].message
    assert (message.content, message.annotations) == (
        choice.message.content,
        choice.message.annotations,
    )
    assert streamed.usage == whole.usage


def test_a_follow_up_is_answered_and_an_unverified_answer_is_never_sent(client):
    def streamed(*texts):
        chunks = client.chat.completions.create(
            model="holdgaze", messages=said(*texts), stream=True
        )
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    assert "55" in streamed("Where is the revenue reported?", "", "How high was it in 2023?")
    assert streamed("What does the kettle cost?") == refusal("en", ["What does the kettle cost?"])


def test_a_picture_is_read_and_a_clients_chore_needs_no_index(kb, tiny):
    settings = override(kb.settings, model=tiny("idefics3"), verifier="none", threshold=0)
    photo = {"type": "image_url", "image_url": {"url": data_url(noise(0), 200)}}

    def complete(http, content):
        completions = client_of(http).chat.completions
        return completions.create(model="holdgaze", messages=said(content), max_tokens=3)

    with serving(settings) as http:
        seen = complete(http, [photo, {"type": "text", "text": QUESTION}])
        assert seen.usage.prompt_tokens > complete(http, QUESTION).usage.prompt_tokens
        assert seen.choices[0].finish_reason == "length"
    with serving(override(settings, index="nowhere")) as http:
        (title,) = complete(http, "### Task:\nGenerate a concise title for the chat.").choices
        assert (bool(title.message.content), title.message.annotations) == (True, [])
        with pytest.raises(openai.BadRequestError, match="There is no index"):
            complete(http, QUESTION)


@pytest.mark.parametrize(
    ("question", "keeps"),
    [
        ("Where does it live?", True),
        ("And the red one?", True),
        (QUESTION, False),
        ("Could you tell me when the office opens?", False),
    ],
)
def test_an_earlier_photo_is_kept_only_for_a_question_that_may_be_about_it(question, keeps):
    photo = [{"type": "image_url", "image_url": {"url": "data:"}}]
    messages = [Message(**each) for each in said(photo, "A fox.", question)]
    assert Conversation.of(messages).urls == ["data:"] * keeps


def test_a_question_behind_open_webuis_own_context_is_no_chore():
    wrapped = f"### Task:\nRespond to the user query using…\n<context>Tea.</context>\n\n{QUESTION}"
    conversation = Conversation.of([Message(role="user", content=wrapped)])
    assert (conversation.question, conversation.is_chore) == (QUESTION, False)


def test_a_file_that_disagrees_is_cited_for_its_own_version(client, kb, folder):
    (folder / "old.md").write_text("# Kettle\nDescale the kettle every four months.")
    kb.sync(folder)
    try:
        reply = client.chat.completions.create(model="holdgaze", messages=said(QUESTION))
    finally:
        kb.remove(folder)
    message = reply.choices[0].message
    cited = {
        each.title: message.content[each.start_index : each.end_index]
        for each in (annotation.url_citation for annotation in message.annotations)
    }
    assert "six weeks" in cited["kettle.md"]
    assert "four months" in cited["old.md"]


def test_embeddings_are_those_of_the_index(client, kb):
    texts = ["a kettle", "ein Wasserkocher"]
    expected = catalogue.text_embedder(kb.status().embedder).passages(texts)
    for form in ("float", openai.omit):  # the client's default is base64
        got = client.embeddings.create(model="holdgaze", input=texts, encoding_format=form)
        np.testing.assert_allclose([each.embedding for each in got.data], expected, atol=1e-6)
    for wrong in ({"input": "word " * 600}, {"input": [[1, 2]]}, {"input": "a", "dimensions": 3}):
        with pytest.raises(openai.BadRequestError):
            client.embeddings.create(model="holdgaze", **wrong)


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        ({"model": "gpt-4o"}, 404, "Ask for holdgaze"),
        ({"messages": []}, 400, "messages"),
        ({"messages": said(" ")}, 400, "empty"),
        ({"messages": said("a" * 9000)}, 413, "Shorten"),
        ({"messages": said([{"type": "input_audio"}])}, 400, "input_audio"),
        (
            {"messages": said([{"type": "image_url", "image_url": "data:;base64,YQ"}])},
            400,
            "picture",
        ),
        ({"n": 2}, 400, "n:"),
    ],
)
def test_what_a_retry_cannot_mend_is_a_4xx_even_when_streamed(client, request_, status, cause):
    usual = {"model": "holdgaze", "messages": said(QUESTION), "stream": True}
    with pytest.raises(openai.APIStatusError) as raised:
        client.chat.completions.create(**usual | request_)
    assert (raised.value.status_code, raised.value.type) == (status, "invalid_request_error")
    assert cause in raised.value.body["message"]


def test_an_mcp_client_searches_reads_and_asks(kb):
    command = mcp.StdioServerParameters(
        command=sys.executable,
        args=["-m", "holdgaze", "mcp", "--index", str(kb.settings.index)],
        env=os.environ | {"HOLDGAZE_RERANKER": "none", "HOLDGAZE_MODEL": "google/flan-t5-base"},
    )
    noise(0).save("private.png")

    async def converse():
        async with mcp.Client(command) as client:

            async def call(tool, **arguments):
                return (await client.call_tool(tool, arguments)).structured_content

            assert {tool.name for tool in (await client.list_tools()).tools} == {
                "search",
                "ask",
                "check",
                "extract",
                "read",
            }
            (claim,) = (await call("check", text=DESCALE))["claims"]
            assert claim["status"] == "stated"
            assert (await client.call_tool("extract", {"columns": {}})).is_error
            (hit,) = (await call("search", query="descale", k=1))["hits"]
            passages = (await call("read", id=hit["id"]))["passages"]
            assert [each["text"] for each in passages] == [hit["text"], "Lid\nThe lid is red."]
            reports = []

            async def note(progress, total, message):
                reports.append(message)

            asked = await client.call_tool("ask", {"question": QUESTION}, progress_callback=note)
            assert asked.structured_content["citations"][0]["quote"] == DESCALE
            assert asked.structured_content["answer"] in reports
            refused = await client.call_tool(
                "search", {"image": str(Path("private.png").resolve())}
            )
            assert (refused.is_error, "not in the index" in refused.content[0].text) == (True, True)

    anyio.run(converse)
