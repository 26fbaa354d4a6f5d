"""A model behind an OpenAI-compatible server: Ollama, vLLM or llama.cpp."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import Any
from urllib.parse import urlsplit

import openai
from rapidfuzz import fuzz

from holdgaze.errors import HoldgazeError, InputError, first_line
from holdgaze.models.generator import Access, Generator, Reading
from holdgaze.pictures import data_url
from holdgaze.prompt import Prompt
from holdgaze.stopping import stop_if_asked

_RETRIES = 3
_CHOICE_TOKENS = 64
# The server's tokenizer is not known. These are low enough for any script, and for Qwen's pictures.
_BYTES_A_TOKEN = 3
_PIXELS_A_TOKEN = 28 * 28
# Servers read control tokens in a message, so whatever could be one is broken up.
_CONTROL = re.compile(r"<(?=[^\s<>]{1,40}>)|\[(?=/?[A-Z_]{3,}\])")
_THINKING = re.compile(r"\A\s*<think>.*?(</think>|\Z)", re.DOTALL)


class Remote(Generator):
    access = Access.TEXT
    sees_pictures = True  # only the server can say otherwise
    writes_sentences = True
    follows_instructions = True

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
        # With no key of ours, the client would send the user's OpenAI key to this server.
        self.client = openai.OpenAI(
            base_url=self._url, api_key=key or "none", timeout=timeout, max_retries=_RETRIES
        )
        self.name = model or self._only_model()

    def reading(self, picture_size: int) -> "RemoteReading":
        return RemoteReading(self, picture_size)

    def count_tokens(self, text: str) -> int:
        return math.ceil(len(text.encode()) / _BYTES_A_TOKEN)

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
                raise InputError(f"{refusal} Set HOLDGAZE_REMOTE_KEY.") from error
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


class RemoteReading(Reading):
    generator: Remote

    def __init__(self, generator: Remote, picture_size: int) -> None:
        super().__init__(generator)
        self._picture_size = picture_size

    def length(self, prompt: Prompt) -> int:
        """An estimate. It matters because Ollama cuts a long prompt without a word."""
        text = self.generator.count_tokens("".join(segment.text for segment in prompt))
        pictures = sum(bool(each.picture) for each in prompt) * self._picture_size**2
        return text + math.ceil(pictures / _PIXELS_A_TOKEN)

    def choose(self, prompt: Prompt, options: Sequence[str]) -> int:
        """A schema holds the server to the options. Where it can't, the nearest one is taken."""
        choice = {"type": "string", "enum": list(options)}
        schema = {"type": "object", "properties": {"choice": choice}, "required": ["choice"]}
        strict = {
            "name": "choice",
            "strict": True,
            "schema": schema | {"additionalProperties": False},
        }
        try:
            form = {"type": "json_schema", "json_schema": strict}
            reply = "".join(self.reply(prompt, _CHOICE_TOKENS, response_format=form))
        except InputError:  # it refuses schemas
            reply = "".join(self.reply(prompt, _CHOICE_TOKENS))
        with suppress(ValueError, LookupError, TypeError):
            reply = str(json.loads(reply)["choice"])
        named = (re.search(rf"(?i)(?<!\w){re.escape(each)}(?!\w)", reply) for each in options)
        if places := [(each.start(), -each.end(), at) for at, each in enumerate(named) if each]:
            return min(places)[-1]
        likeness = [fuzz.WRatio(reply.lower(), option.lower()) for option in options]
        return likeness.index(max(likeness))

    def reply(self, prompt: Prompt, max_new_tokens: int, **request: Any) -> Iterator[str]:
        received, sent, finish = "", 0, None
        with (
            self.generator.asking(),
            self.generator.client.chat.completions.create(
                model=self.generator.name,
                messages=[{"role": "user", "content": self._content(prompt)}],
                max_tokens=max_new_tokens,
                temperature=0,
                stream=True,
                **request,
            ) as chunks,
        ):
            for choice in (chunk.choices[0] for chunk in chunks if chunk.choices):
                stop_if_asked()
                received += choice.delta.content or ""
                finish = choice.finish_reason or finish
                text = _THINKING.sub("", received).strip()
                if len(text) > sent and not "<think>".startswith(text):
                    yield text[sent:]
                    sent = len(text)
            if not finish:
                raise ConnectionError("it ended with no finish reason")
        self.was_cut = finish == "length"

    def _content(self, prompt: Prompt) -> Any:
        parts: list[dict[str, Any]] = []
        for is_text, run in groupby(prompt, lambda segment: segment.picture is None):
            if is_text:
                text = _CONTROL.sub(r"\g<0> ", "".join(segment.text for segment in run))
                parts.append({"type": "text", "text": text})
            else:
                urls = (data_url(each.picture, self._picture_size) for each in run if each.picture)
                parts += [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        return parts if len(parts) > 1 else parts[0]["text"]
