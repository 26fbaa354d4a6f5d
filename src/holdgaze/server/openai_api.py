"""OpenAI's routes for models, chat and embeddings."""

import base64
import time
import uuid
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from holdgaze.core.errors import InputError, NotFoundError
from holdgaze.core.jobs import Emit
from holdgaze.core.records import Usage
from holdgaze.core.settings import DEFAULT_EMBEDDER
from holdgaze.core.words import valid_unicode
from holdgaze.models import catalogue
from holdgaze.server.chat import Conversation, Message, annotations, caution
from holdgaze.server.chores import plain_reply
from holdgaze.server.data_urls import pictures_in
from holdgaze.server.service import Served, Service
from holdgaze.server.streams import server_sent

router = APIRouter(prefix="/v1", tags=["OpenAI"])
MODEL = "holdgaze"
_LISTING = {"id": MODEL, "object": "model", "created": int(time.time()), "owned_by": "holdgaze"}
_Input = Annotated[str, Field(min_length=1, max_length=100_000)]


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ResponseFormat(BaseModel):
    type: str = "text"


class ChatRequest(BaseModel):
    """Other fields, such as `temperature` and `tools`, are ignored."""

    model: str = MODEL
    messages: list[Message] = Field(min_length=1, max_length=1000, fail_fast=True)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    n: Literal[1] | None = None
    response_format: ResponseFormat | None = None


class EmbeddingRequest(BaseModel):
    model: str = MODEL
    input: Annotated[list[_Input], Field(min_length=1, max_length=2048)] | _Input
    encoding_format: Literal["float", "base64"] | None = None
    dimensions: int | None = None


@router.get("/models")
async def models() -> dict[str, Any]:
    return {"object": "list", "data": [_LISTING]}


@router.get("/models/{name}")
async def model(name: str) -> dict[str, Any]:
    _require_model(name)
    return _LISTING


@router.post("/chat/completions", responses={200: {"content": {"text/event-stream": {}}}})
async def chat(body: ChatRequest, request: Request, service: Served) -> Any:
    """Answer the last user message from the files. Citations are `url_citation` annotations."""
    _require_model(body.model)
    conversation = Conversation.of(body.messages)
    if body.response_format and body.response_format.type != "text" and not conversation.is_chore:
        raise InputError("An answer is text. Leave out response_format, or use /api/ask for JSON.")
    assistant = service.assistant_for(body.max_completion_tokens or body.max_tokens)
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": MODEL}
    chunk = head | {"object": "chat.completion.chunk"}

    def work(emit: Emit) -> dict[str, Any]:
        def send(finish: str | None = None, **delta: Any) -> None:
            emit(chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

        if conversation.is_chore:
            text, usage = plain_reply(
                valid_unicode(conversation.question), assistant._models(assistant.settings)
            )
            send(role="assistant", content=text)
            cited = []
        else:
            pictures, history = pictures_in(conversation.urls), conversation.history
            stream = assistant.stream(conversation.question, image=pictures, history=history)
            send(role="assistant", content="")
            for piece in stream:
                send(content=piece)
            service.audit("was answered from", (answer := stream.answer).to_dict())
            text, usage = answer.answer + caution(answer), answer.usage
            cited = annotations(answer, _page_url(request))
            send(content=caution(answer), annotations=cited)
        send(finish := "length" if usage.was_cut else "stop")
        if body.stream_options and body.stream_options.include_usage:
            emit(chunk | {"choices": [], "usage": _counted(usage)})
        message = {"role": "assistant", "content": text, "refusal": None, "annotations": cited}
        choice = {"index": 0, "message": message, "finish_reason": finish, "logprobs": None}
        return head | {"object": "chat.completion", "choices": [choice], "usage": _counted(usage)}

    job = service.generate(request, work)
    return await (server_sent(job) if body.stream else job.result())


@router.post("/embeddings")
async def embeddings(body: EmbeddingRequest, service: Served) -> dict[str, Any]:
    """Unit vectors from the index's text embedder, as it embeds passages."""
    return await service.lanes.embedding.run(lambda: _embedded(body, service))


def _embedded(body: EmbeddingRequest, service: Service) -> dict[str, Any]:
    manifest = service.index._store.manifest()
    name = manifest.passage_encoder if manifest else service.settings.embedder or DEFAULT_EMBEDDER
    if body.model != name:
        _require_model(body.model)
    embedder = catalogue.text_embedder(name)
    if body.dimensions not in (None, embedder.width):
        raise InputError(f"{name} gives {embedder.width} dimensions. Leave out `dimensions`.")
    texts = [body.input] if isinstance(body.input, str) else body.input
    counts = [*map(embedder.count_tokens, texts)]
    if max(counts) > embedder.window:
        raise InputError(
            f"An input has {max(counts)} tokens, and {name} reads {embedder.window}. Split it."
        )
    vectors = [
        base64.b64encode(vector.astype("<f4").tobytes()).decode()
        if body.encoding_format == "base64"
        else vector.tolist()
        for vector in embedder.passages(texts)
    ]
    data = [{"object": "embedding", "index": at, "embedding": v} for at, v in enumerate(vectors)]
    usage = {"prompt_tokens": sum(counts), "total_tokens": sum(counts)}
    return {"object": "list", "model": name, "data": data, "usage": usage}


def _page_url(request: Request) -> str:
    """Behind a proxy, the page may be under a path of its own."""
    prefix = quote(request.headers.get("x-forwarded-prefix", "").strip("/"))
    return f"{request.base_url}{prefix}{'/' * bool(prefix)}"


def _require_model(name: str) -> None:
    if name != MODEL:
        raise NotFoundError(f"There is no model {name[:80]} here. Ask for {MODEL}.")


def _counted(usage: Usage) -> dict[str, int]:
    return {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.reply_tokens,
        "total_tokens": usage.prompt_tokens + usage.reply_tokens,
    }
