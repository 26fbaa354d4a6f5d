"""The process that runs OpenVINO GenAI's continuous batching, a step for each message."""

import ctypes
import mmap
import os
import pickle
import signal
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread
from typing import Any

import numpy as np
import openvino as ov
import openvino_genai as genai

# docs/benchmarks.md has the measurements behind these.
ROUNDING = {
    "INFERENCE_PRECISION_HINT": "f32",  # bfloat16 is no quicker, and moves probabilities
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": 128,  # activations that share a scale, in 8 bits
    "KV_CACHE_PRECISION": "u8",
}
_DRAFTING = {"num_assistant_tokens": 3, "max_ngram_size": 3}
_STEP_TOKENS_A_THREAD = 64  # a request can be stopped, or join, only between steps
_BLOCK_TOKENS = 32  # of the KV cache, on a CPU
_RELEASE_SECONDS = 0.05


class Engine:
    def __init__(
        self,
        folder: str,
        window: int,
        threads: int,
        lora: tuple[str, float] | None,
        drafts: bool = True,  # tokens from the prompt, which we rely on only in greedy decoding
    ) -> None:
        self._drafting = _DRAFTING if drafts else {}
        scheduler = genai.SchedulerConfig()
        scheduler.enable_prefix_caching = True
        # Half a window more, so that the default prompts of four questions fit together.
        scheduler.num_kv_blocks = window * 3 // 2 // _BLOCK_TOKENS
        scheduler.max_num_batched_tokens = threads * _STEP_TOKENS_A_THREAD
        properties: dict[str, Any] = {
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,  # or two programs would take the same cores
            **ROUNDING,
            "prompt_lookup": drafts,
        }
        adapters = {}
        if lora:
            adapters["adapters"] = genai.AdapterConfig(genai.Adapter(lora[0]), lora[1])
        with _releasing_pages_of(Path(folder, "openvino_model.bin")):
            self._pipeline = genai.ContinuousBatchingPipeline(
                folder, scheduler, "CPU", properties | adapters
            )
            # The first pass repacks the weights. Only `generate` switches an adapter on.
            config = genai.GenerationConfig(max_new_tokens=1, **self._drafting, **adapters)
            self._pipeline.generate([_tensor([0])], [config])
        self._handles: dict[int, Any] = {}

    def add(
        self, number: int, prompt: list[int], held_to: Mapping[str, str] | None, config: Any
    ) -> None:
        """Start a request. `held_to` has a `json_schema` or a `regex`."""
        config = genai.GenerationConfig(**config, **self._drafting)
        if held_to:
            config.structured_output_config = genai.StructuredOutputConfig(**held_to)
        self._handles[number] = self._pipeline.add_request(number, _tensor(prompt), config)

    def step(self, wanted: Collection[int]) -> Iterator[tuple[Any, ...]]:
        """Drop the requests that are not wanted, and yield the others' new outputs."""
        for number in self._handles.keys() - wanted:
            self._handles.pop(number).cancel()
        if self._pipeline.has_non_finished_requests():
            self._pipeline.step()
        for number, handle in [*self._handles.items()]:
            outputs = []
            while handle.can_read():
                outputs += handle.read().values()
            ids = [id for output in outputs for id in output.generated_ids]
            log_probabilities = [each for output in outputs for each in output.generated_log_probs]
            status = handle.get_status()
            if is_last := status != genai.GenerationStatus.RUNNING:
                del self._handles[number]
            is_refused = status == genai.GenerationStatus.IGNORED
            error = "The prompt does not fit the KV cache." if is_refused else None
            if ids or is_last:
                yield number, ids, log_probabilities, is_last, error


def _tensor(ids: list[int]) -> Any:
    return ov.Tensor(np.array([ids], np.int64))


@contextmanager
def _releasing_pages_of(file: Path) -> Iterator[None]:
    """Let go of a mapped file's pages as they are read, or the weights would be held twice."""

    def release() -> None:
        madvise, path = ctypes.CDLL(None).madvise, bytes(file.resolve())
        is_last = False
        while not is_last:
            is_last = done.wait(_RELEASE_SECONDS)
            for mapping in Path("/proc/self/maps").read_bytes().splitlines():
                if mapping.endswith(path):
                    start, end = (int(address, 16) for address in mapping.split()[0].split(b"-"))
                    madvise(
                        ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED
                    )

    done, thread = Event(), Thread(target=release if sys.platform == "linux" else None)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the engine prints its warnings
    engine = Engine(**pickle.load(sys.stdin.buffer))
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        new, wanted = pickle.load(sys.stdin.buffer)
        refusals: list[tuple[Any, ...]] = []
        for number, request in new.items():
            try:
                engine.add(number, *request)
            except RuntimeError as error:  # such as for its schema. The other requests go on
                cause = str(error).strip().rpartition("\n")[2][:200]
                refusals.append((number, [], [], True, f"OpenVINO refused a request ({cause})."))
        pickle.dump([*refusals, *engine.step(wanted)], replies)
        replies.flush()


if __name__ == "__main__":
    main()
