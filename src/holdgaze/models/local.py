"""A generator whose weights are at hand, so that a method can choose each token itself."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from holdgaze.core.prompt import Prompt
from holdgaze.models.generator import (
    LARGE,
    LIKELIEST,
    Generator,
    Reading,
    Skill,
    probabilities_of_words,
)
from holdgaze.models.profile import Profile

if TYPE_CHECKING:
    from torch import Tensor


class Branch(Protocol):
    """A prompt and the reply so far. It never changes: a step gives a new one."""

    logits: Tensor  # (vocabulary,), for the next token


class LocalGenerator(Generator):
    def __init__(
        self, name: str, model: Any, tokenizer: Any, window: int, *, sees_images: bool = False
    ) -> None:
        self.name = name
        self.model = model
        self.tokenizer = tokenizer
        # Weights that stay in half precision beside float32 arithmetic are buffers.
        parameters = sum(each.numel() for each in (*model.parameters(), *model.buffers()))
        self.profile = Profile(
            window=window,
            parameters=parameters,
            prefills_slowly=model.device.type == "cpu",
            sees_images=sees_images,
            has_logprobs=parameters > LARGE,
        )
        self.skill = Skill.INSTRUCTIONS if parameters > LARGE else Skill.SENTENCES

    @cached_property
    def stop_tokens(self) -> frozenset[int]:
        configured = self.model.generation_config.eos_token_id
        tokens = configured if isinstance(configured, list) else [configured]
        return frozenset({*tokens, self.tokenizer.eos_token_id} - {None})

    def count_tokens(self, text: str) -> int:
        return len(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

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
        reply: list[int] = []
        for remaining in reversed(range(max_new_tokens)):
            token = self._next_token(reply, rule(branches))
            if token in self.generator.stop_tokens:
                return
            reply.append(token)
            yield token
            if remaining:
                branches = self.step(branches, [token] * len(branches))
        self.was_cut = True

    def _next_token(self, reply: list[int], scores: Tensor) -> int:
        token, decode = int(scores.argmax()), self.generator.tokenizer.decode
        while self.allows and not self.allows(decode([*reply, token])):
            scores = scores.clone()  # a branch's own logits are shared
            scores[token] = -math.inf
            token = int(scores.argmax())
        return token

    def greedy_tokens(self, prompt: Prompt, max_new_tokens: int) -> Iterator[int]:
        return self.decode(self.branches([prompt]), lambda only: only[0].logits, max_new_tokens)

    def weighed_reply(self, prompt: Prompt, max_new_tokens: int) -> tuple[str, float]:
        likeliest: list[float] = []

        def noting(only: Sequence[Branch]) -> Tensor:
            likeliest.append(float(only[0].logits.softmax(-1).max()))
            return only[0].logits

        tokens = list(self.decode(self.branches([prompt]), noting, max_new_tokens))
        return "".join(self.text(tokens)), math.prod(likeliest[: len(tokens)])

    def probabilities(self, prompt: Prompt, words: Sequence[str]) -> list[float]:
        probabilities, tokens = self.branches([prompt])[0].logits.softmax(-1).topk(LIKELIEST)
        texts = (self.generator.tokenizer.decode([token]) for token in tokens.tolist())
        return probabilities_of_words([*zip(texts, probabilities.tolist(), strict=True)], words)

    def probability_of_opening(self, prompt: Prompt, text: str) -> float:
        """That the reply starts with this text."""
        branches, probability = self.branches([prompt]), 1.0
        *tokens, last = self.generator.tokenizer.encode(text, add_special_tokens=False)
        for token in tokens:
            probability *= float(branches[0].logits.softmax(-1)[token])
            branches = self.step(branches, [token])
        return probability * float(branches[0].logits.softmax(-1)[last])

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
