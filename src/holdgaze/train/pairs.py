"""The model's own samples, in Hit-RAG's four types, and the pairs that DPO learns from.

                right answer    wrong answer
with the gold        1               4           a standard pair prefers 1 to 4
without it           3               2           an adversarial pair prefers 3 to 2

A judgement pair is ours: the right verdict on a passage that the model misjudged, and the wrong.
"""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from holdgaze.core.adapters import Reply
from holdgaze.core.prompt import Task
from holdgaze.methods.judge import verdict
from holdgaze.models.local import LocalReading
from holdgaze.train import rewards
from holdgaze.train.examples import Example

TYPE_NAMES = {
    1: "right with the gold",
    2: "wrong without it",
    3: "right without it",
    4: "wrong with the gold",
}
KINDS = ("judgement", "standard", "adversarial")
_PAIRS = {"standard": (1, 4), "adversarial": (3, 2)}
_TYPES = {(True, True): 1, (False, False): 2, (False, True): 3, (True, False): 4}


def sample(
    example: Example,
    reading: LocalReading,
    task_of: Callable[[Example], Task],
    count: int,
    metric: str,
) -> dict[str, list[Any]]:
    """Its `verdicts`, and as `samples`, `count` replies with the gold and as many without."""
    samples = []
    seeded = torch.Generator().manual_seed(zlib.crc32(example.question.id.encode()))
    for context in (example, example.without_gold()):
        task = task_of(context)
        prompt = context.method.prompts(task)[0]
        for text in reading.samples(prompt, count, task.max_new_tokens, seeded):
            right = rewards.is_right(Reply.parse(text), context, metric)
            samples.append({"type": _TYPES[context is example, right], "reply": text})
    task = task_of(example)
    return {"verdicts": [verdict(reading, task, each) for each in task.sources], "samples": samples}


def misjudged(example: Example, verdicts: Sequence[float]) -> list[int]:
    """The places of the gold passage and the distractor that it ranks the wrong way, if it does.

    Both or neither are taught, so that it doesn't merely learn to say no.
    """
    gold, others = (
        [at for at, each in enumerate(example.passages) if each["gold"] is is_gold]
        for is_gold in (True, False)
    )
    if not (gold and others):
        return []
    low, high = min(gold, key=verdicts.__getitem__), max(others, key=verdicts.__getitem__)
    return [low, high] if verdicts[low] <= verdicts[high] else []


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
            yield kind, context, better[0], worse[0]
