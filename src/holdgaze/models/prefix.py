"""A node in the tree of cached prefixes, and what can be read off it without another pass."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from holdgaze.core.prompt import Kind
from holdgaze.models.chat_template import Piece


@dataclass(eq=False, frozen=True)
class Prefix:
    """The model's state after its parent's tokens and `pieces`."""

    parent: Prefix | None = None
    pieces: Sequence[Piece] = ()
    position: int = 0  # of the next token; after a Qwen picture it is less than the token count
    logits: Tensor = field(default_factory=Tensor)  # (vocabulary,), for the next token
    hidden: Tensor = field(default_factory=Tensor)  # (layers, hidden): the last token's inputs
    # Of its own tokens alone, by layer, each (heads, tokens, width). The queries are scaled, and
    # are the last token's alone unless its extension `keeps_queries`.
    queries: Sequence[Tensor] = ()
    keys: Sequence[Tensor] = ()
    values: Sequence[Tensor] = ()
    # In their place, a model with sliding windows or recurrent layers keeps its whole cache.
    cache: Any = None
    # Its own tokens' attention outputs, by layer, each (1, tokens, hidden), if a mix may need them.
    outputs: Mapping[int, Tensor] = field(default_factory=dict)
    # (layers, heads, tokens): factors on the last token's scores for the prompt's first tokens.
    factors: Tensor | None = None
    seconds: float = 0.0

    def __len__(self) -> int:
        return sum(len(piece.ids) for piece in self.pieces)

    def lineage(self) -> list[Prefix]:
        """From the first prefix that has tokens to this one."""
        line: list[Prefix] = []
        prefix = self
        while prefix.parent is not None:
            line.append(prefix)
            prefix = prefix.parent
        return line[::-1]

    def spans(self, kind: Kind) -> list[range]:
        """The token positions of each segment of this kind, from the start of the prompt."""
        spans, start = [], 0
        for piece in (piece for prefix in self.lineage() for piece in prefix.pieces):
            if piece.segment.kind is kind:
                spans.append(range(start, start + len(piece.ids)))
            start += len(piece.ids)
        return spans

    def positions(self, kind: Kind, segments: int | None = None) -> list[int]:
        """Those of all the segments of this kind, or of the first so many."""
        return [position for span in self.spans(kind)[:segments] for position in span]

    def scores(self, layer: int, rows: Sequence[int], columns: Sequence[int]) -> Tensor:
        """Attention scores before any mask or softmax, (heads, rows, columns).

        Every query must have been kept, from the first row to this prefix's end.
        """
        line = self.lineage()
        queries = torch.cat([prefix.queries[layer] for prefix in line], dim=1)
        keys = torch.cat([prefix.keys[layer] for prefix in line], dim=1)
        from_end = [row - keys.shape[1] for row in rows]
        return attention_scores(queries[:, from_end], keys[:, list(columns)])

    def attention(self, layer: int) -> Tensor:
        """The last token's attention weights, (heads, tokens so far)."""
        keys = torch.cat([prefix.keys[layer] for prefix in self.lineage()], dim=1)
        factors = None if self.factors is None else self.factors[layer]
        return attention_weights(self.queries[layer][:, -1], keys, factors)


def attention_scores(queries: Tensor, keys: Tensor) -> Tensor:
    """(heads, rows, width) and (key heads, columns, width) give (heads, rows, columns)."""
    grouped = queries.float().reshape(len(keys), -1, queries.shape[-1])
    return (grouped @ keys.float().mT).reshape(*queries.shape[:2], keys.shape[1])


def attention_weights(query: Tensor, keys: Tensor, factors: Tensor | None) -> Tensor:
    """For one token's `query` (heads, width). `factors` (heads, n) scale the first n scores."""
    scores = attention_scores(query[:, None], keys)[:, 0]
    if factors is not None:
        scores[:, : factors.shape[1]] *= factors
    return scores.softmax(-1)
