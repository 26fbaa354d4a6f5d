"""A local decoder, vision-language or text. Its prompts form a tree of cached prefixes.

    [picture] ─┬─ [question] ─┬─ instruction                           closed
               │              ├─ [passages] ─┬─ instruction            rag, and what is built on it
               │              │              └─ question instruction   dual, and mad at every α
               │              └─ [one passage] ── instruction          rag-token, rag-sequence
               └─ [passages] ── question instruction                   swap

The picture and the passages are nearly all of the cost, so one more method costs a short suffix.
Replies grow on the same tree, so methods that begin their answers alike share that too.
"""

import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import torch
from cachetools import LRUCache
from torch import Tensor

from holdgaze.core.errors import InputError
from holdgaze.core.pictures import Picture
from holdgaze.core.prompt import Kind, Prompt, Segment
from holdgaze.models import vision
from holdgaze.models.chat_template import Chat, Piece
from holdgaze.models.features import digest, forget_features
from holdgaze.models.generator import Access
from holdgaze.models.local import LocalGenerator, LocalReading
from holdgaze.models.lockstep import clock, together
from holdgaze.models.passes import Extension, Mixing, Passes
from holdgaze.models.prefix import Prefix

# Past this many new tokens, a pass gains nothing from company and its mask grows costly.
_PACKED_TOKENS = 256
_KEPT_OPENINGS = 2  # with a 7B model, each takes up to half a gigabyte
_REPLY = Segment(Kind.REPLY)


class Decoder(LocalGenerator):
    def __init__(self, name: str, model: Any, processor: Any) -> None:
        self.processor = processor
        self.chat = Chat(processor)
        window = model.config.get_text_config().max_position_embeddings
        sees_images = self.chat.sees_pictures
        super().__init__(name, model, self.chat.tokenizer, window, sees_images=sees_images)
        self.passes = Passes(model)
        self.access = Access.ATTENTION_OUTPUTS if self.passes.layers else Access.EARLY_LAYERS
        if self.passes.keeps_every_key:
            self.access = Access.ATTENTION_SCORES
        self.ties_embeddings: bool = (
            model.get_output_embeddings().weight is model.get_input_embeddings().weight
        )
        self._openings: LRUCache[bytes, Prefix] = LRUCache(_KEPT_OPENINGS)
        self._openings_lock = threading.Lock()

    def reading(self, picture_size: int) -> "DecoderReading":
        return DecoderReading(self, picture_size)

    def read(self, extensions: Sequence[Extension]) -> list[Prefix]:
        return [
            prefix
            for group in _groups(extensions, self.passes.keeps_every_key)
            for prefix in (
                [self._opening(*group)]
                if group[0].picture and not group[0].parent.pieces
                else self.passes.run(group)
            )
        ]

    def _opening(self, extension: Extension) -> Prefix:
        """A prompt up to its first picture is the same for every question about that picture."""
        key = digest([extension.ids, *extension.picture.values()])
        with self._openings_lock:
            if kept := self._openings.get(key):
                return replace(kept, parent=extension.parent, pieces=extension.pieces, seconds=0.0)
            (prefix,) = self.passes.run([extension])
            self._openings[key] = prefix
            return prefix

    def forget_pictures(self) -> None:
        self._openings.clear()
        forget_features()


@dataclass(frozen=True)
class _ProcessedPicture:
    picture: Picture  # held, so that its id() stays its own
    ids: tuple[int, ...]
    inputs: Mapping[str, Tensor]


class DecoderReading(LocalReading):
    generator: Decoder

    def __init__(self, decoder: Decoder, picture_size: int) -> None:
        super().__init__(decoder)
        self._picture_size = picture_size
        self._root = Prefix()
        self._children: dict[tuple[Prefix, Hashable], Prefix] = {}
        self._pictures: dict[int, _ProcessedPicture] = {}

    def pieces(self, prompt: Prompt) -> list[Piece]:
        """The prompt's tokens, with each picture's placeholder expanded."""
        return [
            replace(piece, ids=self._processed(picture).ids)
            if (picture := piece.segment.picture)
            else piece
            for piece in self.generator.chat.pieces(prompt)
        ]

    def length(self, prompt: Prompt) -> int:
        return sum(len(piece.ids) for piece in self.pieces(prompt))

    def branches(self, prompts: Sequence[Prompt]) -> list[Prefix]:
        return self._follow([list(_stages(self.pieces(prompt))) for prompt in prompts])

    def step(self, branches: Sequence[Prefix], tokens: Sequence[int]) -> list[Prefix]:
        replies = ([Piece(_REPLY, (token,))] for token in tokens)
        return self._extend(list(zip(branches, replies, strict=True)))

    def try_steps(self, branches: Sequence[Prefix], tokens: Sequence[int]) -> list[Prefix]:
        """As `step`, but nothing is cached, so the branches that the caller drops are freed."""
        pairs = zip(branches, tokens, strict=True)
        return self._read([self._extension(each, [Piece(_REPLY, (id,))]) for each, id in pairs])

    def rescaled(self, prompt: Prompt, factors: Callable[[Prefix], Tensor]) -> Prefix:
        """A branch on which each predicting token's attention scores are multiplied by factors.

        `factors` gets the prefix that ends with the passages, and gives (layers, heads, tokens).
        """
        *shared, suffix = _stages(self.pieces(prompt))
        opening = [*takewhile(_is_before_passages, shared)]
        (context,) = self._follow([opening])
        for stage in shared[len(opening) :]:  # the cached passages lack their queries
            (context,) = self._read([replace(self._extension(context, stage), keeps_queries=True)])
        return self.generator.passes.run([Extension(context, suffix, factors=factors(context))])[0]

    @torch.no_grad()
    def early_logits(self, branch: Prefix, layers: Sequence[int]) -> Tensor:
        """The output head's reading of the states that enter these layers, (layers, vocabulary)."""
        logits: Tensor = self.generator.model.get_output_embeddings()(branch.hidden[list(layers)])
        return logits.float()

    def patches(self, picture: Picture) -> tuple[list[int], Tensor] | None:
        """Which of the picture's tokens show it, and their boxes; None for an unknown layout."""
        processed = self._processed(picture)
        return vision.patches(self.generator.processor, picture, processed.ids, processed.inputs)

    def forget_replies(self) -> None:
        self._children = {
            place: child
            for place, child in self._children.items()
            if not child.spans(Kind.INSTRUCTION)
        }
        self.start_clock()

    def forget_prompts(self) -> None:
        self._children.clear()
        self._counted.clear()

    def _follow(self, paths: Sequence[Sequence[Sequence[Piece]]]) -> list[Prefix]:
        """The prefix at the end of each list of stages."""
        ends = [self._root] * len(paths)
        for depth in range(max(map(len, paths))):
            going = [at for at, path in enumerate(paths) if depth < len(path)]
            reached = self._extend([(ends[at], paths[at][depth]) for at in going])
            for at, prefix in zip(going, reached, strict=True):
                ends[at] = prefix
        return ends

    def _extend(self, moves: Sequence[tuple[Prefix, Sequence[Piece]]]) -> list[Prefix]:
        places = [(parent, _key(pieces)) for parent, pieces in moves]
        missing = {
            place: self._extension(*move)
            for place, move in zip(places, moves, strict=True)
            if place not in self._children
        }
        new = dict(zip(missing, self._read(list(missing.values())), strict=True))
        reached = [new[place] if place in new else self._children[place] for place in places]
        for place, prefix in zip(places, reached, strict=True):
            if prefix.parent is not None:
                self._children[place] = prefix
                self.note_work(prefix, seconds_saved=0 if place in new else prefix.seconds)
        return reached

    def _read(self, extensions: Sequence[Extension]) -> list[Prefix]:
        started = clock()
        prefixes = together(self.generator.read, extensions)
        self.note_wait(clock() - started - sum(each.seconds for each in prefixes))
        return prefixes

    def _extension(self, parent: Prefix, pieces: Sequence[Piece]) -> Extension:
        last = pieces[-1].segment
        inputs = (
            vision.noised(self._processed(last.picture).inputs, last.noise) if last.picture else {}
        )
        return Extension(parent, pieces, inputs, self._mixing(parent, pieces), parent.factors)

    def _mixing(self, parent: Prefix, pieces: Sequence[Piece]) -> Mixing | None:
        """A repeated question pairs with the first, and the tail with its closed-book self."""
        for at, repeat in enumerate(pieces):
            if mix := repeat.segment.mix:
                first = next(
                    prefix
                    for prefix in parent.lineage()
                    if prefix.pieces[-1].segment.kind is Kind.QUESTION
                )
                sources = [first, *self._extend([(first, pieces[at + 1 :])] if mix.tail else [])]
                length = len(repeat.ids) + sum(map(len, sources[1:]))
                outputs = {
                    layer: torch.cat([each.outputs[layer] for each in sources], dim=1)[:, -length:]
                    for layer in first.outputs
                }
                start = sum(len(piece.ids) for piece in pieces[:at])
                return Mixing((start, start + length), outputs, mix.alpha)
        return None

    def _processed(self, picture: Picture) -> _ProcessedPicture:
        if id(picture) not in self._pictures:
            decoder = self.generator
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
                {
                    name: value
                    for name, value in inputs.items()
                    if name not in vision.PER_TOKEN_INPUTS
                },
            )
        return self._pictures[id(picture)]


def _is_before_passages(stage: Sequence[Piece]) -> bool:
    return all(piece.segment.kind is not Kind.PASSAGE for piece in stage)


def _key(pieces: Sequence[Piece]) -> Hashable:
    return tuple(
        (piece.ids, piece.segment.mix, id(piece.segment.picture), piece.segment.noise)
        for piece in pieces
    )


def _groups(extensions: Sequence[Extension], can_pack: bool) -> Iterator[list[Extension]]:
    """In order, as many to a pass as can share one."""
    group: list[Extension] = []
    for extension in extensions:
        joined = [*group, extension]
        if group and not (
            can_pack
            and not any(each.picture for each in joined)
            and sum(len(each.ids) for each in joined) <= _PACKED_TOKENS
        ):
            yield group
            joined = [extension]
        group = joined
    if group:
        yield group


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
