"""A quantised LLM in a GGUF file, on llama.cpp.

The engine is a server inside this process, on a loopback port, with a key that only this process
knows. It is asked for a few tokens at a time, and its KV cache makes going on free. So it rests
while a sentence is verified: on a CPU, its threads crawl if they must share the cores.
"""

import ctypes
import json
import math
import secrets
from collections.abc import Iterator
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import xllamacpp

from holdgaze.core.errors import HoldgazeError
from holdgaze.core.prompt import Prompt
from holdgaze.core.stopping import stop_if_asked
from holdgaze.models.generator import LIKELIEST
from holdgaze.models.messages import (
    ChatGenerator,
    ChatReading,
    messages,
    without_reasoning,
)

WINDOW = 4096
_DECODE_STEP = 16  # tokens between two chances to stop
_SAVED_CACHES_MIB = 256  # of earlier prompts, such as the planner's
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
        self.is_on_cpu = not any(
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
        self._server = xllamacpp.Server(params)

    def reading(self, picture_size: int) -> "LlamaCppReading":
        return LlamaCppReading(self, picture_size)

    def count_tokens(self, text: str) -> int:
        return len(self.request("tokenize", content=text, parse_special=False)["tokens"])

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
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    return params


def _threads() -> int:
    import torch

    return int(torch.get_num_threads())  # one for each core, or as OMP_NUM_THREADS says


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
        return without_reasoning(self._decode(self._tokens(prompt), max_new_tokens))

    def json_reply(self, prompt: Prompt, fields: dict[str, Any], max_new_tokens: int) -> str:
        tokens, grammar = self._tokens(prompt), _grammar(fields)
        return str(self._complete(tokens, max_new_tokens, grammar=grammar)["content"])

    def first_tokens(self, prompt: Prompt) -> list[tuple[str, float]]:
        reply = self._complete(self._tokens(prompt), 1, n_probs=LIKELIEST)
        # It gives none where the first token is only part of a character, as in Chinese.
        firsts = reply.get("completion_probabilities", [])[:1]
        return [
            (each["token"], math.exp(each["logprob"]))
            for first in firsts
            for each in first["top_logprobs"]
        ]

    def _tokens(self, prompt: Prompt) -> list[int]:
        request = self.generator.request
        chat = request(
            "apply-template",
            messages=messages(prompt, self.picture_size),
            chat_template_kwargs={"enable_thinking": False},
        )
        return list(request("tokenize", content=chat["prompt"], add_special=True)["tokens"])

    def _decode(self, prompt: list[int], max_new_tokens: int) -> Iterator[str]:
        reply: list[int] = []
        sent, self.was_cut = 0, False
        while (left := max_new_tokens - len(reply)) > 0:
            step = self._complete(prompt + reply, min(left, _DECODE_STEP), return_tokens=True)
            has_ended = step["stop_type"] == "eos"
            reply += step["tokens"][: -1 if has_ended else None]
            # One character can take several tokens; until the last, it decodes as U+FFFD.
            text = self.generator.request("detokenize", tokens=reply)["content"].rstrip("\ufffd")
            yield text[sent:]
            sent = len(text)
            if has_ended:
                return
        self.was_cut = True

    def _complete(self, tokens: list[int] | str, count: int, **options: Any) -> Any:
        _release_openmp_threads()
        return self.generator.request(
            "completion", prompt=tokens, n_predict=count, temperature=0, **options
        )
