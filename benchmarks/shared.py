"""What the benchmarks have in common."""

import os
import platform
import resource
import sys

from holdgaze.evaluate.intervals import estimate


def hardware() -> str:
    return f"{platform.machine()}, {os.cpu_count()} cores"


def peak_gb() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def interval(values: list[float]) -> str:
    """The mean in points, with its 95% bootstrap interval."""
    return "{mean:.1f} [{low:.1f}, {high:.1f}]".format(**estimate(values))
