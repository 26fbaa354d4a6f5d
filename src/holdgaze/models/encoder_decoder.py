"""A local encoder-decoder (T5, BART). Its encoder reads both ways, so prompts share no prefix."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from holdgaze.core.prompt import Prompt
from holdgaze.core.stopping import stop_if_asked
from holdgaze.models.chat_template import Chat
from holdgaze.models.generator import Access, Skill
from holdgaze.models.local import LocalGenerator, LocalReading


class EncoderDecoder(LocalGenerator):
    access = Access.LOGITS

    def __init__(self, name: str, model: Any, tokenizer: Any) -> None:
        # T5's positions are relative: only its tokenizer says how much it was trained to read.
        window = getattr(model.config, "max_position_embeddings", tokenizer.model_max_length)
        super().__init__(name, model, tokenizer, window)
        self.skill = Skill.PHRASES  # asked for a sentence, Flan-T5 rambles
        self._chat = Chat(tokenizer)

    def reading(self, picture_size: int) -> "EncoderDecoderReading":
        return EncoderDecoderReading(self)

    def tokens(self, prompt: Prompt) -> list[int]:
        return [token for piece in self._chat.pieces(prompt) for token in piece.ids]


@dataclass(frozen=True)
class EncoderDecoderBranch:
    encoded: Any
    cache: Any
    logits: Tensor


class EncoderDecoderReading(LocalReading):
    generator: EncoderDecoder

    def length(self, prompt: Prompt) -> int:
        return len(self.generator.tokens(prompt))

    def fits(self, prompt: Prompt, max_new_tokens: int) -> bool:
        return self.length(prompt) <= self.generator.profile.window

    def room(self, prompt: Prompt, max_new_tokens: int) -> int:
        return max_new_tokens

    @torch.no_grad()
    def branches(self, prompts: Sequence[Prompt]) -> list[EncoderDecoderBranch]:
        model = self.generator.model
        config = model.generation_config
        opening = [config.decoder_start_token_id, config.forced_bos_token_id]
        ids = (torch.tensor([self.generator.tokens(each)], device=model.device) for each in prompts)
        return [
            self._read(
                model.get_encoder()(input_ids=own), None, [id for id in opening if id is not None]
            )
            for own in ids
        ]

    def step(
        self, branches: Sequence[EncoderDecoderBranch], tokens: Sequence[int]
    ) -> list[EncoderDecoderBranch]:
        return [
            self._read(branch.encoded, _fork(branch.cache), [token])
            for branch, token in zip(branches, tokens, strict=True)
        ]

    @torch.no_grad()
    def _read(self, encoded: Any, cache: Any, tokens: list[int]) -> EncoderDecoderBranch:
        stop_if_asked()
        model = self.generator.model
        output = model(
            encoder_outputs=encoded,
            decoder_input_ids=torch.tensor([tokens], device=model.device),
            cache=cache,
            use_cache=True,
        )
        return EncoderDecoderBranch(encoded, output.cache, output.logits[0, -1].float())


def _fork(cache: Any) -> Any:
    """The encoder's keys and values never change, so the copy shares them."""
    encoders = cache.cross_attention_cache
    return copy.deepcopy(cache, {id(encoders): encoders})
