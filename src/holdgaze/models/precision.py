"""Fewer bits, and the quickest of torch's kernels for them. docs/performance.md has the reasons."""

from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from holdgaze.models import hardware

# A smaller model's time goes on Python, so rounding it would gain nothing.
_WORTH_ROUNDING_BYTES = 32 * 2**20
# Up to so many tokens, a layer's time goes on reading its weights. Past it, on arithmetic.
_FEW_TOKENS = 8
_INT8_BLOCK = 32  # the kernel reads a row in whole blocks
_ROWS = 128  # rounded at a time, to stay in the CPU's cache


def dtype_for(folder: str) -> torch.dtype:
    return hardware.dtype() if _is_large(folder) else torch.float32


def _is_large(folder: str) -> bool:
    weights = Path(folder).glob("*.safetensors")
    return sum(file.stat().st_size for file in weights) > _WORTH_ROUNDING_BYTES


def decode_in_8_bits(model: Any, folder: str) -> None:
    """Give the layers that run for each new token 8-bit weights, for short passes alone."""
    if not (hardware.may_round() and _is_large(folder) and _is_on_x86()):
        return
    for layer in [*model.get_decoder().modules(), model.get_output_embeddings()]:
        if type(layer) is nn.Linear and layer.in_features % _INT8_BLOCK == 0:
            layer.int8 = weights = Int8Weights.rounded(layer.weight)  # type: ignore[assignment]
            layer.forward = partial(_int8_linear, weights, layer.bias, layer.forward)  # type: ignore[method-assign]


class Int8Weights:
    """Integers (outputs, inputs), and each row's scale."""

    def __init__(self, integers: Tensor, scales: Tensor) -> None:
        self._integers, self._scales = integers, scales

    @classmethod
    @torch.no_grad()
    def rounded(cls, weight: Tensor) -> "Int8Weights":
        integers, scales = torch.empty_like(weight, dtype=torch.int8), []
        for rows, own in zip(weight.split(_ROWS), integers.split(_ROWS), strict=True):
            exact = rows.to(torch.float32, copy=True)
            scales.append((exact.abs().amax(1) / 127).clamp(min=1e-12).bfloat16())
            own.copy_(exact.div_(scales[-1].float()[:, None]).round_().clamp_(-127, 127))
        return cls(integers, torch.cat(scales))

    @classmethod
    def joined(cls, *layers: Any) -> "Int8Weights":
        """Those of layers that read the same input, end to end. Each then holds a view of them."""
        parts = [layer.int8 for layer in layers]
        integers = torch.cat([each._integers for each in parts])
        for part, own in zip(
            parts, integers.split([len(each._scales) for each in parts]), strict=True
        ):
            part._integers = own
        return cls(integers, torch.cat([each._scales for each in parts]))

    def __call__(self, rows: Tensor) -> Tensor:
        """From (tokens, inputs) to (tokens, outputs), in bfloat16."""
        return torch._weight_int8pack_mm(rows.bfloat16(), self._integers, self._scales)


def _int8_linear(weights: Int8Weights, bias: Tensor | None, full: Any, inputs: Tensor) -> Tensor:
    shape = inputs.shape
    if inputs.numel() > _FEW_TOKENS * shape[-1]:
        return full(inputs)  # type: ignore[no-any-return]
    outputs = weights(inputs.reshape(-1, shape[-1]).contiguous()).view(*shape[:-1], -1)
    return outputs.to(inputs.dtype) if bias is None else outputs + bias


def multiply_on_onednn(model: Any) -> None:
    """torch's default for float32, MKL, leaves AVX-512 unused on AMD's CPUs."""
    if _is_on_x86() and hardware.cpu_has("avx512_f") and torch.backends.mkldnn.is_available():
        for layer in model.modules():
            if type(layer) is nn.Linear and layer.weight.dtype == torch.float32:
                layer.forward = partial(_onednn_linear, layer.weight, layer.bias)  # type: ignore[method-assign]


def _onednn_linear(weight: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return outputs


def _is_on_x86() -> bool:
    return hardware.device() == "cpu" and hardware.cpu_has("avx2")


def compute_in_float32(model: Any) -> None:
    """The token table stays mapped from its file, so only the rows that are used take memory."""
    table = model.get_input_embeddings()
    stored, table.weight = table.weight.data, None
    model.float()
    _set_table(table, stored)


def halve_embeddings(model: Any) -> None:
    """Keep a token table that was trained in half precision in that form. No result changes."""
    table, head = model.get_input_embeddings(), model.get_output_embeddings()
    weights = table.weight
    if type(table) is not torch.nn.Embedding or (head is not None and head.weight is weights):
        return
    for half in (torch.bfloat16, torch.float16) if weights.dtype == torch.float32 else ():
        if all(torch.equal(rows.to(half).float(), rows) for rows in weights.data.split(4096)):
            _set_table(table, weights.data.to(half))
            return


def _set_table(table: nn.Embedding, weights: Tensor) -> None:
    table.register_forward_hook(lambda _module, _ids, rows: rows.float())
    del table.weight  # as a parameter, it would pass for the whole model's precision
    table.register_buffer("weight", weights)
