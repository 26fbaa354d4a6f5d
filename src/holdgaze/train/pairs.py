"""The model's own samples, in Hit-RAG's four types, and the pairs that DPO learns from.

                right answer    wrong answer
with the gold        1               4           a standard pair prefers 1 to 4
without it           3               2           an adversarial pair prefers 3 to 2
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

import torch

from holdgaze.core.adapters import Reply, ReplyFormat
from holdgaze.core.settings import Settings
from holdgaze.models.local import LocalReading
from holdgaze.train import rewards
from holdgaze.train.examples import Example

TYPE_NAMES = {
    1: "right with the gold",
    2: "wrong without it",
    3: "right without it",
    4: "wrong with the gold",
}
_PAIRS = {"standard": (1, 4), "adversarial": (3, 2)}
_TYPES = {(True, True): 1, (False, False): 2, (False, True): 3, (True, False): 4}


def samples(
    example: Example, settings: Settings, reply_format: ReplyFormat, count: int, metric: str
) -> list[dict[str, Any]]:
    """`count` replies with the gold passages, and as many without."""
    rows = []
    seeded = torch.Generator().manual_seed(zlib.crc32(example.question.id.encode()))
    for context in (example, example.without_gold()):
        generation = context.generation(settings, reply_format)
        fitted = generation.fit(context.method)
        prompt = context.method.prompts(fitted.task)[0]
        generation.keep_to_format(fitted.task)
        reading = cast(LocalReading, generation.reading)
        for text in reading.samples(prompt, count, fitted.task.max_new_tokens, seeded):
            right = rewards.is_right(Reply.parse(text, len(fitted.passages)), context, metric)
            rows.append({"type": _TYPES[context is example, right], "reply": text})
    return rows


def pairs(
    example: Example, sampled: Sequence[Mapping[str, Any]]
) -> Iterator[tuple[str, Example, str, str]]:
    """(kind, the context that both sides share, the chosen reply, the rejected one)"""
    for kind, types in _PAIRS.items():
        context = example if kind == "standard" else example.without_gold()
        better, worse = (
            [row["reply"] for row in sampled if row["type"] == each and row["reply"]]
            for each in types
        )
        if better and worse:
            whole = (each for each in better if Reply.parse(each, len(context.passages)).scores)
            yield kind, context, next(whole, better[0]), worse[0]
