"""A generator on `transformers`, such as the default on a GPU, as a chat model."""

from base64 import b64decode
from collections.abc import Sequence
from typing import Any

from holdgaze.core.pictures import Picture, load_picture
from holdgaze.core.prompt import Kind, Prompt, Segment
from holdgaze.core.settings import Settings
from holdgaze.models.chat.protocol import ChatModel, Message, Piece, Pieces, Request
from holdgaze.models.generator import Generator, Reading


class OnTransformers(ChatModel):
    """For one question. Prompts that open alike share their KV cache."""

    engine = "transformers"

    def __init__(self, generator: Generator, settings: Settings) -> None:
        self.name, self.profile = generator.name, generator.profile
        self._generator, self._picture_size = generator, settings.picture_size
        self._pictures: dict[str, Picture] = {}  # by URL
        self._opening: object = None

    def stream(self, request: Request) -> Pieces:
        reading, prompt = self._read(request.messages)
        yield from map(Piece, reading.reply(prompt, reading.room(prompt, request.max_tokens)))
        yield Piece("", "length" if reading.was_cut else "stop")

    def probabilities(self, messages: Sequence[Message], words: Sequence[str]) -> list[float]:
        reading, prompt = self._read(messages)
        return reading.probabilities(prompt, words)

    def count_tokens(self, text: str) -> int:
        return self._generator.count_tokens(text)

    def prompt_tokens(self, messages: Sequence[Message]) -> int:
        reading, prompt = self._read(messages)
        return reading.length(prompt)

    def _read(self, messages: Sequence[Message]) -> tuple[Reading, Prompt]:
        """Make segments of them. The cache is kept only while the documents stay the same."""
        prompt: Prompt = []
        for message in messages:
            content = message["content"]
            parts: list[Any] = [{"text": content}] if isinstance(content, str) else content
            for part in parts:
                if url := part.get("image_url", {}).get("url"):
                    prompt.append(Segment(Kind.PICTURE, picture=self._picture(url)))
                elif message["role"] == "system":
                    prompt.append(Segment(Kind.SYSTEM, f"{part['text']}\n\n"))
                else:
                    documents, end, asked = part["text"].rpartition("</document>\n")
                    prompt += [Segment(Kind.PASSAGE, documents + end)] if end else []
                    prompt.append(Segment(Kind.INSTRUCTION, f"{asked}\n"))
        if (opening := [each.text for each in prompt[:-1]]) != self._opening:
            # A picture comes at the size that it is to be read at.
            sides = (max(each.picture.size) for each in prompt if each.picture)
            self._opening = opening
            self._reading = self._generator.reading(max([self._picture_size, *sides]))
        return self._reading, prompt

    def _picture(self, url: str) -> Picture:
        if url not in self._pictures:
            self._pictures[url] = load_picture(b64decode(url.partition(",")[2]))
        return self._pictures[url]
