"""Builds an ONNX graph for one sequence at a time, so that it has no padding and no mask.

A value is the name of a node's output. States are (1, tokens, width).
"""

from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from holdgaze.models.onnx.checkpoint import Checkpoint, Floats

_OPSETS = {"": 20, "com.microsoft": 1}
_IR_VERSION = 9
# Not 127: without VNNI, x86 adds two products in 16 bits, which full-sized weights overflow.
_WEIGHT_STEPS = 63
_TINY = np.float32(1e-12)


class Graph:
    def __init__(self, weights: Checkpoint, *, in_8_bits: bool) -> None:
        self.weights, self._in_8_bits = weights, in_8_bits
        self._inputs: list[Any] = []
        self._constants: list[Any] = []
        self._nodes: list[Any] = []

    def input(self, name: str, dtype: type = np.float32) -> str:
        self._inputs.append(_described(name, dtype))
        return name

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """`kind` may follow its domain and a colon. An input that is no string is a constant."""
        domain, _, kind = kind.rpartition(":")
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def part(self, states: str, start: int, end: int, *, axis: int) -> str:
        return self.op("Slice", states, *np.array([[start], [end], [axis]], np.int64))

    def norm(self, states: str, layer: str, epsilon: float) -> str:
        return self.op("LayerNormalization", states, *self.parameters(layer), epsilon=epsilon)

    def parameters(self, layer: str) -> tuple[Floats, Floats]:
        return self.weights[f"{layer}.weight"], self.weights[f"{layer}.bias"]

    def exact_linear(self, states: str, weight: Floats, bias: Floats) -> str:
        return self.op("Add", self.op("MatMul", states, weight.T), bias)

    def linear(self, states: str, *layers: str) -> str:
        """Several layers' outputs come end to end."""
        weight, bias = map(np.concatenate, zip(*map(self.parameters, layers), strict=True))
        if not self._in_8_bits:
            return self.exact_linear(states, weight, bias)
        op, scales = self.op, np.maximum(np.abs(weight).max(1), _TINY) / _WEIGHT_STEPS
        integers = np.rint(weight / scales[:, None]).astype(np.int8).T
        # The kernel has one scale for all tokens, and a few are far larger than the rest.
        sizes = op("Max", op("ReduceMax", op("Abs", states), np.array([2], np.int64)), _TINY)
        alike = op("Div", states, sizes)
        products = op("com.microsoft:DynamicQuantizeMatMul", alike, integers, scales)
        return op("Add", op("Mul", products, sizes), bias)

    def projections(self, states: str, *layers: str) -> list[str]:
        """Queries, keys and values, from one product."""
        joined, width = self.linear(states, *layers), len(self.weights[f"{layers[0]}.bias"])
        return [self.part(joined, at * width, (at + 1) * width, axis=2) for at in range(3)]

    def serialised(self, output: str) -> bytes:
        outputs = [_described(output, np.float32)]
        graph = helper.make_graph(self._nodes, "encoder", self._inputs, outputs, self._constants)
        opsets = [helper.make_opsetid(*each) for each in _OPSETS.items()]
        model = helper.make_model(graph, ir_version=_IR_VERSION, opset_imports=opsets)
        return bytes(model.SerializeToString())

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _described(name: str, dtype: type) -> Any:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), None
    )
