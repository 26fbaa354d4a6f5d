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
from collections.abc import Generator, Iterable, Sequence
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
from holdgaze.core.stopping import stop_if_asked
from holdgaze.models import hardware
from holdgaze.models.chat import saved_prompts
from holdgaze.models.chat.local import LocalChatModel, Tokens
from holdgaze.models.chat.protocol import Message, Request
from holdgaze.models.generator import LIKELIEST, probabilities_of_words
from holdgaze.models.profile import Profile

_DECODE_STEP = 16  # tokens between two chances to stop
_CPU_BATCH = 128  # tokens. Prefill is as quick as with 512, and its buffers are smaller
_SAVED_CACHES_MIB = 128  # of earlier prompts, such as one that a translation interrupted
# An answer often copies its passage: after so many matching tokens, so many more are drafted.
_MATCHED, _DRAFTED = 3, 3
_SOFT_PAUSE = 1
# llguidance's options. Without them a small model may spend its tokens on white space.
_ON_ONE_LINE = {
    "x-guidance": {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
}


def has_a_gpu() -> bool:
    devices = xllamacpp.get_device_info() if hardware.chosen() != "cpu" else ()
    return any(device["type"].name.endswith("GPU") for device in devices)


class LlamaCpp(LocalChatModel):
    def __init__(self, name: str, file: Path, window: int, lora: Path | None = None) -> None:
        self.name, self._key, is_on_cpu = name, secrets.token_hex(), not has_a_gpu()
        weights = [*filter(None, [file, lora])]
        self.engine = f"llama.cpp {[(each.name, each.stat().st_mtime_ns) for each in weights]}"
        params = engine_params(file, self._key, window)
        if lora:
            params.lora_adapters = [xllamacpp.CommonAdapterLoraInfo(str(lora))]
        # On a CPU flash attention slows decoding, and gains nothing in a short prefill.
        if is_on_cpu:
            params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
        params.speculative.types = [
            xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE
        ]
        params.speculative.ngram_simple.size_n = _MATCHED
        params.speculative.ngram_simple.size_m = _DRAFTED
        self._saved = None
        if folder := saved_prompts.folder():
            params.slot_save_path = f"{folder}{os.sep}"
            self._saved = saved_prompts.SavedPrompts(folder, weights, is_on_cpu)
        self._server = xllamacpp.Server(params)
        self._system, self._turn = "", Lock()  # the system prompt that was read last
        self.profile = Profile(
            # The server lowers it to what the model was trained on.
            window=self.request("props")["default_generation_settings"]["n_ctx"],
            parameters=self.request("v1/models")["data"][0]["meta"]["n_params"],
            prefills_slowly=is_on_cpu,
            has_logprobs=True,
        )

    def render(self, messages: Sequence[Message]) -> str:
        options = {"enable_thinking": False}
        chat = self.request("apply-template", messages=messages, chat_template_kwargs=options)
        return str(chat["prompt"])

    def encode(self, text: str, *, is_prompt: bool = False) -> list[int]:
        return list(self.request("tokenize", content=text, add_special=is_prompt)["tokens"])

    def decode(self, ids: Sequence[int]) -> str:
        return str(self.request("detokenize", tokens=ids)["content"])

    def whole_tokens(self, text: str) -> Iterable[str]:
        tokens = self.request("tokenize", content=text, with_pieces=True)["tokens"]
        return [token["piece"] for token in tokens if isinstance(token["piece"], str)]

    def generate(self, prompt: Sequence[int], request: Request) -> Generator[Tokens, None, None]:
        # A schema's state is lost between requests.
        options = {"json_schema": request.schema | _ON_ONE_LINE} if request.schema else {}
        step_tokens = request.max_tokens if request.schema else _DECODE_STEP
        reply: list[int] = []
        while (left := request.max_tokens - len(reply)) > 0:
            count = min(left, step_tokens)
            step = self._complete(
                request.messages, [*prompt, *reply], count, return_tokens=True, **options
            )
            if step["stop_type"] == "eos":
                yield Tokens(step["tokens"][:-1], "stop")
                return
            reply += step["tokens"]
            yield Tokens(step["tokens"])
        yield Tokens([], "length")

    def probabilities(self, messages: Sequence[Message], words: Sequence[str]) -> list[float]:
        reply = self._complete(messages, self.prompt_ids(messages), 1, n_probs=LIKELIEST)
        # It gives none where the first token is only part of a character, as in Chinese.
        firsts = reply.get("completion_probabilities", [])[:1]
        likeliest = [each for first in firsts for each in first["top_logprobs"]]
        return probabilities_of_words(
            [(each["token"], math.exp(each["logprob"])) for each in likeliest], words
        )

    def _complete(
        self, messages: Sequence[Message], tokens: list[int], count: int, **options: Any
    ) -> Any:
        """Go on from `tokens`, which are those of the messages and of their reply so far."""
        system = messages[0]["content"] if messages[0]["role"] == "system" else ""
        _release_openmp_threads()
        with self._turn:
            if self._saved and system and system != self._system:
                self._saved.restore(self._opening(messages[0]), self.request)
                self._system = system
            return self.request(
                "completion", prompt=tokens, n_predict=count, temperature=0, **options
            )

    def _opening(self, system: Message) -> list[int]:
        """Find the tokens that all prompts with this system message start with."""
        one, other = (self.prompt_ids([system, {"role": "user", "content": each}]) for each in "A?")
        return [own for own, _ in takewhile(lambda pair: eq(*pair), zip(one, other, strict=False))]

    def request(self, route: str, **body: Any) -> Any:
        """Call over HTTP: the bindings have no tokenizer, and their own calls don't hear Ctrl-C."""
        stop_if_asked()
        with closing(HTTPConnection(urlsplit(self._server.listening_address).netloc)) as connection:
            headers = {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"}
            method, content = ("POST", json.dumps(body)) if body else ("GET", None)
            connection.request(method, f"/{route}", content, headers)
            reply = json.loads(connection.getresponse().read())
        if "error" in reply:
            raise HoldgazeError(f"llama.cpp failed on {self.name} ({reply['error']['message']}).")
        return reply


def engine_params(file: Path, key: str, window: int) -> Any:
    params = xllamacpp.CommonParams()
    params.model.path = str(file)
    params.n_ctx, params.cache_ram_mib = window, _SAVED_CACHES_MIB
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
