"""A local decoder, vision-language or text. Its prompts form a tree of cached prefixes.

    [picture] ─┬─ [question] ─┬─ instruction                          closed
               │              └─ [passages] ─┬─ instruction           rag
               │                             └─ question instruction  dual, and mad at every α
               └─ [passages] ── question instruction                  swap

The picture and the passages are nearly all of the cost, so one more method costs a short suffix.
"""

import copy
import threading
import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from holdgaze.errors import InputError
from holdgaze.models import vision
from holdgaze.models.attention import Edit, attention_layers, edit_attention, mix
from holdgaze.models.chat import Chat, Piece
from holdgaze.models.generator import Access, Generator, Reading
from holdgaze.pictures import Picture
from holdgaze.prompt import Kind, Prompt

_PER_TOKEN_INPUTS = ("input_ids", "attention_mask", "mm_token_type_ids", "token_type_ids")


@dataclass
class Prefix:
    """The model's state after some tokens."""

    cache: Any = None
    position: int = 0  # of the next token; after a Qwen picture it is less than the token count
    logits: Tensor = field(default_factory=Tensor)
    # Q₁'s attention outputs by layer, each (1, question, hidden).
    question_outputs: Mapping[int, Tensor] = field(default_factory=dict)

    def fork(self) -> "Prefix":
        return replace(self, cache=copy.deepcopy(self.cache))


class Decoder(Generator):
    writes_sentences = True

    def __init__(self, name: str, model: Any, processor: Any) -> None:
        self.processor = processor
        self.chat = Chat(processor)
        super().__init__(name, model, self.chat.tokenizer)
        self.sees_pictures = self.chat.sees_pictures
        self.layers = attention_layers(model)
        self.access = Access.ATTENTION_OUTPUTS if self.layers else Access.LOGITS
        self.window: int = model.config.get_text_config().max_position_embeddings
        self._one_pass = threading.Lock()  # hooks sit on the model, which threads share

    def reading(self, picture_size: int) -> "DecoderReading":
        return DecoderReading(self, picture_size)

    def extend(
        self, prefix: Prefix, pieces: Sequence[Piece], picture: Mapping[str, Tensor]
    ) -> Prefix:
        """A fork of `prefix` that has also read `pieces`, of which the last may be `picture`."""
        extended = prefix.fork()
        ids: list[int] = []
        first = second = None
        alpha = 0.0
        for piece in pieces:
            span = len(ids), len(ids) + len(piece.ids)
            if piece.segment.alpha is not None:
                second, alpha = span, piece.segment.alpha
            elif piece.segment.kind is Kind.QUESTION and not prefix.question_outputs:
                first = span
            ids += piece.ids
        recorded: dict[int, Tensor] = {}

        def edit(layer: int, outputs: Tensor) -> Tensor:
            if first:
                recorded[layer] = outputs[:, slice(*first)].clone()
            if second:
                return mix(outputs, prefix.question_outputs[layer], second, alpha)
            return outputs

        self.advance(extended, ids, picture, edit)
        extended.question_outputs = prefix.question_outputs or recorded
        return extended

    @torch.no_grad()
    def advance(
        self,
        prefix: Prefix,
        ids: Sequence[int],
        picture: Mapping[str, Tensor] | None = None,
        edit: Edit | None = None,
    ) -> None:
        """Read `ids` in one pass, changing `prefix` in place."""
        tokens = torch.tensor([ids], device=self.model.device)
        positions = vision.positions(self.model, tokens, picture or {}, prefix.position)
        with self._one_pass, edit_attention(self.layers, edit) if edit else nullcontext():
            output = self.model(
                input_ids=tokens,
                position_ids=positions,
                cache=prefix.cache,
                use_cache=True,
                logits_to_keep=1,
                **picture or {},
            )
        prefix.cache = output.cache
        prefix.position = int(positions.max()) + 1
        prefix.logits = output.logits[0, -1].float()


class DecoderBranch:
    def __init__(self, decoder: Decoder, prefix: Prefix) -> None:
        self._decoder = decoder
        self._prefix = prefix
        self.logits = prefix.logits

    def step(self, token: int) -> None:
        self._decoder.advance(self._prefix, [token])
        self.logits = self._prefix.logits


@dataclass
class _Node:
    prefix: Prefix
    seconds: float = 0.0
    children: dict[Hashable, "_Node"] = field(default_factory=dict)


@dataclass(frozen=True)
class _ProcessedPicture:
    picture: Picture  # held, so that its id() stays its own
    ids: tuple[int, ...]
    inputs: Mapping[str, Tensor]


class DecoderReading(Reading):
    def __init__(self, decoder: Decoder, picture_size: int) -> None:
        super().__init__(decoder)
        self._decoder = decoder
        self._picture_size = picture_size
        self._root = _Node(Prefix())
        self._pictures: dict[int, _ProcessedPicture] = {}

    def pieces(self, prompt: Prompt) -> list[Piece]:
        """The prompt's tokens, with each picture's placeholder expanded."""
        return [
            replace(piece, ids=self._processed(picture).ids)
            if (picture := piece.segment.picture)
            else piece
            for piece in self._decoder.chat.pieces(prompt)
        ]

    def fits(self, prompt: Prompt, max_new_tokens: int) -> bool:
        length = sum(len(piece.ids) for piece in self.pieces(prompt))
        return length + max_new_tokens <= self._decoder.window

    def branch(self, prompt: Prompt) -> DecoderBranch:
        *shared, suffix = _stages(self.pieces(prompt))
        node = self._root
        for stage in shared:
            picture = stage[-1].segment.picture
            key = tuple((piece.ids, piece.segment.alpha) for piece in stage), id(picture)
            if key in node.children:
                self.seconds_saved += node.children[key].seconds
            else:
                started = time.perf_counter()
                inputs = self._processed(picture).inputs if picture else {}
                prefix = self._decoder.extend(node.prefix, stage, inputs)
                node.children[key] = _Node(prefix, time.perf_counter() - started)
            node = node.children[key]
        return DecoderBranch(self._decoder, self._decoder.extend(node.prefix, suffix, {}))

    def _processed(self, picture: Picture) -> _ProcessedPicture:
        if id(picture) not in self._pictures:
            decoder = self._decoder
            inputs = vision.process(
                decoder.processor, decoder.chat.placeholder, [picture], self._picture_size, False
            ).to(decoder.model.device, decoder.model.dtype)
            if "token_type_ids" in inputs and inputs["token_type_ids"].any():
                raise InputError(
                    f"{decoder.name} reads a picture's tokens in both directions, which the cached "
                    "prefixes don't do. Choose another model, or call mix_attention yourself."
                )
            self._pictures[id(picture)] = _ProcessedPicture(
                picture,
                tuple(inputs.input_ids[0].tolist()),
                {name: value for name, value in inputs.items() if name not in _PER_TOKEN_INPUTS},
            )
        return self._pictures[id(picture)]


def _stages(pieces: Sequence[Piece]) -> Iterator[Sequence[Piece]]:
    """Cut a prompt where methods part: after a picture, a leading question and the passages."""
    kinds = [piece.segment.kind for piece in pieces]
    start = 0
    for at, kind in enumerate(kinds):
        leads = kind is Kind.QUESTION and not {Kind.QUESTION, Kind.PASSAGE} & set(kinds[:at])
        ends_context = kind is Kind.PASSAGE and Kind.PASSAGE not in kinds[at + 1 :]
        if kind is Kind.PICTURE or leads or ends_context:
            yield pieces[start : at + 1]
            start = at + 1
    yield pieces[start:]
