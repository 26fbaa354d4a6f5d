"""Models that write nothing, with which `eval` runs the answer path all the same."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from holdgaze.core.writing import write_whole, writing_to
from holdgaze.models.chat.protocol import ChatModel, Message, Piece, Pieces, Request
from holdgaze.models.chat.replies import key_of
from holdgaze.models.profile import Profile

_LARGE_WINDOW = 32_768


class PromptsOnly(ChatModel):
    """It has another model's profile and tokens, so it gets that model's prompts."""

    name, engine = "no LLM", ""

    def __init__(self, profile: Profile, count_tokens: Callable[[str], int]) -> None:
        self.profile, self._count_tokens = profile, count_tokens

    def stream(self, request: Request) -> Pieces:
        yield Piece("", "stop")

    def count_tokens(self, text: str) -> int:
        return self._count_tokens(text)

    def prompt_tokens(self, messages: Sequence[Message]) -> int:
        texts = (each["content"] for each in messages if isinstance(each["content"], str))
        return sum(map(self.count_tokens, texts))


class NoReply(BaseException):
    """As with KeyboardInterrupt, nothing that handles a model's failures may catch it."""


class Replayed(ChatModel):
    """A large model on a server, whose replies are written elsewhere. It notes what it is asked."""

    name, engine = "replayed", "elsewhere"

    def __init__(self, window: int | None) -> None:
        self.profile = Profile(window=window or _LARGE_WINDOW)
        self._prompts: dict[str, dict[str, Any]] = {}

    def stream(self, request: Request) -> Pieces:
        asked = asdict(request)
        self._prompts[key_of(self, asked)] = {name: value for name, value in asked.items() if value}
        raise NoReply

    def write_prompts(self, folder: Path) -> None:
        """Write those that wait for a reply to `prompts.jsonl`."""
        rows = (json.dumps({"key": key, **asked}) for key, asked in self._prompts.items())
        with writing_to(folder):
            folder.mkdir(parents=True, exist_ok=True)
            write_whole(folder / "prompts.jsonl", "\n".join(rows))
