"""A model behind an OpenAI-compatible server: Ollama, vLLM or llama.cpp."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import openai

from holdgaze.core.errors import HoldgazeError, InputError, first_line
from holdgaze.core.hosts import is_local_url
from holdgaze.core.prompt import Prompt
from holdgaze.models.messages import (
    END_OF_REASONING,
    REASONING,
    ChatGenerator,
    ChatReading,
    messages,
    object_schema,
    without_reasoning,
)

_RETRIES = 3
_REASONING_TOKENS = 4096  # on top of the answer's own


class Remote(ChatGenerator):
    """Servers differ in what they accept, and models in whether they reason. It learns both."""

    sees_pictures = True  # only the server can say otherwise
    opens_reasoning: bool | None = None

    def __init__(
        self, base_url: str, model: str | None, key: str | None, timeout: float, window: int
    ) -> None:
        address = urlsplit(base_url)
        if address.scheme not in ("http", "https") or not address.hostname or address.username:
            raise InputError(
                "The base URL is not like http://localhost:11434/v1. Correct it, and give any key "
                "in HOLDGAZE_REMOTE_KEY."
            )
        self.window, self._timeout = window, timeout
        self._url = base_url if address.path.strip("/") else f"{base_url.rstrip('/')}/v1"
        key = key or "none"  # or the client would send the user's OpenAI key
        is_openai = (address.scheme, address.hostname) == ("https", "api.openai.com")
        is_local = is_local_url(base_url)
        http = openai.DefaultHttpxClient(
            trust_env=not is_local,  # HTTP_PROXY and the like
            verify=ssl.create_default_context() if is_local else True,  # SSL_CERT_FILE still counts
            follow_redirects=False,  # which would take the prompt wherever the server says
            event_hooks={"request": [] if is_openai else [partial(_set_own_headers, key)]},
        )
        self.client = openai.OpenAI(
            base_url=self._url, api_key=key, timeout=timeout, max_retries=_RETRIES, http_client=http
        )
        self.reasons = False
        self.refused: set[str] = set()  # fields of a request
        self.name = model or self._only_model()

    def reading(self, picture_size: int) -> "RemoteReading":
        return RemoteReading(self, picture_size)

    def _only_model(self) -> str:
        with self.asking():
            names = [model.id for model in self.client.models.list()]
        if len(names) != 1:
            offered = ", ".join(names[:10]) or "no models"
            raise InputError(f"{self._url} offers {offered}. Name one with --model.")
        return names[0]

    @contextmanager
    def asking(self) -> Iterator[None]:
        try:
            yield
        except openai.APITimeoutError as error:
            raise HoldgazeError(
                f"{self._url} was silent for {self._timeout:g} s. Raise the remote_timeout setting."
            ) from error
        except openai.APIConnectionError as error:
            raise HoldgazeError(
                f"{self._url} can't be reached. Start the server, or correct the base URL."
            ) from error
        except openai.APIStatusError as error:
            body = error.body
            said = body.get("message") or body.get("detail") if isinstance(body, dict) else body
            reason = " ".join(str(said).split())[:200]
            refusal = f"{self._url} answered {error.status_code} ({reason})."
            if error.status_code in (401, 403):
                raise InputError(
                    f"{refusal} Set HOLDGAZE_REMOTE_KEY. A base_url in holdgaze.toml gets that "
                    "key only after: holdgaze allow"
                ) from error
            if error.response.has_redirect_location:
                raise InputError(
                    f"{self._url} redirects to {error.response.headers['location'][:200]!r}, which "
                    "is not followed. If you trust that server, make it the base URL."
                ) from error
            if error.status_code in (400, 404, 422):
                raise InputError(
                    f"{refusal} Check the base URL and --model, that the model takes any picture "
                    "that you gave, and the remote_window setting."
                ) from error
            raise HoldgazeError(f"{refusal} See the server's log, and try again.") from error
        except Exception as error:  # a stream that breaks raises the HTTP library's own errors
            raise HoldgazeError(
                f"The reply of {self._url} broke off ({first_line(error)}). See the server's log."
            ) from error


def _set_own_headers(key: str, request: Any) -> None:
    """Replace every header: the client fills them from OPENAI_ variables, meant for OpenAI."""
    request.headers.clear()
    request.headers["Host"] = request.url.netloc.decode()
    request.headers["Authorization"] = f"Bearer {key}"
    request.headers["User-Agent"] = "holdgaze"
    request.headers["Accept"] = "application/json"
    if request.content:
        request.headers["Content-Type"] = "application/json"
        request.headers["Content-Length"] = str(len(request.content))


class RemoteReading(ChatReading):
    generator: Remote

    def json_reply(self, prompt: Prompt, fields: dict[str, Any], max_new_tokens: int) -> str:
        schema = {"name": "reply", "strict": True, "schema": object_schema(fields)}
        form = {"type": "json_schema", "json_schema": schema}
        reply = "".join(self.reply(prompt, max_new_tokens, response_format=form))
        return reply.rpartition(END_OF_REASONING)[2].strip()

    def reply(self, prompt: Prompt, max_new_tokens: int, **fields: Any) -> Iterator[str]:
        remote, is_empty = self.generator, True
        had_budget = remote.reasons
        pieces = self._pieces(prompt, max_new_tokens, fields)
        for piece in without_reasoning(pieces, opens_reasoning=bool(remote.opens_reasoning)):
            is_empty = False
            yield piece
        if is_empty and remote.reasons and self.was_cut:
            if had_budget:
                raise HoldgazeError(
                    f"{remote.name} spent all its tokens on reasoning. Raise the max_new_tokens "
                    "setting, or switch its reasoning off on the server."
                )
            yield from self.reply(prompt, max_new_tokens, **fields)

    def _pieces(self, prompt: Prompt, max_new_tokens: int, fields: dict[str, Any]) -> Iterator[str]:
        remote, received, finish = self.generator, "", None
        with remote.asking(), self._stream(prompt, max_new_tokens, fields) as chunks:
            for choice in (chunk.choices[0] for chunk in chunks if chunk.choices):
                extra = choice.delta.model_extra or {}
                remote.reasons |= bool(extra.get("reasoning") or extra.get("reasoning_content"))
                finish = choice.finish_reason or finish
                received += choice.delta.content or ""
                yield choice.delta.content or ""
            if not finish:
                raise ConnectionError("it ended with no finish reason")
        self.was_cut, self.was_filtered = finish == "length", finish == "content_filter"
        opens, closes = received.lstrip().startswith(REASONING), END_OF_REASONING in received
        # OpenAI's models hide their reasoning: all that shows is a reply cut before it began.
        remote.reasons |= opens or closes or (self.was_cut and not received)
        if closes or not self.was_cut:
            remote.opens_reasoning = closes and not opens

    def _stream(self, prompt: Prompt, max_new_tokens: int, fields: dict[str, Any]) -> Any:
        """A field that the server refuses is left out, now and from then on."""
        remote = self.generator
        # Ollama knows only the older name, and OpenAI's reasoning models only the newer.
        limit = "max_completion_tokens" if "max_tokens" in remote.refused else "max_tokens"
        wanted = max_new_tokens + _REASONING_TOKENS * remote.reasons
        request = {limit: wanted, "temperature": 0, **fields}
        if remote.reasons:
            request["reasoning_effort"] = "low"
        if "length" in remote.refused:  # vLLM wants prompt and reply to fit its window
            request[limit] = self.room(prompt, wanted)
        request = {name: value for name, value in request.items() if name not in remote.refused}
        try:
            said: Any = messages(
                prompt, self.picture_size, has_system="system" not in remote.refused
            )
            return remote.client.chat.completions.create(
                model=remote.name, messages=said, stream=True, **request
            )
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            complaint = str(error).lower()
            named = [name for name in ("length", *request, "system") if name in complaint]
            untried = [name for name in (*named, *fields) if name not in remote.refused]
            if not untried:
                raise
            remote.refused.add(untried[0])
            return self._stream(prompt, max_new_tokens, fields)
