"""A decoder with Llama's layout as an OpenVINO graph: Llama, Granite and SmolLM3.

It is laid out as optimum-intel's exports are, since the engine finds the KV cache, RoPE and RMSNorm
by their patterns, and a LoRA adapter finds its layers by their names.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from numpy.typing import NDArray

Node: TypeAlias = Any
_END = 2**63 - 1


def decoder_graph(config: Mapping[str, Any], load: Callable[[str], NDArray[Any]]) -> Any:
    """Build the model. `load` gives a norm's `weight`, or a matrix's `weight` and `scale`."""
    return _Decoder(config, load).model()


def _floats(values: Any) -> Node:
    return ops.constant(np.asarray(values, np.float32))


def _integers(values: Any) -> Node:
    return ops.constant(np.asarray(values, np.int64))


def _input(name: str, shape: list[int], dtype: type = np.int64) -> Node:
    parameter = ops.parameter(shape, dtype, name=name)
    parameter.output(0).set_names({name})
    return parameter


class _Decoder:
    def __init__(self, config: Mapping[str, Any], load: Callable[[str], NDArray[Any]]) -> None:
        self._config, self._load = config, load
        self._heads, self._kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
        self._head_width = config["hidden_size"] // self._heads
        self._ids = _input("input_ids", [-1, -1])
        self._padding = _input("attention_mask", [-1, -1])
        self._positions = _input("position_ids", [-1, -1])
        self._beams = _input("beam_idx", [-1], np.int32)
        self._cache_updates: list[Node] = []
        self._mask = self._causal_mask()
        self._cos, self._sin = self._rope_tables()

    def model(self) -> Any:
        config, table = self._config, self._matrix("model.embed_tokens")
        # Only Granite has the multipliers.
        hidden = ops.gather(table, ops.convert(self._ids, np.int32), _integers(0))
        hidden = ops.multiply(hidden, _floats(config.get("embedding_multiplier", 1)))
        residual_scale = _floats(config.get("residual_multiplier", 1))
        for layer in range(config["num_hidden_layers"]):
            name = f"model.layers.{layer}"
            attended = self._attention(self._norm(hidden, f"{name}.input_layernorm"), layer)
            hidden = ops.add(hidden, ops.multiply(attended, residual_scale))
            fed = self._mlp(self._norm(hidden, f"{name}.post_attention_layernorm"), name)
            hidden = ops.add(hidden, ops.multiply(fed, residual_scale))
        hidden = self._norm(hidden, "model.norm", 1 / config.get("logits_scaling", 1))
        head = table if config.get("tie_word_embeddings") else self._matrix("lm_head")
        logits = ops.matmul(hidden, head, False, True)
        logits.output(0).set_names({"logits"})
        inputs = [self._ids, self._padding, self._positions, self._beams]
        return ov.Model([ops.result(logits)], self._cache_updates, inputs)

    def _matrix(self, name: str) -> Node:
        levels = ops.constant(self._load(f"{name}.weight"), shared_memory=True)
        scale = ops.constant(self._load(f"{name}.scale"))  # (rows, 1)
        return ops.convert(ops.multiply(ops.convert(levels, np.float16), scale), np.float32)

    def _linear(self, hidden: Node, name: str) -> Node:
        return ops.matmul(hidden, self._matrix(name), False, True, name=name)

    def _norm(self, hidden: Node, name: str, factor: float = 1) -> Node:
        mean_square = ops.reduce_mean(ops.power(hidden, _floats(2)), _integers([-1]), True)
        root = ops.sqrt(ops.add(mean_square, _floats(self._config["rms_norm_eps"])))
        weight = _floats(factor * self._load(f"{name}.weight")[None, None])
        return ops.multiply(weight, ops.multiply(hidden, ops.power(root, _floats(-1))))

    def _mlp(self, hidden: Node, layer: str) -> Node:
        if "shared_intermediate_size" in self._config:  # Granite 4 joins the first two matrices
            both = self._linear(hidden, f"{layer}.shared_mlp.input_linear")
            gate, up = ops.split(both, _integers(-1), 2).outputs()
            down = f"{layer}.shared_mlp.output_linear"
        else:
            gate, up = (self._linear(hidden, f"{layer}.mlp.{part}_proj") for part in ("gate", "up"))
            down = f"{layer}.mlp.down_proj"
        return self._linear(ops.multiply(ops.swish(gate), up), down)

    def _attention(self, hidden: Node, layer: int) -> Node:
        name, heads_first = f"model.layers.{layer}.self_attn", _integers([0, 2, 1, 3])

        def projected(part: str, heads: int) -> Node:  # (batch, heads, tokens, head width)
            shape = _integers([0, 0, heads, self._head_width])
            flat = self._linear(hidden, f"{name}.{part}_proj")
            return ops.transpose(ops.reshape(flat, shape, True), heads_first)

        queries, keys = projected("q", self._heads), projected("k", self._kv_heads)
        uses_rope = self._config.get("no_rope_layers")  # SmolLM3's, in which 1 means RoPE
        if not uses_rope or uses_rope[layer]:
            queries, keys = self._rope(queries), self._rope(keys)
        attended = ops.scaled_dot_product_attention(
            queries,
            self._with_cache(keys, layer, "key"),
            self._with_cache(projected("v", self._kv_heads), layer, "value"),
            self._mask,
            _floats(self._config.get("attention_multiplier", self._head_width**-0.5)),
        )
        shape = _integers([0, 0, self._heads * self._head_width])
        joined = ops.reshape(ops.transpose(attended, heads_first), shape, True)
        return self._linear(joined, f"{name}.o_proj")

    def _with_cache(self, new: Node, layer: int, kind: str) -> Node:
        """Append to the KV cache, and give all of it, repeated for each query head."""
        about = ov.op.util.VariableInfo()
        about.data_shape = ov.PartialShape([-1, self._kv_heads, -1, self._head_width])
        about.data_type = ov.Type.f32
        about.variable_id = f"past_key_values.{layer}.{kind}present.{layer}.{kind}"
        variable = ov.op.util.Variable(about)
        batch = ops.gather(ops.shape_of(self._ids), _integers([0]), _integers(0))
        no_tokens = ops.concat([batch, _integers([self._kv_heads, 0, self._head_width])], 0)
        past = ops.read_value(ops.broadcast(_floats(0), no_tokens), variable)
        cache = ops.concat([ops.gather(past, self._beams, _integers(0)), new], -2)
        self._cache_updates.append(ops.assign(cache, variable))
        repeats = _integers([1, 1, self._heads // self._kv_heads, 1, 1])
        grouped = ops.unsqueeze(cache, _integers(2))
        repeated = ops.broadcast(grouped, repeats, broadcast_spec="BIDIRECTIONAL")
        return ops.reshape(repeated, _integers([0, self._heads, -1, self._head_width]), True)

    def _causal_mask(self) -> Node:  # (batch, 1, new tokens, all tokens)
        counted = ops.cum_sum(self._padding, _integers(1), exclusive=True)
        key_positions = ops.unsqueeze(counted, _integers([1, 2]))
        is_past = ops.less_equal(key_positions, ops.unsqueeze(self._positions, _integers([1, 3])))
        is_token = ops.unsqueeze(ops.convert(self._padding, ov.Type.boolean), _integers([1, 2]))
        return ops.logical_and(is_past, is_token)

    def _rope_tables(self) -> tuple[Node, Node]:  # each (batch, 1, tokens, head width)
        exponents = np.arange(0, self._head_width, 2) / self._head_width
        frequencies = _floats((self._config["rope_theta"] ** -exponents)[None, :, None])
        positions = ops.convert(ops.unsqueeze(self._positions, _integers(1)), np.float32)
        half = ops.transpose(ops.matmul(frequencies, positions, False, False), _integers([0, 2, 1]))
        angles = ops.concat([half, half], -1)
        cos, sin = (ops.unsqueeze(wave(angles), _integers(1)) for wave in (ops.cos, ops.sin))
        return cos, sin

    def _rope(self, heads: Node) -> Node:
        middle = self._head_width // 2
        first, second = (
            ops.slice(heads, *map(_integers, ([start], [stop], [1], [3])))
            for start, stop in ((0, middle), (middle, _END))
        )
        turned = ops.concat([ops.multiply(second, _floats(-1)), first], -1)
        return ops.add(ops.multiply(heads, self._cos), ops.multiply(turned, self._sin))
