"""SigLIP (Zhai et al. 2023). Each of its two towers is loaded when it is first needed."""

from __future__ import annotations

import string
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import count, takewhile
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from holdgaze.core.pictures import Picture
from holdgaze.models.hardware import cores
from holdgaze.models.onnx.checkpoint import Checkpoint, Floats
from holdgaze.models.onnx.session import Session, unit_length
from holdgaze.models.onnx.tokenizer import Tokenizer
from holdgaze.models.picture_embedder import PictureEmbedder

if TYPE_CHECKING:
    from holdgaze.models.onnx.graph import Graph

_EPSILON, _HEADS = 1e-6, 12  # the second where the config leaves it out
# As it was trained. Its tokenizer.json overlooks some.
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_PADDING = 1  # the end-of-text token
_WORDS, _TEXT_POSITIONS = (
    f"text_model.embeddings.{each}_embedding.weight" for each in ("token", "position")
)


class Siglip(PictureEmbedder):
    @staticmethod
    def can_run(weights: Checkpoint) -> bool:
        """SigLIP 2 has the same layers, and tokenises otherwise."""
        tokenizer = weights.json("tokenizer_config.json").get("tokenizer_class")
        return tokenizer == "SiglipTokenizer" and weights.has("model.safetensors", "tokenizer.json")

    def __init__(self, weights: Checkpoint, *, in_8_bits: bool) -> None:
        super().__init__(weights.folder, len(weights["text_model.head.bias"]))
        self._weights, self._in_8_bits = weights, in_8_bits
        self._tokenizer = Tokenizer(weights)
        self._preparing = weights.json("preprocessor_config.json")

    def texts(self, texts: Sequence[str]) -> Floats:
        positions = self._weights[_TEXT_POSITIONS]

        def vector(text: str) -> Floats:
            # It reads its last position, so it needs the padding that it was trained with.
            ids, _ = self._tokenizer.tokens(text.translate(_NO_PUNCTUATION), longest=len(positions))
            ids += [_PADDING] * (len(positions) - len(ids))
            return self._text(embeddings=(self._weights.rows(_WORDS, ids) + positions)[None])

        return unit_length(np.concatenate([*map(vector, texts)]))

    def pictures(self, pictures: Sequence[Picture]) -> Floats:
        preparing = self._preparing
        size = preparing["size"]["width"], preparing["size"]["height"]

        def vector(picture: Picture) -> Floats:
            levels = np.asarray(picture.resize(size, Image.Resampling(preparing["resample"]))) / 255
            pixels = (levels - preparing["image_mean"]) / preparing["image_std"]
            return self._vision(pixels=pixels.transpose(2, 0, 1)[None].astype(np.float32))

        return unit_length(np.concatenate([*map(vector, pictures)]))

    @cached_property
    def _text(self) -> Session:
        return self._session("text", _text_tower)

    @cached_property
    def _vision(self) -> Session:
        return self._session("vision", _vision_tower)

    def _session(self, name: str, build: Callable[[int, Graph], str]) -> Session:
        heads = self._weights.config[f"{name}_config"].get("num_attention_heads", _HEADS)
        own = partial(build, heads)
        return Session(self._weights, name, own, in_8_bits=self._in_8_bits, threads=cores())


def vision_layers(weights: Checkpoint, tower: str) -> Session:
    """Of a vision-language model whose encoder is a SigLIP's: from `patches` to their features."""

    def build(graph: Graph) -> str:
        heads = weights.config["vision_config"].get("num_attention_heads", _HEADS)
        states = _layers(graph, graph.input("patches"), tower, heads)
        return graph.norm(states, f"{tower}.post_layernorm", _EPSILON)

    return Session(weights, "vision-layers", build, in_8_bits=True, threads=cores())


def _text_tower(heads: int, graph: Graph) -> str:
    states = _layers(graph, graph.input("embeddings"), "text_model", heads)
    last = graph.part(states, -1, len(graph.weights[_TEXT_POSITIONS]), axis=1)
    last = graph.norm(last, "text_model.final_layer_norm", _EPSILON)
    return graph.exact_linear(last, *graph.parameters("text_model.head"))


def _vision_tower(heads: int, graph: Graph) -> str:
    op, weights, head = graph.op, graph.weights, "vision_model.head"
    kernels, bias = graph.parameters("vision_model.embeddings.patch_embedding")
    patches = op("Conv", graph.input("pixels"), kernels, bias, strides=kernels.shape[2:])
    in_a_row = op("Reshape", patches, np.array([0, 0, -1], np.int64))
    patches = op("Transpose", in_a_row, perm=[0, 2, 1])
    states = op("Add", patches, weights["vision_model.embeddings.position_embedding.weight"])
    states = _layers(graph, states, "vision_model", heads)
    states = graph.norm(states, "vision_model.post_layernorm", _EPSILON)
    # It is pooled by the attention of one learnt query.
    joined = (weights[f"{head}.attention.in_proj_{each}"] for each in ("weight", "bias"))
    (query, query_bias), *others = zip(*(np.split(each, 3) for each in joined), strict=True)
    probe = weights[f"{head}.probe"] @ query.T + query_bias
    keys, values = (graph.exact_linear(states, *each) for each in others)
    pooled = op("com.microsoft:MultiHeadAttention", probe, keys, values, num_heads=heads)
    pooled = graph.exact_linear(pooled, *graph.parameters(f"{head}.attention.out_proj"))
    return _with_mlp(graph, pooled, f"{head}.layernorm", f"{head}.mlp")


def _layers(graph: Graph, states: str, tower: str, heads: int) -> str:
    layers = (f"{tower}.encoder.layers.{at}" for at in count())
    for layer in takewhile(lambda each: f"{each}.layer_norm1.bias" in graph.weights, layers):
        normed = graph.norm(states, f"{layer}.layer_norm1", _EPSILON)
        own = graph.projections(normed, *(f"{layer}.self_attn.{each}_proj" for each in "qkv"))
        attended = graph.op("com.microsoft:MultiHeadAttention", *own, num_heads=heads)
        states = graph.op("Add", states, graph.linear(attended, f"{layer}.self_attn.out_proj"))
        states = _with_mlp(graph, states, f"{layer}.layer_norm2", f"{layer}.mlp")
    return states


def _with_mlp(graph: Graph, states: str, norm: str, mlp: str) -> str:
    wide = graph.linear(graph.norm(states, norm, _EPSILON), f"{mlp}.fc1")
    wide = graph.op("Gelu", wide, approximate="tanh")
    return graph.op("Add", states, graph.linear(wide, f"{mlp}.fc2"))
