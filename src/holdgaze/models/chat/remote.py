"""A model behind an OpenAI-compatible server: Ollama, vLLM, llama.cpp or a hosted service."""

from contextlib import closing
from functools import cached_property
from typing import Any

import openai

from holdgaze.core.errors import HoldgazeError
from holdgaze.models.chat.protocol import ChatModel, Finish, Piece, Pieces, Request
from holdgaze.models.chat.reasoning import (
    END_THINK,
    REASONING_TOKENS,
    THINK,
    answer_in_whole,
    without_reasoning,
)
from holdgaze.models.chat.server import Server
from holdgaze.models.chat.tokens import without_known_controls
from holdgaze.models.profile import Profile

_TOO_LONG = "too long"
# What a server's complaint says, in lower case, for each thing that we can send otherwise.
_COMPLAINTS = {
    _TOO_LONG: ("too large", "context length", "context size", "maximum context"),
    "max_tokens": ("max_tokens",),  # OpenAI's reasoning models know only the newer name
    "temperature": ("temperature",),
    "reasoning_effort": ("reasoning", "think"),  # Ollama: "… does not support thinking"
    "stream_options": ("stream_options", "include_usage"),
    "response_format": ("response_format", "json_schema"),
    "system": ("system",),
}
_FINISHES: dict[str, Finish] = {"length": "length", "content_filter": "content_filter"}


class Remote(ChatModel):
    """Servers differ in what they accept, and models in whether they reason. It learns both."""

    def __init__(
        self, base_url: str, model: str | None, key: str | None, timeout: float, window: int | None
    ) -> None:
        self._server = Server(base_url, key, timeout)
        self.name, self.engine = model or self._server.only_model(), self._server.url
        self._window = window
        self._reasons = False
        self._template_opens_reasoning: bool | None = None  # until a reply shows it
        self._refused: set[str] = set()

    @cached_property
    def profile(self) -> Profile:  # type: ignore[override]
        """Ask on first use, so that `serve` can start before the LLM's server does."""
        return self._server.describe(self.name, self._window)

    def stream(self, request: Request) -> Pieces:
        """Ask a second time if reasoning that we did not know of has taken the reply's tokens."""
        had_budget, sent = self._reasons, ""
        with closing(self._answer(request)) as pieces:
            for piece in pieces:
                sent += piece.text
                yield Piece(piece.text)
        finish = piece.finish
        if finish == "length" and self._reasons and not had_budget:
            *again, last = self._answer(request)
            if (whole := "".join(each.text for each in (*again, last))).startswith(sent):
                yield Piece(whole[len(sent) :])
                sent, finish = whole, last.finish
        if finish == "length" and self._reasons and not sent:
            raise HoldgazeError(
                f"{self.name} spent all its tokens on reasoning. Raise the max_new_tokens "
                "setting, or switch its reasoning off on the server."
            )
        yield Piece("", finish)

    def _answer(self, request: Request) -> Pieces:
        had_budget = self._reasons
        if self._template_opens_reasoning is False and not request.schema:
            yield from without_reasoning(self._pieces(request))
            return
        # Only a reply's end shows whether it began with reasoning, so it is not streamed.
        *pieces, last = self._pieces(request)
        reply = "".join(piece.text for piece in pieces)
        will_be_redone = self._reasons and not had_budget
        is_all_reasoning = self._template_opens_reasoning and END_THINK not in reply
        is_void = last.finish == "length" and (will_be_redone or is_all_reasoning)
        yield Piece("" if is_void else answer_in_whole(reply), last.finish)

    def _pieces(self, request: Request) -> Pieces:
        received, finish = "", None
        with self._server.asking(), self._open(request) as chunks:
            for chunk in chunks:
                self._reasons |= _counts_hidden_tokens(chunk.usage)
                for choice in (chunk.choices or ())[:1]:
                    finish = choice.finish_reason or finish
                    if not (delta := choice.delta):  # Azure's content filter sends such chunks
                        continue
                    extra = delta.model_extra or {}
                    self._reasons |= bool(extra.get("reasoning") or extra.get("reasoning_content"))
                    received += delta.content or ""
                    yield Piece(delta.content or "")
            if not finish:
                raise ConnectionError("it ended with no finish reason")
        self._learn_from(received, request, was_cut=finish == "length")
        yield Piece("", _FINISHES.get(finish, "stop"))

    def _learn_from(self, reply: str, request: Request, *, was_cut: bool) -> None:
        opens, closes = reply.lstrip().startswith(THINK), answer_in_whole(reply) != reply.strip()
        # OpenAI's and Gemini's models hide their reasoning: a reply is cut far short of its limit.
        is_cut_short = was_cut and self.count_tokens(reply) < request.max_tokens / 2
        self._reasons |= opens or closes or is_cut_short
        if not request.schema and (closes or not was_cut):
            self._template_opens_reasoning = self._template_opens_reasoning or (
                closes and not opens
            )

    def _open(self, request: Request) -> Any:
        """Work round what the server refuses. Remember that only if it named the cause."""
        avoided, named = set(self._refused), set()
        first_error = None
        while True:
            body = self._body(request, avoided)
            try:
                chunks = self._server.client.chat.completions.create(**body)
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                first_error = first_error or error
                complaint = str(error).lower()
                causes = [
                    name
                    for name, signs in _COMPLAINTS.items()
                    if any(s in complaint for s in signs)
                ]
                if _TOO_LONG in causes:  # it names max_tokens too, but not to refuse the field
                    causes = [_TOO_LONG]
                remedies = [
                    name
                    for name in (*causes, "response_format")
                    if self._body(request, avoided | {name}) != body
                ]
                if not remedies:
                    raise first_error from None
                avoided.add(remedies[0])
                named.update({remedies[0]}.intersection(causes) - {_TOO_LONG})
            else:
                self._refused |= named
                return chunks

    def _body(self, request: Request, avoided: set[str]) -> dict[str, Any]:
        messages = [*map(without_known_controls, request.messages)]
        if "system" in avoided and messages[0]["role"] == "system":
            messages[:2] = [_joined(*messages[:2])]
        tokens = request.max_tokens + (REASONING_TOKENS if self._reasons else 0)
        if _TOO_LONG in avoided:  # vLLM wants the prompt and the reply to fit its window
            tokens = max(min(tokens, self.profile.window - self.prompt_tokens(messages)), 1)
        fields: dict[str, Any] = {
            "max_completion_tokens" if "max_tokens" in avoided else "max_tokens": tokens,
            "temperature": 0,
            "stream_options": {"include_usage": True},
        }
        if self._reasons:
            fields["reasoning_effort"] = "low"
        if request.schema:
            schema = {"name": "reply", "strict": True, "schema": request.schema}
            fields["response_format"] = {"type": "json_schema", "json_schema": schema}
        kept = {name: value for name, value in fields.items() if name not in avoided}
        return {"model": self.name, "messages": messages, "stream": True, **kept}


def _counts_hidden_tokens(usage: Any) -> bool:
    """Tell whether the server billed for reasoning. Gemini shows that only in the total."""
    if not usage:
        return False
    shown = (usage.prompt_tokens or 0) + (usage.completion_tokens or 0)
    details = usage.completion_tokens_details
    return (usage.total_tokens or 0) > shown or bool(details and details.reasoning_tokens)


def _joined(system: dict[str, Any], user: dict[str, Any]) -> dict[str, Any]:
    if isinstance(user["content"], str):
        return user | {"content": f"{system['content']}\n\n{user['content']}"}
    return user | {"content": [{"type": "text", "text": system["content"]}, *user["content"]]}
