"""What a method may ask of a generator."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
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
    EARLY_LAYERS = 2
    ATTENTION_OUTPUTS = 3
    ATTENTION_SCORES = 4


class Branch(Protocol):
    """A prompt and the reply so far. It never changes: a step gives a new one."""

    logits: Tensor  # (vocabulary,), for the next token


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
        self.was_cut = False  # whether the last reply ran into `max_new_tokens`
        self.start_clock()

    @abstractmethod
    def fits(self, prompt: Prompt, max_new_tokens: int) -> bool:
        """Whether the prompt and its reply fit the model's window."""

    @abstractmethod
    def branches(self, prompts: Sequence[Prompt]) -> Sequence[Any]:
        """A `Branch` for each prompt, read up to the first token of the reply."""

    @abstractmethod
    def step(self, branches: Sequence[Any], tokens: Sequence[int]) -> Sequence[Any]:
        """Each branch followed by its token."""

    def forget_replies(self) -> None:  # noqa: B027
        """Free what only a repeat of the same prompts would use."""

    def decode(
        self, branches: Sequence[Any], rule: Callable[[Sequence[Any]], Tensor], max_new_tokens: int
    ) -> Iterator[int]:
        """Give all the branches the token that `rule` scores highest, until that ends the reply."""
        self.was_cut = False
        for remaining in reversed(range(max_new_tokens)):
            token = int(rule(branches).argmax())
            if token in self.generator.stop_tokens:
                return
            yield token
            if remaining:
                branches = self.step(branches, [token] * len(branches))
        self.was_cut = True

    def greedy_tokens(self, prompt: Prompt, max_new_tokens: int) -> Iterator[int]:
        return self.decode(self.branches([prompt]), lambda only: only[0].logits, max_new_tokens)

    def text(self, reply: Iterable[int]) -> Iterator[str]:
        """A reply piece by piece, with no white space at either end."""
        tokens: list[int] = []
        sent = 0
        for token in reply:
            tokens.append(token)
            text = self.generator.tokenizer.decode(
                tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
            )
            # One character can take several tokens; until the last, it decodes as U+FFFD.
            text = text.rstrip("\ufffd").strip()
            if len(text) > sent:
                yield text[sent:]
                sent = len(text)

    def start_clock(self) -> None:
        self._started = time.perf_counter()
        self._counted: set[Hashable] = set()

    def note_work(self, work: Hashable, seconds_saved: float) -> None:
        """Work that was done before the clock started still counts, once."""
        if work not in self._counted:
            self._counted.add(work)
            self._started -= seconds_saved

    def seconds(self) -> float:
        """Since `start_clock`, as if nothing had been cached then."""
        return time.perf_counter() - self._started
