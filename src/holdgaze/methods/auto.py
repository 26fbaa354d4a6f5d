"""Our own method: for each question, choose the passages to keep and how much to trust them.

No fixed setting wins everywhere. Mixing the tail shrugs off a wrong passage, but also ignores a
right one. So `auto` first judges how likely each passage is to be about this photo, and mixes the
tail where it doubts the best. docs/benchmarks.md has its figures.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from holdgaze.core.prompt import Task
from holdgaze.core.records import Hit
from holdgaze.core.selection import is_answering, probability, worth_reading
from holdgaze.methods.closed import Closed
from holdgaze.methods.mad import Mad
from holdgaze.methods.method import Method
from holdgaze.methods.swap import Swap
from holdgaze.models.generator import Access, Generator
from holdgaze.search.matching import LIKELY, with_matches

MIN_KEPT, MIN_TRUSTED = 0.27, 0.73  # probabilities of being about the photo
_DOUBTING = 0.5  # α, with the tail
_PLAINLY = 3.0  # the reranker's log odds, which one in twenty wrong look-alikes reaches


class Auto(Method):
    name = "auto"
    weighs_passages = True

    drop: bool = Field(True, description="Leave out passages that are not about the photo.")
    mix: bool = Field(True, description="Mix where the model allows it. Otherwise run `swap`.")

    def settle(self, generator: Generator, task: Task, *, may_drop: bool) -> tuple[Method, Task]:
        hits = [source.hit for source in task.sources if source.hit]
        if not hits:
            return Swap() if task.sources else Closed(), task
        if task.pictures and all("depicted_z" in hit.signals for hit in hits):
            kept, chance = _about_the_photo(hits)
        else:  # there is no photo, or no model to compare it with text
            kept, chance = worth_reading(sorted(hits, key=lambda hit: -hit.score)), 1.0
        if self.drop and may_drop:
            task = task.keeping(each for hit in kept for each in task.sources if each.hit is hit)

        if not task.sources:
            return Closed(), task
        if not (self.mix and task.pictures and generator.access >= Access.ATTENTION_OUTPUTS):
            return Swap(), task
        if chance >= MIN_TRUSTED:
            return Mad(alpha=task.alpha), task
        return Mad(alpha=_DOUBTING, tail=True), task


def with_chances(hits: Sequence[Hit]) -> list[Hit]:
    """Set each `match` to the probability that it is the passage to read."""
    matched = with_matches(hits)
    if sum(hit.signals["match"] for hit in matched) >= LIKELY:
        return matched

    # The photo picks none, but the question may stand on its own, and one plainly answer it.
    def chance(hit: Hit) -> float:
        answers = probability(hit.signals.get("reranker", -math.inf) - _PLAINLY)
        return max(hit.signals["match"], answers)

    return [replace(hit, signals={**hit.signals, "match": chance(hit)}) for hit in matched]


def _about_the_photo(hits: list[Hit]) -> tuple[list[Hit], float]:
    """Give the passages to keep, best first, and the probability that one is about the photo."""
    chances = (hit.signals["match"] for hit in with_chances(hits))
    ranked = sorted(zip(chances, hits, strict=True), key=lambda each: -each[0])
    likely = [(chance, hit) for chance, hit in ranked if chance >= MIN_KEPT]
    if not likely:
        return [], 0.0
    # A photo may only say which manual is meant, and the question which part of it.
    path = likely[0][1].path
    parts = [hit for _, hit in ranked[len(likely) :] if hit.path == path and is_answering(hit)]
    return [*(hit for _, hit in likely), *parts], sum(chance for chance, _ in likely)
