"""Clocks, sizes, and the rows of the table."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from holdgaze.evaluate.intervals import interval, resampled

VISION_MODEL = "HuggingFaceTB/SmolVLM-500M-Instruct"


def machine() -> str:
    import torch

    from holdgaze.models import hardware, precision

    cpu = torch.cpu.get_capabilities().get("cpu_name", "")
    return (
        f"{cpu} ({torch.backends.cpu.get_cpu_capability()}), {os.cpu_count()} cores; "
        f"torch {torch.__version__} on {hardware.device()}, {precision.dtype()}"
    )


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def bytes_under(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def row(figure: str, ours: Sequence[float], baseline: Sequence[float], unit: str = "s") -> None:
    """The ratio of the means. The runs are pairs, and its 95% interval resamples those."""
    ratio = interval(resampled(ours) / resampled(baseline), scale=1)
    means = (f"{np.mean(each):.3g} {unit}" for each in (ours, baseline))
    cells(figure, len(ours), *means, "{mean:.2f} [{low:.2f}, {high:.2f}]".format(**ratio))


def speed_up(figure: str, ours: Sequence[float], baseline: Sequence[float]) -> None:
    """As `row`, with how many times quicker ours is."""
    ratio = interval(resampled(baseline) / resampled(ours), scale=1)
    means = (f"{np.mean(each):.3g} s" for each in (ours, baseline))
    text = "{mean:.2f} × as fast [{low:.2f}, {high:.2f}]".format(**ratio)
    cells(figure, len(ours), *means, text)


def cells(*values: object) -> None:
    print("|", " | ".join(map(str, values)), "|", flush=True)
