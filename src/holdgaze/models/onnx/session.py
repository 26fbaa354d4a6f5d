"""Running a graph on the CPU."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from holdgaze.core.telemetry import silence_telemetry
from holdgaze.models.hardware import cores
from holdgaze.models.onnx.checkpoint import Checkpoint, Floats

if TYPE_CHECKING:
    from holdgaze.models.onnx.graph import Graph

_Item = TypeVar("_Item")
_FATAL = 4  # errors are raised, so they need no log


class Session:
    """`build` adds a model to a graph, and gives its output. It runs once on each machine."""

    def __init__(
        self,
        weights: Checkpoint,
        name: str,
        build: Callable[[Graph], str],
        *,
        in_8_bits: bool,
        threads: int,
    ) -> None:
        def serialised() -> bytes:
            from holdgaze.models.onnx.graph import Graph

            graph = Graph(weights, in_8_bits=in_8_bits)
            return graph.serialised(build(graph))

        silence_telemetry()
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, _FATAL
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # both only ever grow
        # Threads that spin while they wait would take cores from the LLM.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        model = weights.derived(f"{name}-{'int8' if in_8_bits else 'float32'}.onnx", serialised)
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def __call__(self, **inputs: Any) -> Floats:
        """The output, (tokens, width)."""
        return np.asarray(self._session.run(None, inputs)[0][0])


def side_by_side(run: Callable[[_Item], Floats], items: Sequence[_Item]) -> Floats:
    """A sequence to each core. That scales better than sharing each product among them."""
    with ThreadPoolExecutor(cores()) as threads:
        return np.array(list(threads.map(run, items)), np.float32)


def unit_length(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
