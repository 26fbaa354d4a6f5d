"""One forward pass of a decoder, which can extend several prefixes at once.

Their new tokens are laid end to end after the keys of all their ancestors, and a mask lets each
see only its own. So a shared prompt is held once, and the weights are read once for all branches.
"""

import copy
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache, DynamicLayer

from holdgaze.core.prompt import Kind
from holdgaze.core.stopping import stop_if_asked
from holdgaze.models import vision
from holdgaze.models.attention import Span, attention_layers, edit_attention, mix
from holdgaze.models.chat_template import Piece
from holdgaze.models.kernel import can_use_kernel, use_kernel
from holdgaze.models.prefix import Prefix, attention_weights
from holdgaze.models.stepping import Stepper, can_step

_NEVER_MIXED_IN = (Kind.PICTURE, Kind.PASSAGE, Kind.REPLY)


@dataclass(frozen=True)
class Mixing:
    span: Span  # among the new tokens
    outputs: Mapping[int, Tensor]  # what is mixed into them, by layer
    alpha: float


@dataclass(frozen=True)
class Extension:
    """Tokens to read after a prefix. The last piece may be a picture, whose inputs are given."""

    parent: Prefix
    pieces: Sequence[Piece]
    picture: Mapping[str, Tensor] = field(default_factory=dict)
    mixing: Mixing | None = None
    factors: Tensor | None = None
    keeps_queries: bool = False  # of every token. They take more memory than the keys and values

    @property
    def ids(self) -> list[int]:
        return [token for piece in self.pieces for token in piece.ids]

    @property
    def may_predict(self) -> bool:
        """Whether a reply's token may come next. Only then are its hidden states of use."""
        return self.pieces[-1].segment.kind not in (Kind.PICTURE, Kind.PASSAGE)

    @property
    def is_plain_step(self) -> bool:
        return (
            self.pieces[0].segment.kind is Kind.REPLY
            and len(self.ids) == 1
            and self.factors is None
        )


class Passes:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._lock = threading.Lock()  # hooks sit on the model, which threads share
        self.layers = attention_layers(model)
        language = model.get_decoder()
        # Whether every layer keeps a key and a value for every token, and nothing else.
        self.keeps_every_key = (
            bool(self.layers)
            and can_use_kernel(language)
            and all(type(each) is DynamicLayer for each in DynamicCache(config=model.config).layers)
        )
        if self.keeps_every_key:
            use_kernel(language)
        if (tower := getattr(model.base_model, "vision_model", None)) and can_use_kernel(tower):
            use_kernel(tower)
        self._stepper = Stepper(model) if self.keeps_every_key and can_step(model) else None

    @torch.no_grad()
    def run(self, extensions: Sequence[Extension]) -> list[Prefix]:
        """Several at once only if the model `keeps_every_key` and none has a picture."""
        stop_if_asked()
        if self._stepper and len(extensions) == 1 and (only := extensions[0]).is_plain_step:
            with self._lock:
                return [self._stepper.step(only.parent, only.pieces)]
        started = time.perf_counter()
        model, picture = self._model, extensions[0].picture
        ids = [torch.tensor([each.ids], device=model.device) for each in extensions]
        rows = [slice(*ends) for ends in pairwise([0, *accumulate(own.shape[1] for own in ids)])]
        positions = [
            vision.positions(model, own, each.picture, each.parent.position)
            for own, each in zip(ids, extensions, strict=True)
        ]
        outputs: list[dict[int, Tensor]] = [{} for _ in extensions]

        def edit(layer: int, attended: Tensor) -> Tensor:
            for each, own, kept in zip(extensions, rows, outputs, strict=True):
                if mixing := each.mixing:
                    span = own.start + mixing.span[0], own.start + mixing.span[1]
                    attended = mix(attended, mixing.outputs[layer], span, mixing.alpha)
                elif not any(piece.segment.kind in _NEVER_MIXED_IN for piece in each.pieces):
                    kept[layer] = attended[:, own].clone()
            return attended

        memory = (_SharedKeys if self.keeps_every_key else _WholeCache)(extensions, rows, model)
        with self._lock, edit_attention(self.layers, edit):
            result = model(
                input_ids=torch.cat(ids, dim=1),
                position_ids=torch.cat(positions, dim=-1),
                logits_to_keep=torch.tensor([own.stop - 1 for own in rows], device=model.device),
                output_hidden_states=any(each.may_predict for each in extensions),
                **memory.inputs,
                **picture,
            )
        result.logits[0, 0, 0].item()  # waits for a GPU, so that the time is the pass's
        seconds = (time.perf_counter() - started) / rows[-1].stop
        return [
            Prefix(
                pieces=each.pieces,
                position=int(positions[at].max()) + 1,
                logits=result.logits[0, at].to(torch.float32, copy=True),
                hidden=_last_states(result.hidden_states, own),
                outputs=outputs[at],
                factors=each.factors,
                seconds=seconds * (own.stop - own.start),
                **memory.state(at, result.cache),
            )
            for at, (each, own) in enumerate(zip(extensions, rows, strict=True))
        ]


def _last_states(states: Sequence[Tensor] | None, own: slice) -> Tensor:
    return torch.stack([each[0, own.stop - 1] for each in states[:-1]]) if states else Tensor()


class _SharedKeys:
    """Each prefix keeps the keys and values of its own tokens, and a pass joins what it needs."""

    def __init__(self, extensions: Sequence[Extension], rows: Sequence[slice], model: Any) -> None:
        self._extensions, self._rows = extensions, rows
        # By layer and extension: its queries, keys and values.
        self._seen: list[list[tuple[Tensor, ...]]] = []
        self._device = model.device
        self._lineages = [each.parent.lineage() for each in extensions]
        ancestors = list(dict.fromkeys(prefix for line in self._lineages for prefix in line))
        *starts, self._cached = accumulate(map(len, ancestors), initial=0)
        self._starts = dict(zip(ancestors, starts, strict=True))

        self._ancestors = ancestors
        is_causal = len(extensions) == 1 and (not ancestors or rows[-1].stop == 1)
        self.mask = None if is_causal else self._visible[None, None]

    @property
    def inputs(self) -> dict[str, Any]:
        """Not stored, since that would tie the pass's tensors into a reference cycle."""
        # With no mask at all, transformers would look for packed sequences and build one.
        unused = torch.ones(1, 1, 1, 1, dtype=torch.bool, device=self._device)
        return {"use_cache": False, "memory": self, "attention_mask": unused}

    def join(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        layer = len(self._seen)
        return (
            torch.cat([*(each.keys[layer] for each in self._ancestors), keys[0]], dim=1)[None],
            torch.cat([*(each.values[layer] for each in self._ancestors), values[0]], dim=1)[None],
        )

    @cached_property
    def _visible(self) -> Tensor:
        """(new tokens, all tokens)"""
        new = self._rows[-1].stop
        visible = torch.ones(new, self._cached + new, dtype=torch.bool).tril(self._cached)
        for line, own in zip(self._lineages, self._rows, strict=True):
            visible[own, : self._cached + own.start] = False
            for prefix in line:
                visible[own, self._starts[prefix] : self._starts[prefix] + len(prefix)] = True
        return visible.to(self._device)

    def watch(self, queries: Tensor, keys: Tensor, values: Tensor, output: Tensor) -> None:
        layer = len(self._seen)
        self._seen.append([])
        for each, own in zip(self._extensions, self._rows, strict=True):
            asked = queries[:, own] if each.keeps_queries else queries[:, own][:, -1:]
            new = (part[:, self._cached :][:, own] for part in (keys, values))
            # Copied out, so that one branch doesn't keep the whole pass alive.
            self._seen[layer].append(tuple(part.clone() for part in (asked, *new)))
            if each.factors is not None:
                last = own.stop - 1
                visible = self._visible[last]
                weights = attention_weights(queries[:, last], keys[:, visible], each.factors[layer])
                grouped = weights.reshape(len(values), -1, weights.shape[1]).to(values.dtype)
                output[last] = (grouped @ values[:, visible]).flatten(0, 1)

    def state(self, at: int, _cache: Any) -> dict[str, Any]:
        queries, keys, values = zip(*(layer[at] for layer in self._seen), strict=True)
        parent = self._extensions[at].parent
        return {"parent": parent, "queries": queries, "keys": keys, "values": values}


class _WholeCache:
    """Each prefix keeps a copy of the model's own cache, whatever is in it."""

    def __init__(self, extensions: Sequence[Extension], _rows: Any, _model: Any) -> None:
        (self._extension,) = extensions
        self.inputs = {"use_cache": True, "cache": copy.deepcopy(self._extension.parent.cache)}

    def state(self, _at: int, cache: Any) -> dict[str, Any]:
        # A reply's tokens let go of each other, or memory would grow with the square of its length.
        is_reply = self._extension.pieces[0].segment.kind is Kind.REPLY
        return {"parent": None if is_reply else self._extension.parent, "cache": cache}
