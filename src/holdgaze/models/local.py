"""A generator whose weights are at hand, so that a method can choose each token itself."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from holdgaze.models.generator import Generator, Reading
from holdgaze.prompt import Prompt

if TYPE_CHECKING:
    from torch import Tensor

_LARGE = 1.5e9  # parameters


class Branch(Protocol):
    """A prompt and the reply so far. It never changes: a step gives a new one."""

    logits: Tensor  # (vocabulary,), for the next token


class LocalGenerator(Generator):
    def __init__(self, name: str, model: Any, tokenizer: Any) -> None:
        self.name = name
        self.model = model
        self.tokenizer = tokenizer
        self.follows_instructions = self.writes_sentences and model.num_parameters() > _LARGE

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


class LocalReading(Reading):
    generator: LocalGenerator

    @abstractmethod
    def branches(self, prompts: Sequence[Prompt]) -> Sequence[Any]:
        """A `Branch` for each prompt, read up to the first token of the reply."""

    @abstractmethod
    def step(self, branches: Sequence[Any], tokens: Sequence[int]) -> Sequence[Any]:
        """Each branch followed by its token."""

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

    def greedy_probability(self, prompt: Prompt, max_new_tokens: int) -> float:
        """Of the greedy reply's tokens. A decoder has them cached once it has written the reply."""
        branches, probability = self.branches([prompt]), 1.0
        for token in self.greedy_tokens(prompt, max_new_tokens):
            probability *= float(branches[0].logits.softmax(-1)[token])
            branches = self.step(branches, [token])
        return probability

    def reply(self, prompt: Prompt, max_new_tokens: int) -> Iterator[str]:
        return self.text(self.greedy_tokens(prompt, max_new_tokens))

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
