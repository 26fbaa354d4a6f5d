"""Fewer bits, and the quickest of torch's kernels for them. docs/performance.md has the reasons."""

import sys
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from holdgaze.core.settings import precision
from holdgaze.models.hardware import device
from holdgaze.models.hub import is_large

# Their code never reads a layer's weights but through the layer.
_CAN_KEEP_HALF = ("idefics3", "smolvlm", "llama", "granite", "granitemoehybrid")
# Up to so many tokens, a layer's time goes on reading its weights. Past it, on arithmetic.
_FEW_TOKENS = 8
_INT8_BLOCK = 32  # the kernel reads a row in whole blocks
_ROWS = 128  # rounded at a time, to stay in the CPU's cache


def may_round() -> bool:
    return precision() == "auto"


def dtype() -> torch.dtype:
    if not may_round():
        return torch.float32
    if device() == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if is_native else torch.float16
    if device() == "mps":
        return torch.bfloat16 if torch.backends.mps.is_macos_or_newer(14, 0) else torch.float16
    # Other CPUs emulate half precision, far slower than they run float32.
    return torch.bfloat16 if _cpu_has("avx512_bf16") else torch.float32


def dtype_for(folder: str) -> torch.dtype:
    return dtype() if is_large(folder) else torch.float32


def has_8_bit_kernel() -> bool:
    """In torch's Windows build it is scalar, and several times slower than float32."""
    return device() == "cpu" and _cpu_has("avx2") and sys.platform != "win32"


def _decodes_in_8_bits(folder: str) -> bool:
    return may_round() and is_large(folder) and has_8_bit_kernel()


def _cpu_has(instructions: str) -> bool:
    return bool(torch.cpu.get_capabilities().get(instructions))


def decode_in_8_bits(model: Any, folder: str) -> None:
    """Give the layers that run for each new token 8-bit weights, for short passes alone."""
    if not _decodes_in_8_bits(folder):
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


def can_keep_half(config: Any, folder: str) -> bool:
    """Only prefill then reads the weights, and widening them is a small part of its time."""
    is_wide = _decodes_in_8_bits(folder) and dtype() == torch.float32
    return is_wide and config.model_type in _CAN_KEEP_HALF


def compute_in_float32(model: Any) -> None:
    """Its matrices stay as they are stored, in half the memory. No result changes."""
    layers = [each for each in model.modules() if type(each) in (nn.Linear, nn.Embedding)]
    shared = {id(each.weight): each.weight.data for each in layers}  # a head may be the table
    stored = [shared[id(each.weight)] for each in layers]
    for layer in layers:
        del layer.weight  # as a parameter, it would pass for the whole model's precision
    model.float()
    for layer, weight in zip(layers, stored, strict=True):
        layer.register_buffer("weight", weight)
        if type(layer) is nn.Linear:
            layer.forward = partial(_widened_linear, weight, layer.bias)  # type: ignore[method-assign]
        else:
            layer.register_forward_hook(lambda _module, _ids, rows: rows.float())


def _widened_linear(weight: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    return nn.functional.linear(inputs, weight.float(), bias)
