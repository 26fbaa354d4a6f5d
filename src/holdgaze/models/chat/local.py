"""What the engines on this machine share: they take tokens, so we lay the prompt out."""

import re
from abc import abstractmethod
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from holdgaze.core.errors import HoldgazeError, InputError
from holdgaze.models.chat.protocol import ChatModel, Finish, Message, Piece, Pieces, Request
from holdgaze.models.chat.reasoning import (
    END_THINK,
    REASONING_TOKENS,
    THINK,
    answer_in,
    without_reasoning,
)

_LEAST_WINDOW = 8192  # tokens. The KV cache for a model's whole window would take gigabytes
_CONTROL = re.compile(r"<\S*\w\S*>|\[\S*\w\S*\]")
# How the prompt of a model that always reasons ends, and what leads from there to its answer.
_STRAIGHT_TO_THE_ANSWER = {
    THINK: f"\n{END_THINK}\n\n",  # R1's distils, QwQ
    "<|start|>assistant": "<|channel|>final<|message|>",  # gpt-oss
}


class Tokens(NamedTuple):
    ids: Sequence[int]
    finish: Finish | None = None  # on the last


def window_for(context_tokens: int | None) -> int:
    """Choose how many tokens an engine keeps room for, if its model can read that many."""
    return max(_LEAST_WINDOW, 2 * (context_tokens or 0))


class LocalChatModel(ChatModel):
    def stream(self, request: Request) -> Pieces:
        return without_reasoning(self._pieces(request))

    def count_tokens(self, text: str) -> int:
        return len(self.encode(self._inert(text)))

    def prompt_tokens(self, messages: Sequence[Message]) -> int:
        return len(self.prompt_ids(messages))

    def prompt_ids(self, messages: Sequence[Message]) -> list[int]:
        inert = [message | {"content": self._inert(message["content"])} for message in messages]
        prompt = self.render(inert)
        for ending, shortcut in _STRAIGHT_TO_THE_ANSWER.items():
            if prompt.rstrip().endswith(ending):
                prompt += shortcut
        return self.encode(prompt, is_prompt=True)

    def _inert(self, text: str) -> str:
        """Break up whatever the model's own vocabulary reads as a control token."""
        for token in set(self.whole_tokens(text)) if _CONTROL.search(text) else ():
            if _CONTROL.fullmatch(token):
                text = text.replace(token, f"{token[0]} {token[1:]}")
        return text

    def _pieces(self, request: Request) -> Pieces:
        prompt = self.prompt_ids(request.messages)
        if (room := self.profile.window - len(prompt)) <= 0:
            raise InputError(f"The prompt is too long for {self.name}. Lower context_tokens.")
        reply: list[int] = []
        text, limit = "", min(request.max_tokens, room)
        while True:
            rest = replace(request, max_tokens=limit - len(reply))
            with closing(self.generate([*prompt, *reply], rest)) as steps:
                for step in steps:
                    reply += step.ids
                    # One character can take several tokens; until the last, it decodes as U+FFFD.
                    longer = self.decode(reply).rstrip("\ufffd")
                    yield Piece(longer[len(text) :])
                    text = longer
            has_reasoned = step.finish == "length" and text.lstrip().startswith(THINK)
            if has_reasoned and limit < (
                extended := min(request.max_tokens + REASONING_TOKENS, room)
            ):
                limit = extended
            elif has_reasoned and not answer_in(text):
                raise HoldgazeError(f"{self.name} spent all its tokens on reasoning.")
            else:
                yield Piece("", step.finish)
                return

    @abstractmethod
    def render(self, messages: Sequence[Message]) -> str:
        """Apply the chat template, with reasoning off if it can be."""

    @abstractmethod
    def encode(self, text: str, *, is_prompt: bool = False) -> list[int]: ...

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str: ...

    @abstractmethod
    def whole_tokens(self, text: str) -> Iterable[str]:
        """Give the text of each token that `text` would be read as."""

    @abstractmethod
    def generate(self, prompt: Sequence[int], request: Request) -> Generator[Tokens, None, None]:
        """Yield the tokens that follow, without the one that ends the reply."""
