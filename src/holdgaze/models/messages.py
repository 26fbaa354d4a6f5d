"""Generators that take chat messages and give only text, with no tokenizer at hand."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from rapidfuzz import fuzz

from holdgaze.core.pictures import data_url
from holdgaze.core.prompt import Kind, Prompt
from holdgaze.core.stopping import stop_if_asked
from holdgaze.models.generator import Access, Generator, Reading, Skill
from holdgaze.models.protocols import LLM

END_OF_REASONING = "</think>"
REASONING = "<think>"
_CHOICE_TOKENS, _JSON_TOKENS = 64, 96
_USUAL_WINDOW = 4096
# These are low enough for any script, and for Qwen's pictures.
_BYTES_A_TOKEN = 3
_PIXELS_A_TOKEN = 28 * 28
# Engines read control tokens in a message, so whatever could be one is broken up.
_CONTROL = re.compile(
    r"<(?=[|｜]|/?(?:s|[be]os|think|image|img|[a-z]+_[a-z_]+)>)|\[(?=/?(?:INST|IMG|[A-Z]+_[A-Z_]+)\])"
)


def messages(prompt: Prompt, picture_size: int, *, has_system: bool = True) -> list[dict[str, Any]]:
    """In OpenAI's format: the system message, if there is one, and the user's."""
    apart = [segment for segment in prompt if has_system and segment.kind is Kind.SYSTEM]
    system = "".join(segment.text for segment in apart).strip()
    parts: list[dict[str, Any]] = []
    said = (segment for segment in prompt if segment not in apart)
    for is_text, run in groupby(said, lambda segment: segment.picture is None):
        if is_text:
            text = _CONTROL.sub(r"\g<0> ", "".join(segment.text for segment in run))
            parts.append({"type": "text", "text": text})
        else:
            urls = (data_url(each.picture, picture_size) for each in run if each.picture)
            parts += [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    user = {"role": "user", "content": parts if len(parts) > 1 else parts[0]["text"]}
    return [{"role": "system", "content": system}, user] if system else [user]


def without_reasoning(pieces: Iterable[str], *, opens_reasoning: bool = False) -> Iterator[str]:
    """The reply less its `<think>` block, with no white space at either end.

    `opens_reasoning` is for a chat template that writes the opening tag itself.
    """
    received, sent = REASONING * opens_reasoning, 0
    for piece in pieces:
        stop_if_asked()
        received += piece
        text = received.strip()
        if REASONING.startswith(text[: len(REASONING)]):
            text = text.partition(END_OF_REASONING)[2].strip()
        if len(text) > sent:
            yield text[sent:]
            sent = len(text)


class ChatGenerator(Generator):
    access = Access.TEXT
    skill = Skill.INSTRUCTIONS

    def count_tokens(self, text: str) -> int:
        return math.ceil(len(text.encode()) / _BYTES_A_TOKEN)


class ChatReading(Reading):
    def __init__(self, generator: Generator, picture_size: int) -> None:
        super().__init__(generator)
        self.picture_size = picture_size

    def length(self, prompt: Prompt) -> int:
        """An estimate. It matters because Ollama cuts a long prompt without a word."""
        text = self.generator.count_tokens("".join(segment.text for segment in prompt))
        pictures = sum(bool(each.picture) for each in prompt) * self.picture_size**2
        return text + math.ceil(pictures / _PIXELS_A_TOKEN)

    def choose(self, prompt: Prompt, options: Sequence[str]) -> int:
        """A schema holds the model to the options. Where it can't, the nearest one is taken."""
        choice = {"type": "string", "enum": list(options)}
        reply = self.json_reply(prompt, {"choice": choice}, _CHOICE_TOKENS)
        with suppress(ValueError, LookupError, TypeError):
            reply = str(json.loads(reply)["choice"])
        named = (re.search(rf"(?i)(?<!\w){re.escape(each)}(?!\w)", reply) for each in options)
        if places := [(each.start(), -each.end(), at) for at, each in enumerate(named) if each]:
            return min(places)[-1]
        likeness = [fuzz.WRatio(reply.lower(), option.lower()) for option in options]
        return likeness.index(max(likeness))

    def whole_reply(self, prompt: Prompt, max_new_tokens: int) -> str:
        return super().whole_reply(prompt, max_new_tokens).rpartition(END_OF_REASONING)[2].strip()


def object_schema(fields: dict[str, Any]) -> dict[str, Any]:
    """The JSON schema of an object with all these fields and no others."""
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


def json_fields(reading: Reading, prompt: Prompt, fields: dict[str, Any]) -> dict[str, str]:
    """The reply's fields as text. Empty if the prompt doesn't fit, or the reply is no JSON."""
    if not reading.fits(prompt, _JSON_TOKENS):
        return {}
    reply = reading.json_reply(prompt, fields, _JSON_TOKENS)
    try:
        given = json.loads(reply[reply.find("{") : reply.rfind("}") + 1])
    except ValueError:
        return {}
    return {name: str(value or "").strip() for name, value in given.items()}


class UsersLLM(ChatGenerator):
    """Adapts an object that the user passed as `model`."""

    sees_pictures = False

    def __init__(self, llm: LLM) -> None:
        self.llm = llm
        self.name = str(getattr(llm, "name", type(llm).__name__))
        self.window = getattr(llm, "window", _USUAL_WINDOW)

    def reading(self, picture_size: int) -> "UsersReading":
        return UsersReading(self, picture_size)


class UsersReading(ChatReading):
    generator: UsersLLM

    def reply(self, prompt: Prompt, max_new_tokens: int) -> Iterator[str]:
        reply = self.generator.llm.generate(messages(prompt, self.picture_size), max_new_tokens)
        return without_reasoning([reply] if isinstance(reply, str) else reply)
