"""BERT and two of its kin: XLM-RoBERTa, and DeBERTa-v3 (He et al. 2021)."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from holdgaze.models.onnx.checkpoint import Checkpoint, Floats
from holdgaze.models.onnx.session import Session
from holdgaze.models.onnx.tokenizer import Tokenizer

if TYPE_CHECKING:
    from holdgaze.models.onnx.graph import Graph

# All tokens' states, the first token's, or a classifier's logits.
Output: TypeAlias = Literal["all", "first", "logits"]

_DEBERTA = "deberta-v2"  # which v3 is too
_DEBERTA_V3 = {
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "norm_rel_ebd": "layer_norm",
    "position_buckets": 256,
    "max_relative_positions": -1,
}
# A classifier's two layers, and the activation between them.
_HEADS = {
    "bert": ("pooler.dense", "Tanh", "classifier"),
    "xlm-roberta": ("classifier.dense", "Tanh", "classifier.out_proj"),
    _DEBERTA: ("pooler.dense", "Gelu", "classifier"),
}
_PROTOBUF_LIMIT_GB = 2  # a graph is one message, with its weights
_POSITIONS, _TYPES = (f"embeddings.{each}_embeddings.weight" for each in ("position", "token_type"))


def is_bert(weights: Checkpoint) -> bool:
    config = weights.config
    if config.get("model_type") == _DEBERTA and not (
        all(config.get(name) == value for name, value in _DEBERTA_V3.items())
        and all(each in config.get("pos_att_type", ()) for each in ("c2p", "p2c"))
    ):
        return False
    return (
        config.get("model_type") in _HEADS
        and config.get("hidden_act") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("conv_kernel_size")
        and weights.has("model.safetensors", "tokenizer.json")
        and "embeddings.LayerNorm.weight" in weights  # early checkpoints call it gamma
        and weights.gb(in_8_bits=False) < _PROTOBUF_LIMIT_GB
    )


class Bert:
    def __init__(
        self, weights: Checkpoint, output: Output, *, in_8_bits: bool, threads: int
    ) -> None:
        self._weights, config = weights, weights.config
        self.tokenizer = Tokenizer(weights)
        self._session = Session(
            weights, output, partial(_build, output), in_8_bits=in_8_bits, threads=threads
        )
        self._start = config["pad_token_id"] + 1 if config["model_type"] == "xlm-roberta" else 0
        stated = weights.json("tokenizer_config.json").get("model_max_length") or np.inf
        self.longest = int(min(config["max_position_embeddings"] - self._start, stated))

    def __call__(self, *texts: str) -> Floats:
        """For one text or a pair, (tokens, width) or (1, labels)."""
        weights, config = self._weights, self._weights.config
        ids, types = self.tokenizer.tokens(*texts, longest=self.longest)
        rows = weights.rows("embeddings.word_embeddings.weight", ids)
        if config.get("type_vocab_size", 2):
            rows += weights.rows(_TYPES, types)
        if config["model_type"] == _DEBERTA:
            return self._session(embeddings=rows[None], buckets=_buckets(len(ids), config))
        rows += weights.rows(_POSITIONS, slice(self._start, self._start + len(ids)))
        return self._session(embeddings=rows[None])


def _build(output: Output, graph: Graph) -> str:
    op, config = graph.op, graph.weights.config
    norm = partial(graph.norm, epsilon=config["layer_norm_eps"])
    is_deberta = config["model_type"] == _DEBERTA
    attend = _DisentangledAttention(graph) if is_deberta else partial(_attention, graph)
    states = norm(graph.input("embeddings"), "embeddings.LayerNorm")
    for at in range(count := config["num_hidden_layers"]):
        layer = f"encoder.layer.{at}"
        attended = attend(states, f"{layer}.attention.self")
        if at == count - 1 and output != "all":  # from here on, no other token can change the first
            states, attended = (graph.part(each, 0, 1, axis=1) for each in (states, attended))
        states = op("Add", states, graph.linear(attended, f"{layer}.attention.output.dense"))
        states = norm(states, f"{layer}.attention.output.LayerNorm")
        wide = op("Gelu", graph.linear(states, f"{layer}.intermediate.dense"))
        states = op("Add", states, graph.linear(wide, f"{layer}.output.dense"))
        states = norm(states, f"{layer}.output.LayerNorm")
    if output != "logits":
        return states
    pooler, activation, classifier = _HEADS[config["model_type"]]
    pooled = op(activation, graph.exact_linear(states, *graph.parameters(pooler)))
    return graph.exact_linear(pooled, *graph.parameters(classifier))


def _attention(graph: Graph, states: str, layer: str) -> str:
    own = graph.projections(states, *(f"{layer}.{each}" for each in ("query", "key", "value")))
    heads = graph.weights.config["num_attention_heads"]
    return graph.op("com.microsoft:MultiHeadAttention", *own, num_heads=heads)


class _DisentangledAttention:
    """A score also has each token's product with an embedding of its distance from the other."""

    def __init__(self, graph: Graph) -> None:
        self._graph, config = graph, graph.weights.config
        self._heads = config["num_attention_heads"]
        self._scale = (3 * config["hidden_size"] / self._heads) ** -0.5  # three terms
        self._by_query = graph.input("buckets", np.int32)
        self._by_key = self._swapped(self._by_query)
        rows = graph.weights["encoder.rel_embeddings.weight"]
        rows -= rows.mean(1, keepdims=True)
        rows /= np.sqrt(rows.var(1, keepdims=True) + config["layer_norm_eps"])
        gain, bias = graph.parameters("encoder.LayerNorm")
        self._distances = rows * gain + bias  # (buckets, width)

    def __call__(self, states: str, layer: str) -> str:
        op, layers = self._graph.op, [f"{layer}.{each}_proj" for each in ("query", "key", "value")]
        queries, keys, values = self._graph.projections(states, *layers)
        bias = op(
            "Add",
            self._scores(queries, layers[1], self._by_query),
            self._swapped(self._scores(keys, layers[0], self._by_key)),
        )
        inputs = queries, keys, values, "", "", bias
        options = {"num_heads": self._heads, "scale": self._scale}
        return op("com.microsoft:MultiHeadAttention", *inputs, **options)

    def _scores(self, states: str, other_side: str, buckets: str) -> str:
        """(1, heads, tokens, tokens)."""
        op, (weight, bias) = self._graph.op, self._graph.parameters(other_side)
        projected = (self._distances @ weight.T + bias) * np.float32(self._scale)
        by_head = projected.reshape(len(projected), self._heads, -1).transpose(1, 2, 0)
        split = op("Reshape", states, np.array([0, 0, self._heads, -1], np.int64))
        for_each_bucket = op("MatMul", op("Transpose", split, perm=[0, 2, 1, 3]), by_head)
        return op("GatherElements", for_each_bucket, buckets, axis=3)

    def _swapped(self, square: str) -> str:
        return self._graph.op("Transpose", square, perm=[0, 1, 3, 2])


def _buckets(tokens: int, config: dict[str, Any]) -> NDArray[np.int32]:
    """Of each pair's distance, (1, heads, tokens, tokens). Far ones are on a logarithmic scale."""
    span, farthest = config["position_buckets"], config["max_position_embeddings"] - 1
    near, distances = span // 2, np.subtract.outer(np.arange(tokens), np.arange(tokens))
    growth = np.log(np.maximum(abs(distances), near) / near) / np.log(farthest / near)
    far = np.sign(distances) * (near + np.ceil(growth * (near - 1)))
    buckets = (np.where(abs(distances) <= near, distances, far) + span).clip(0, 2 * span - 1)
    return np.tile(buckets.astype(np.int32), (1, config["num_attention_heads"], 1, 1))
