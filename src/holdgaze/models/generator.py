"""What a method may ask of a generator."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from holdgaze.prompt import Prompt

if TYPE_CHECKING:
    from torch import Tensor


class Access(IntEnum):
    """How far into a generator a method reaches. Each level includes those before it."""

    TEXT = 0
    LOGITS = 1
    ATTENTION_OUTPUTS = 2


class Branch(Protocol):
    """One continuation of a prompt. Stepping it disturbs no other."""

    logits: Tensor  # (vocabulary,), for the next token

    def step(self, token: int) -> None: ...


class Generator(ABC):
    """A loaded model. It keeps nothing between questions; a `Reading` does."""

    access: Access
    sees_pictures: bool
    writes_sentences: bool  # rather than copying out the words that answer

    def __init__(self, name: str, model: Any, tokenizer: Any) -> None:
        self.name = name
        self.model = model
        self.tokenizer = tokenizer

    @abstractmethod
    def reading(self, picture_size: int) -> Reading:
        """Start on a question."""

    @cached_property
    def stop_tokens(self) -> frozenset[int]:
        configured = self.model.generation_config.eos_token_id
        tokens = configured if isinstance(configured, list) else [configured]
        return frozenset({*tokens, self.tokenizer.eos_token_id} - {None})

    def unknown_characters(self, text: str) -> set[str]:
        """The characters of `text` that the tokenizer has no token for."""
        unknown = self.tokenizer.unk_token_id
        spaced = " ".join(set(text))
        encoding = self.tokenizer(
            spaced, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        return {
            character
            for token, (start, end) in zip(encoding.input_ids, encoding.offset_mapping, strict=True)
            if token == unknown
            for character in spaced[start:end].strip()
        }


class Reading(ABC):
    """The work on one question. Its prompts share what they have in common."""

    def __init__(self, generator: Generator) -> None:
        self.generator = generator
        # What the shared work would have cost again, to tell a method's time as if it ran alone.
        self.seconds_saved = 0.0
        self.was_cut = False  # whether the last reply ran into `max_new_tokens`

    @abstractmethod
    def fits(self, prompt: Prompt, max_new_tokens: int) -> bool:
        """Whether the prompt and its reply fit the model's window."""

    @abstractmethod
    def branch(self, prompt: Prompt) -> Branch:
        """Read `prompt`, up to the first token of the reply."""

    def greedy_tokens(self, prompt: Prompt, max_new_tokens: int) -> Iterator[int]:
        branch = self.branch(prompt)
        self.was_cut = False
        for remaining in reversed(range(max_new_tokens)):
            token = int(branch.logits.argmax())
            if token in self.generator.stop_tokens:
                return
            yield token
            if remaining:
                branch.step(token)
        self.was_cut = True

    def reply(self, prompt: Prompt, max_new_tokens: int) -> Iterator[str]:
        """The greedy reply, piece by piece, with no white space at either end."""
        tokens: list[int] = []
        sent = 0
        for token in self.greedy_tokens(prompt, max_new_tokens):
            tokens.append(token)
            text = self.generator.tokenizer.decode(
                tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
            )
            # One character can take several tokens; until the last, it decodes as U+FFFD.
            text = text.rstrip("\ufffd").strip()
            if len(text) > sent:
                yield text[sent:]
                sent = len(text)
