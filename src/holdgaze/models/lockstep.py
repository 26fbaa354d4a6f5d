"""Runs several questions side by side, so that they share the generator's passes.

Each is a greenlet that runs until it needs a pass. So only one runs at a time, in a fixed order,
and no tokenizer or store sees two at once.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, TypeVar

from greenlet import getcurrent, greenlet

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class _Job(greenlet):  # type: ignore[misc]
    idle_seconds = 0.0  # that went on the other jobs


def clock() -> float:
    """Read a clock that, in a job, counts its own work and its share of the joint work."""
    job = getcurrent()
    return time.perf_counter() - (job.idle_seconds if isinstance(job, _Job) else 0)


def together(
    work: Callable[[Sequence[_Item]], list[_Result]], items: Sequence[_Item]
) -> list[_Result]:
    """`work(items)`. Inside `in_lockstep`, one call serves the other jobs' items too."""
    job = getcurrent()
    if not (items and isinstance(job, _Job) and job.parent):
        return work(items)
    paused = time.perf_counter()
    results, share_seconds = job.parent.switch((work, items))
    job.idle_seconds += time.perf_counter() - paused - share_seconds
    return list(results)


def in_lockstep(jobs: Iterable[Callable[[], None]], at_once: int) -> None:
    waiting: dict[_Job, tuple[Any, Sequence[Any]]] = {}

    def resume(job: _Job, *results: Any) -> None:
        request = job.switch(*results)
        if not job.dead:
            waiting[job] = request

    unstarted = iter(jobs)
    while True:
        while len(waiting) < at_once and (job := next(unstarted, None)):
            resume(_Job(job))
        if not waiting:
            return
        by_work: dict[Any, dict[_Job, Sequence[Any]]] = defaultdict(dict)
        for each, (work, items) in waiting.items():
            by_work[work][each] = items
        waiting.clear()
        for work, asked in by_work.items():
            started, joined = (
                time.perf_counter(),
                [item for items in asked.values() for item in items],
            )
            results = iter(work(joined))
            seconds_an_item = (time.perf_counter() - started) / len(joined)
            for each, items in asked.items():
                resume(each, list(islice(results, len(items))), seconds_an_item * len(items))
