"""The next token of a lone reply on a CPU, for Llama's layout: SmolLM, SmolVLM and LLaVA.

With 8-bit weights, half of `transformers`' pass goes on Python and on tensors of one row. This is
the same arithmetic in far fewer calls. A reply's tokens are never mixed, so it needs no hook.
"""

import time
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn.functional import rms_norm, scaled_dot_product_attention, silu

from holdgaze.models.chat_template import Piece
from holdgaze.models.precision import Int8Weights
from holdgaze.models.prefix import Prefix

_SPARE_TOKENS = 64


def can_step(model: Any) -> bool:
    language = model.get_decoder()
    linear = [each for each in language.modules() if type(each) is nn.Linear]
    return (
        language.config.model_type == "llama"
        and language.config.hidden_act == "silu"
        and all(hasattr(each, "int8") and each.bias is None for each in linear)
    )


class Stepper:
    def __init__(self, model: Any) -> None:
        self._model, self._language = model, model.get_decoder()
        self._layers = [_Layer(each) for each in self._language.layers]
        # The latest reply's keys and values, by its last token. They go when the reply does.
        self._latest: WeakKeyDictionary[Prefix, Tensor] = WeakKeyDictionary()

    @torch.inference_mode()
    def step(self, parent: Prefix, pieces: Sequence[Piece]) -> Prefix:
        started, model = time.perf_counter(), self._model
        state = model.get_input_embeddings()(torch.tensor(pieces[0].ids)).float()  # (1, hidden)
        rotation = self._rotation(parent.position)
        memory, at = self._memory(parent)
        entering, queries = [], []
        for layer, own in zip(self._layers, memory[..., : at + 1, :], strict=True):
            entering.append(state)
            state, asked = layer(state, rotation, own)
            queries.append(asked)
        logits = model.get_output_embeddings()(self._language.norm(state.to(model.dtype)))
        keys, values = memory[..., at, None, :].to(model.dtype, copy=True).chunk(2, dim=1)
        scaled = torch.stack(queries)[:, :, None] * len(rotation) ** -0.5
        child = Prefix(
            parent,
            pieces,
            parent.position + 1,
            logits[0].float(),
            hidden=torch.cat(entering).to(model.dtype),
            queries=scaled.to(model.dtype).unbind(),
            keys=keys.unbind(),
            values=values.unbind(),
            seconds=time.perf_counter() - started,
        )
        self._latest = WeakKeyDictionary({child: memory})
        return child

    def _rotation(self, position: int) -> Tensor:
        """RoPE at this position as a matrix, (width, width)."""
        cos, sin = self._language.rotary_emb(torch.ones(1), torch.tensor([[position]]))
        turns = sin[0, 0].chunk(2)[0]
        return cos[0, 0].diag() + turns.diag(len(turns)) - turns.diag(-len(turns))  # type: ignore[no-any-return]

    def _memory(self, parent: Prefix) -> tuple[Tensor, int]:
        """(layers, key heads then value heads, room for tokens, width), and how many are in it."""
        line = parent.lineage()
        length = sum(map(len, line))
        memory = self._latest.pop(parent, None)
        if memory is None or memory.shape[2] == length:
            heads, _, width = parent.keys[0].shape
            memory = torch.empty(len(self._layers), 2 * heads, length + _SPARE_TOKENS, width)
            for layer, own in enumerate(memory[:, :, :length]):
                own[:heads] = torch.cat([each.keys[layer] for each in line], dim=1)
                own[heads:] = torch.cat([each.values[layer] for each in line], dim=1)
        return memory, length


class _Layer:
    def __init__(self, layer: Any) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        self._inputs = Int8Weights.joined(attention.q_proj, attention.k_proj, attention.v_proj)
        self._output = Int8Weights.joined(attention.o_proj)
        self._up = Int8Weights.joined(mlp.gate_proj, mlp.up_proj)
        self._down = Int8Weights.joined(mlp.down_proj)
        self._norms = [
            ([len(norm.weight)], norm.weight.data.float(), norm.variance_epsilon)
            for norm in (layer.input_layernorm, layer.post_attention_layernorm)
        ]

    def __call__(self, state: Tensor, rotation: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The next state, and the queries (heads, width). It fills `memory`'s last token."""
        shared, width = memory.shape[0] // 2, memory.shape[2]  # heads of keys, or of values
        heads = self._inputs(rms_norm(state, *self._norms[0])).view(-1, width).float()
        heads[:-shared] = heads[:-shared] @ rotation
        queries, memory[:, -1] = heads[: -2 * shared], heads[-2 * shared :]
        keys, values = memory[None].chunk(2, dim=1)
        # The queries that share a key head pass for so many tokens of one head.
        attended = scaled_dot_product_attention(queries.view(1, shared, -1, width), keys, values)
        state = state + self._output(attended.reshape(1, -1))
        gate, up = self._up(rms_norm(state, *self._norms[1])).chunk(2, dim=1)
        return state + self._down(silu(gate) * up), queries
