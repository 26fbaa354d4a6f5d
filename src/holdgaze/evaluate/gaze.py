"""Where a model looks while it answers.

Only the rows of the tokens that produce the answer are computed, from the cached queries and keys.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from holdgaze.core.prompt import Kind
from holdgaze.methods.closed import closed_prompt
from holdgaze.methods.generation import Fitted, Generation
from holdgaze.models.generator import Access

if TYPE_CHECKING:
    from holdgaze.models.decoder import DecoderReading
    from holdgaze.models.prefix import Prefix

Floats: TypeAlias = NDArray[np.float64]

_UNRELATED = ("What is seven plus five?", "Who wrote Hamlet?", "Name a day of the week.")
# A sink draws this many times a patch's even share, whatever is asked.
_SINK = 3
_MAP_SIDE = 64


@dataclass(frozen=True)
class Gaze:
    """Attention from the tokens that produce the answer, averaged over them and over the heads."""

    picture_by_layer: Floats  # the share of the question's own pictures
    pictures: list[Floats]  # for each of those, by token; averaged over layers, as is the rest
    passages: list[float]

    @property
    def picture_share(self) -> float:
        return float(self.picture_by_layer.mean())


def can_watch(generation: Generation) -> bool:
    return generation.generator.access >= Access.ATTENTION_SCORES


def watch(generation: Generation, fitted: Fitted) -> Gaze:
    """For a method that decodes its one prompt greedily. After its reply this needs no pass."""
    reading, task = cast("DecoderReading", generation.reading), fitted.task
    prompt = fitted.method.prompts(task)[0]
    tokens = list(reading.greedy_tokens(prompt, task.max_new_tokens))
    producers = list(reading.branches([prompt]))
    for token in tokens[:-1]:
        producers += reading.step(producers[-1:], [token])
    return _gaze(producers, len(task.pictures))


def _gaze(producers: Sequence[Prefix], photos: int) -> Gaze:
    start = producers[0]
    length = sum(map(len, start.lineage()))
    weights = np.array(  # (layers, the prompt's tokens)
        [
            [each.attention(at)[:, :length].mean(0).cpu().numpy() for at in range(len(each.keys))]
            for each in producers
        ],
        np.float64,
    ).mean(0)
    return Gaze(
        weights[:, start.positions(Kind.PICTURE, photos)].sum(1),
        [weights[:, span].mean(0) for span in start.spans(Kind.PICTURE)[:photos]],
        [float(weights[:, span].mean(0).sum()) for span in start.spans(Kind.PASSAGE)],
    )


class HeatMaps:
    """Lays attention out over the question's pictures, with their sinks removed.

    A sink is a patch that the model parks attention on. It says nothing of what was looked at.
    """

    def __init__(self, layouts: Sequence[tuple[NDArray[np.int_], Floats]]) -> None:
        """For each picture, its tokens that are no sinks, and their boxes."""
        self._layouts = layouts

    def of(self, gaze: Gaze) -> list[Floats]:
        """For each picture, a square grid of the attention in each part of it."""
        return [
            paint(weights[tokens], boxes)
            for weights, (tokens, boxes) in zip(gaze.pictures, self._layouts, strict=True)
        ]

    def drift(self, one: Gaze, other: Gaze) -> float:
        """The Jensen-Shannon distance between two gazes' maps, from 0 to 1."""
        p, q = (np.concatenate(self.of(gaze), axis=None) + 1e-30 for gaze in (one, other))
        p, q = p / p.sum(), q / q.sum()
        middle = (p + q) / 2
        bits = (p @ np.log2(p / middle) + q @ np.log2(q / middle)) / 2
        return float(np.sqrt(max(bits, 0)))


def heat_maps(generation: Generation) -> HeatMaps | None:
    """None with no picture, or where it is not known how the model's tokens lie on one."""
    reading, task = cast("DecoderReading", generation.reading), generation.task
    patches = [layout for picture in task.pictures if (layout := reading.patches(picture))]
    if not patches or len(patches) < len(task.pictures):
        return None
    prompts = [closed_prompt(replace(task, question=question)) for question in _UNRELATED]
    unrelated = [_gaze([each], len(patches)) for each in reading.branches(prompts)]
    layouts = []
    for at, (tokens, boxes) in enumerate(patches):
        kept = ~sinks(np.array([gaze.pictures[at][tokens] for gaze in unrelated]))
        layouts.append((np.array(tokens)[kept], boxes.numpy()[kept]))
    return HeatMaps(layouts)


def sinks(weights: Floats) -> NDArray[np.bool_]:
    """The patches that are hot under every question, of `weights` (questions, patches)."""
    return np.asarray(np.all(weights > _SINK * weights.mean(1, keepdims=True), axis=0))


def paint(weights: Floats, boxes: Floats) -> Floats:
    """Spread each weight evenly over its box. Tiles and the overview of a picture add up."""
    edges = np.linspace(0, 1, _MAP_SIDE + 1)

    def shares(low: Floats, high: Floats) -> Floats:  # of each box in each row or column
        covered = np.diff(edges.clip(low[:, None], high[:, None]))
        return np.asarray(covered / (high - low)[:, None])

    left, top, right, bottom = boxes.astype(np.float64).T
    return (shares(top, bottom).T * weights) @ shares(left, right)
