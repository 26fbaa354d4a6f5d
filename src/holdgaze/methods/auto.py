"""Our own method: for each question, choose the passages to keep and how much to trust them.

No fixed setting wins everywhere. Mixing the tail shrugs off a wrong passage, but also ignores a
right one. So `auto` first judges how likely each passage is to be about this photo, and mixes the
tail where it doubts the best. docs/benchmarks.md has the fit, and what was tried and left out.
"""

import math
from collections.abc import Sequence

from pydantic import Field

from holdgaze.core.prompt import Task
from holdgaze.core.records import Hit
from holdgaze.core.selection import worth_reading
from holdgaze.methods.closed import Closed
from holdgaze.methods.mad import Mad
from holdgaze.methods.method import Method
from holdgaze.methods.swap import Swap
from holdgaze.models.generator import Access, Generator

# In log odds that the best passage is about the photo.
_TRUSTED = 1.0
_HOPELESS = -1.0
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
            kept, odds = _about_the_photo(hits)
        else:  # there is no photo, or no model to compare it with text
            kept, odds = worth_reading(sorted(hits, key=lambda hit: -hit.score)), math.inf
        if self.drop and may_drop:
            task = task.keeping(each for hit in kept for each in task.sources if each.hit is hit)

        if not task.sources:
            return Closed(), task
        if not (self.mix and task.pictures and generator.access >= Access.ATTENTION_OUTPUTS):
            return Swap(), task
        if odds >= _TRUSTED:
            return Mad(alpha=task.alpha), task
        return Mad(alpha=_DOUBTING, tail=True), task


def log_odds(hit: Hit) -> float:
    """That the passage is about this photo."""
    signals = hit.signals
    depicted = max(signals["depicted_z"], signals.get("title_z", -math.inf))
    return max(
        # A logistic fit. A passage on the question's topic resembles the photo as much as the
        # question does; one about this very photo resembles it more.
        2.0 * depicted - 1.3 * signals["asked_z"] + 0.2 * signals.get("reranker", 0) - 2.0,
        # Not fitted, as the data has few such cases: a near copy of the photo, or rare text in it.
        16 * (signals.get("likeness", 0) - 0.55),
        10 * (signals.get("read", 0) - 0.5),
    )


def photo_odds(hits: Sequence[Hit]) -> list[float]:
    """Each passage's log odds of being the one to read."""
    odds = [log_odds(hit) for hit in hits]
    if max(odds, default=0) >= 0:
        return odds
    # The photo picks none, but the question may stand on its own, and one plainly answer it.
    answering = (hit.signals.get("reranker", -math.inf) - _PLAINLY for hit in hits)
    return list(map(max, odds, answering))


def _about_the_photo(hits: list[Hit]) -> tuple[list[Hit], float]:
    """The passages to keep, best first, and the best one's log odds."""
    odds = photo_odds(hits)
    (best_odds, best), *rest = sorted(zip(odds, hits, strict=True), key=lambda each: -each[0])
    if best_odds < _HOPELESS:
        return [], best_odds
    # A photo may only say which manual is meant, and the question which part of it.
    others = [
        hit
        for own, hit in rest
        if own > 0 or (hit.path == best.path and hit.signals.get("reranker", 0) > 0)
    ]
    return [best, *others], best_odds
