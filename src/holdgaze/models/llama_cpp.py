"""A quantised LLM in a GGUF file, on llama.cpp.

The engine is a server inside this process, on a loopback port, with a key that only this process
knows. It is asked for a few tokens at a time, and its KV cache makes going on free. So it rests
while a sentence is verified: on a CPU, its threads crawl if they must share the cores.
"""

import ctypes
import json
import math
import os
import secrets
from collections.abc import Iterator
from contextlib import closing, suppress
from http.client import HTTPConnection
from itertools import takewhile
from operator import eq
from pathlib import Path
from threading import Lock
from typing import Any
from urllib.parse import urlsplit

import xllamacpp

from holdgaze.core.errors import HoldgazeError
from holdgaze.core.prompt import Kind, Prompt, Segment
from holdgaze.core.stopping import stop_if_asked
from holdgaze.models import hardware, saved_prompts
from holdgaze.models.generator import LIKELIEST
from holdgaze.models.messages import (
    ChatGenerator,
    ChatReading,
    messages,
    without_reasoning,
)

WINDOW = 4096
_DECODE_STEP = 16  # tokens between two chances to stop
_CPU_BATCH = 128  # tokens. Prefill is as quick as with 512, and its buffers are smaller
_SAVED_CACHES_MIB = 128  # of earlier prompts, such as one that a translation interrupted
# An answer often copies its passage: after so many matching tokens, so many more are drafted.
_MATCHED, _DRAFTED = 3, 3
_SOFT_PAUSE = 1
_JSON_STRING = r'''"\"" ([^"\\\x00-\x1f] | "\\" (["\\/nt] | "u" [0-9a-fA-F]{4}))* "\""'''


class LlamaCpp(ChatGenerator):
    sees_pictures = False
    gives_probabilities = True
    window = WINDOW

    def __init__(self, name: str, file: Path, lora: Path | None = None) -> None:
        self.name, self._key = name, secrets.token_hex()
        self.is_on_cpu = hardware.chosen() == "cpu" or not any(
            device["type"].name.endswith("GPU") for device in xllamacpp.get_device_info()
        )
        params = engine_params(file, self._key)
        if lora:
            params.lora_adapters = [xllamacpp.CommonAdapterLoraInfo(str(lora))]
        # On a CPU flash attention slows decoding, and gains nothing in a short prefill.
        if self.is_on_cpu:
            params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
        params.speculative.types = [
            xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE
        ]
        params.speculative.ngram_simple.size_n = _MATCHED
        params.speculative.ngram_simple.size_m = _DRAFTED
        self._saved = None
        if folder := saved_prompts.folder():
            params.slot_save_path = f"{folder}{os.sep}"
            weights = [*filter(None, [file, lora])]
            self._saved = saved_prompts.SavedPrompts(folder, weights, self.is_on_cpu)
        self._server = xllamacpp.Server(params)
        self._system, self._turn = "", Lock()  # the system prompt that was read last

    def reading(self, picture_size: int) -> "LlamaCppReading":
        return LlamaCppReading(self, picture_size)

    def count_tokens(self, text: str) -> int:
        return len(self.request("tokenize", content=text, parse_special=False)["tokens"])

    def complete(self, prompt: Prompt, tokens: list[int], count: int, **options: Any) -> Any:
        """`tokens` are the prompt's, and those of its reply so far."""
        system = "".join(each.text for each in prompt if each.kind is Kind.SYSTEM)
        _release_openmp_threads()
        with self._turn:
            if self._saved and system and system != self._system:
                self._saved.restore(self._opening(system), self.request)
                self._system = system
            return self.request(
                "completion", prompt=tokens, n_predict=count, temperature=0, **options
            )

    def tokens(self, said: list[dict[str, Any]]) -> list[int]:
        options = {"enable_thinking": False}
        chat = self.request("apply-template", messages=said, chat_template_kwargs=options)
        return list(self.request("tokenize", content=chat["prompt"], add_special=True)["tokens"])

    def _opening(self, system: str) -> list[int]:
        """The tokens that all prompts with this system message start with."""
        one, other = (
            self.tokens(messages([Segment(Kind.SYSTEM, system), Segment(Kind.QUESTION, each)], 0))
            for each in "A?"
        )
        return [own for own, _ in takewhile(lambda pair: eq(*pair), zip(one, other, strict=False))]

    def request(self, route: str, **body: Any) -> Any:
        """Over HTTP: the bindings have no tokenizer, and their own calls don't hear Ctrl-C."""
        stop_if_asked()
        with closing(HTTPConnection(urlsplit(self._server.listening_address).netloc)) as connection:
            headers = {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"}
            connection.request("POST", f"/{route}", json.dumps(body), headers)
            reply = json.loads(connection.getresponse().read())
        if "error" in reply:
            raise HoldgazeError(f"llama.cpp failed on {self.name} ({reply['error']['message']}).")
        return reply


def engine_params(file: Path, key: str) -> Any:
    params = xllamacpp.CommonParams()
    params.model.path = str(file)
    params.n_ctx, params.cache_ram_mib = WINDOW, _SAVED_CACHES_MIB
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [key]
    params.ui, params.endpoint_slots, params.offline = False, False, True
    params.verbosity, params.warmup = 0, False
    # The CPU's kernels repack the weights, so a mapped file would be in memory twice.
    params.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = hardware.cores()
    if hardware.device() == "cpu":
        params.n_ubatch = _CPU_BATCH
    if hardware.chosen() == "cpu":
        params.n_gpu_layers = 0
    return params


def _release_openmp_threads() -> None:
    """GNU OpenMP stops spinning while it has more threads than cores, torch's idle ones included.

    That costs decoding a third of its speed. torch starts them again when it needs them.
    """
    with suppress(OSError, AttributeError):  # another OpenMP, or none
        ctypes.CDLL("libgomp.so.1").omp_pause_resource_all(_SOFT_PAUSE)


def _grammar(fields: dict[str, Any]) -> str:
    """GBNF for an object of strings. llama.cpp's own lets a model spend its tokens on spaces."""

    def exactly(value: str) -> str:
        return json.dumps(json.dumps(value, ensure_ascii=False), ensure_ascii=False)

    members = (
        f'{exactly(name)} ": " ({" | ".join(map(exactly, schema.get("enum", ()))) or "string"})'
        for name, schema in fields.items()
    )
    return 'root ::= "{" ' + ' ", " '.join(members) + f' "}}"\nstring ::= {_JSON_STRING}'


class LlamaCppReading(ChatReading):
    generator: LlamaCpp

    def length(self, prompt: Prompt) -> int:
        return len(self._tokens(prompt))

    def reply(self, prompt: Prompt, max_new_tokens: int) -> Iterator[str]:
        return without_reasoning(self._decode(prompt, max_new_tokens))

    def json_reply(self, prompt: Prompt, fields: dict[str, Any], max_new_tokens: int) -> str:
        tokens, grammar = self._tokens(prompt), _grammar(fields)
        return str(
            self.generator.complete(prompt, tokens, max_new_tokens, grammar=grammar)["content"]
        )

    def first_tokens(self, prompt: Prompt) -> list[tuple[str, float]]:
        reply = self.generator.complete(prompt, self._tokens(prompt), 1, n_probs=LIKELIEST)
        # It gives none where the first token is only part of a character, as in Chinese.
        firsts = reply.get("completion_probabilities", [])[:1]
        return [
            (each["token"], math.exp(each["logprob"]))
            for first in firsts
            for each in first["top_logprobs"]
        ]

    def _tokens(self, prompt: Prompt) -> list[int]:
        return self.generator.tokens(messages(prompt, self.picture_size))

    def _decode(self, prompt: Prompt, max_new_tokens: int) -> Iterator[str]:
        reply: list[int] = []
        tokens, sent, self.was_cut = self._tokens(prompt), 0, False
        while (left := max_new_tokens - len(reply)) > 0:
            step = self.generator.complete(
                prompt, tokens + reply, min(left, _DECODE_STEP), return_tokens=True
            )
            has_ended = step["stop_type"] == "eos"
            reply += step["tokens"][: -1 if has_ended else None]
            # One character can take several tokens; until the last, it decodes as U+FFFD.
            text = self.generator.request("detokenize", tokens=reply)["content"].rstrip("\ufffd")
            yield text[sent:]
            sent = len(text)
            if has_ended:
                return
        self.was_cut = True
