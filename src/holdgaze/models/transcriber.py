"""Whisper, which turns half a minute of sound into timed sentences."""

import zlib

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from holdgaze.models.hardware import device

# Given silence, a hum or traffic, Whisper writes "Thank you." or one phrase over and over.
_NO_SPEECH = 0.5
_LOOPING = 2.4  # the text's compression ratio, as in Radford et al. 2022


class Transcriber:
    def __init__(self, folder: str) -> None:
        model = WhisperForConditionalGeneration.from_pretrained(folder, dtype=torch.float32)
        self._model = model.to(device())
        self._processor = WhisperProcessor.from_pretrained(folder)

    @torch.no_grad()
    def sentences(self, sound: NDArray[np.float32], rate: int) -> list[tuple[float, float, str]]:
        """(start, end, text) in the language that is spoken; none where nobody speaks."""
        inputs = self._processor(
            sound, sampling_rate=rate, return_attention_mask=True, return_tensors="pt"
        ).to(self._model.device)
        config = self._model.generation_config
        start = torch.tensor([[config.decoder_start_token_id]], device=self._model.device)
        first = self._model(inputs.input_features, decoder_input_ids=start).logits[0, 0]
        # The token for "no speech" comes just before that for "no timestamps".
        if first.softmax(-1)[config.no_timestamps_token_id - 1] > _NO_SPEECH:
            return []
        output = self._model.generate(**inputs, return_timestamps=True, return_segments=True)
        sentences = []
        for segment in output["segments"][0]:
            text = self._processor.decode(segment["tokens"], skip_special_tokens=True).strip()
            is_looping = len(text.encode()) > _LOOPING * len(zlib.compress(text.encode()))
            if any(map(str.isalnum, text)) and not is_looping:
                end = min(float(segment["end"]), len(sound) / rate)
                sentences.append((min(float(segment["start"]), end), end, text))
        return sentences
