"""A local encoder-decoder (T5, BART). Its encoder reads both ways, so prompts share no prefix."""

from typing import Any

import torch
from torch import Tensor

from holdgaze.models.chat import Chat
from holdgaze.models.generator import Access, Generator, Reading
from holdgaze.prompt import Prompt


class EncoderDecoder(Generator):
    access = Access.LOGITS
    sees_pictures = False
    writes_sentences = False  # asked for one, Flan-T5 rambles

    def __init__(self, name: str, model: Any, tokenizer: Any) -> None:
        super().__init__(name, model, tokenizer)
        self._chat = Chat(tokenizer)
        # T5's positions are relative: only its tokenizer says how much it was trained to read.
        self.window: int = getattr(
            model.config, "max_position_embeddings", tokenizer.model_max_length
        )

    def reading(self, picture_size: int) -> "EncoderDecoderReading":
        return EncoderDecoderReading(self)

    def tokens(self, prompt: Prompt) -> list[int]:
        return [token for piece in self._chat.pieces(prompt) for token in piece.ids]


class EncoderDecoderBranch:
    logits: Tensor

    @torch.no_grad()
    def __init__(self, model: Any, ids: list[int]) -> None:
        self._model = model
        self._encoded = model.get_encoder()(input_ids=torch.tensor([ids], device=model.device))
        self._cache = None
        self.step(model.generation_config.decoder_start_token_id)
        if (forced := model.generation_config.forced_bos_token_id) is not None:
            self.step(forced)

    @torch.no_grad()
    def step(self, token: int) -> None:
        output = self._model(
            encoder_outputs=self._encoded,
            decoder_input_ids=torch.tensor([[token]], device=self._model.device),
            cache=self._cache,
            use_cache=True,
        )
        self._cache = output.cache
        self.logits = output.logits[0, -1].float()


class EncoderDecoderReading(Reading):
    generator: EncoderDecoder

    def fits(self, prompt: Prompt, max_new_tokens: int) -> bool:
        return len(self.generator.tokens(prompt)) <= self.generator.window

    def branch(self, prompt: Prompt) -> EncoderDecoderBranch:
        return EncoderDecoderBranch(self.generator.model, self.generator.tokens(prompt))
