"""Replies drawn at temperature 1 from a model that is being trained."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

import torch

from holdgaze.core.prompt import Prompt
from holdgaze.models import engines, hardware, openvino_files
from holdgaze.models.chat.batching import Batcher
from holdgaze.models.chat.local import window_for
from holdgaze.models.chat.openvino import lora_of
from holdgaze.models.lockstep import in_lockstep
from holdgaze.models.tuning import Tunable

# `generate` keeps a KV cache of the prompt for each reply. With Qwen3-VL-4B this is 2.3 GiB.
MAX_CACHED_TOKENS = 16_384


class Sampler(Protocol):
    def samples(self, prompt: Prompt, count: int, max_tokens: int, seed: int) -> list[str]: ...


def sampler_for(tunable: Tunable) -> Sampler:
    """Choose the quickest way to sample from its weights as they are now."""
    is_served = hardware.device() == "cpu" and engines.prefers_openvino()
    return OnOpenVino(tunable) if is_served and tunable.is_plain else OnTransformers(tunable)


class OnOpenVino:
    """The replies share one prefill, and are decoded side by side."""

    def __init__(self, tunable: Tunable) -> None:
        self._tunable, self._adapter = tunable, TemporaryDirectory()
        tunable.save(adapter := Path(self._adapter.name))
        self._engine = Batcher(
            folder=str(openvino_files.openvino_folder(tunable.name)),
            window=window_for(None),
            threads=hardware.cores(),
            lora=lora_of(adapter),
            drafts=False,
        )

    def samples(self, prompt: Prompt, count: int, max_tokens: int, seed: int) -> list[str]:
        ids = self._tunable.inputs(prompt).input_ids[0].tolist()
        generate = partial(self._engine.generate, ids, None, stop_token_ids=self._tunable.stop_ids)
        replies: list[list[int]] = [[] for _ in range(count)]

        def draw(at: int) -> None:
            for output in generate(max_new_tokens=max_tokens, do_sample=True, rng_seed=seed + at):
                replies[at] += output.ids

        list(generate(max_new_tokens=1))  # which puts the prompt in the prefix cache
        in_lockstep((partial(draw, at) for at in range(count)), count)
        return [*map(self._tunable.reply_text, replies)]


class OnTransformers:
    def __init__(self, tunable: Tunable) -> None:
        self._tunable = tunable

    def samples(self, prompt: Prompt, count: int, max_tokens: int, seed: int) -> list[str]:
        tunable, model = self._tunable, self._tunable.model
        inputs, replies, was_training = tunable.inputs(prompt), list[str](), model.training
        length = inputs.input_ids.shape[1]
        torch.manual_seed(seed)
        model.eval()  # activation checkpointing turns the KV cache off
        while len(replies) < count:
            at_once = min(count - len(replies), max(MAX_CACHED_TOKENS // length, 1))
            with tunable.mixed_precision():
                drawn = model.generate(
                    **inputs,
                    num_return_sequences=at_once,
                    max_new_tokens=max_tokens,
                    eos_token_id=[*tunable.stop_ids],
                    pad_token_id=min(tunable.stop_ids),
                    # In the place of the model's own settings, which cut the distribution's tail.
                    do_sample=True,
                    temperature=1.0,
                    top_k=0,
                    top_p=1.0,
                    repetition_penalty=1.0,
                )
            replies += map(tunable.reply_text, drawn[:, length:].tolist())
        model.train(was_training)
        return replies
