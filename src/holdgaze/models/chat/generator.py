"""A chat model as a `Generator`, which takes prompts made of segments."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import groupby
from typing import Any

from holdgaze.core.pictures import data_url
from holdgaze.core.prompt import Kind, Prompt
from holdgaze.models.chat.protocol import ChatModel, Message, Request, chat
from holdgaze.models.generator import Access, Generator, Reading, Skill
from holdgaze.models.profile import Profile


class ChatGenerator(Generator):
    access = Access.TEXT
    skill = Skill.INSTRUCTIONS

    def __init__(self, model: ChatModel) -> None:
        self.model, self.name = model, model.name

    @cached_property
    def profile(self) -> Profile:  # type: ignore[override]
        return self.model.profile  # which may take a request to its server

    def reading(self, picture_size: int) -> "ChatReading":
        return ChatReading(self, picture_size)

    def count_tokens(self, text: str) -> int:
        return self.model.count_tokens(text)


class ChatReading(Reading):
    def __init__(self, generator: ChatGenerator, picture_size: int) -> None:
        super().__init__(generator)
        self._model, self._picture_size = generator.model, picture_size

    def length(self, prompt: Prompt) -> int:
        return self._model.prompt_tokens(self._messages(prompt))

    def reply(self, prompt: Prompt, max_new_tokens: int) -> Iterator[str]:
        self.was_cut = self.was_filtered = False
        with closing(self._model.stream(Request(self._messages(prompt), max_new_tokens))) as pieces:
            for text, finish in pieces:
                self.was_cut, self.was_filtered = finish == "length", finish == "content_filter"
                if text:
                    yield text

    def probabilities(self, prompt: Prompt, words: Sequence[str]) -> list[float]:
        return self._model.probabilities(self._messages(prompt), words)

    def _messages(self, prompt: Prompt) -> list[Message]:
        """Make the system message, if there is one, and the user's."""
        system = "".join(segment.text for segment in prompt if segment.kind is Kind.SYSTEM).strip()
        said = (segment for segment in prompt if segment.kind is not Kind.SYSTEM)
        parts: list[dict[str, Any]] = []
        for is_text, run in groupby(said, lambda segment: segment.picture is None):
            if is_text:
                parts.append({"type": "text", "text": "".join(segment.text for segment in run)})
            else:
                urls = (data_url(each.picture, self._picture_size) for each in run if each.picture)
                parts += [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        return chat(system, parts if len(parts) > 1 else parts[0]["text"])
