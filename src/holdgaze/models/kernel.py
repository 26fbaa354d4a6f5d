"""The attention function that models are given: torch's fused kernel, with a pass's own keys."""

from typing import Any, Protocol

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

_NAME = "holdgaze_sdpa"


class Memory(Protocol):
    """Stands in for a cache. It is called for each layer in turn."""

    mask: Tensor | None  # (1, 1, new tokens, all tokens); None where causal attention will do

    def join(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """From the new tokens' to all tokens', each (1, heads, tokens, width)."""

    def watch(self, queries: Tensor, keys: Tensor, values: Tensor, output: Tensor) -> None:
        """The inputs are (heads, tokens, width). It may rewrite `output`, (new, heads, width)."""


def can_use_kernel(model: Any) -> bool:
    return bool(model.config._attn_implementation == "sdpa" and model.is_backend_compatible())


def use_kernel(model: Any) -> None:
    """Its forward pass then takes a `memory`, and is otherwise as it was."""
    AttentionInterface.register(_NAME, _attend)
    AttentionMaskInterface.register(_NAME, sdpa_mask)
    model.set_attn_implementation(_NAME)


def _attend(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    memory: Memory | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    if memory:
        (key, value), attention_mask = memory.join(key, value), memory.mask
    # A CPU's kernel for half precision is slower, and for a single token several times so.
    working = torch.float32 if query.is_cpu else query.dtype
    inputs = query.to(working), key.to(working), value.to(working)
    output = sdpa_attention_forward(module, *inputs, attention_mask, **options)[0].to(query.dtype)
    if memory:
        scale = options.get("scaling") or query.shape[-1] ** -0.5
        memory.watch(query[0] * scale, key[0], value[0], output[0])
    return output, None
