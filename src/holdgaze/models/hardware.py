"""Where models run. On a machine with no GPU, finding that out imports no torch."""

import ctypes
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from importlib.metadata import version
from threading import RLock
from typing import Any

import psutil

from holdgaze.core.errors import InputError

_chosen: str | None = None
_metal = RLock()


def choose(name: str) -> None:
    """For the models that this process loads from now on."""
    global _chosen
    _chosen = name


def chosen() -> str:
    """The `device` setting. A worker process has it in its environment."""
    return _chosen or os.environ.get("HOLDGAZE_DEVICE") or "auto"


def device() -> str:
    """As torch names it."""
    if (wanted := chosen()) in ("auto", "cpu"):
        return "cpu" if wanted == "cpu" else best_device()
    if wanted != best_device():
        raise InputError(
            f"The device is set to {wanted}, and torch finds none. "
            "Unset it, or install torch's build for your GPU, as docs/gpu.md says."
        )
    return wanted


@cache
def best_device() -> str:
    if not may_have_a_gpu():
        return "cpu"
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def may_have_a_gpu() -> bool:
    return may_have_cuda() or is_apple_silicon()


@cache
def may_have_cuda() -> bool:
    """By NVIDIA's driver and torch's build. torch calls AMD's ROCm cuda too."""
    build = version("torch").partition("+")[2]
    return build.startswith("rocm") or (build != "cpu" and has_nvidia_driver())


@cache
def has_nvidia_driver() -> bool:
    with suppress(OSError):
        return bool(ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"))
    return False


def lacks_avx2() -> bool:
    """Tell whether this is an x86 CPU without it, as some virtual machines pretend to be."""
    from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

    return bool(__cpu_features__.get("SSE2")) and not __cpu_features__.get("AVX2")


def is_apple_silicon() -> bool:
    return platform.system() == "Darwin" and platform.machine() == "arm64"


def device_lock() -> AbstractContextManager[Any]:
    """To use torch's device. On Apple's GPU, two threads at once abort the process."""
    return _metal if is_apple_silicon() and chosen() != "cpu" else nullcontext()


def in_turns(pieces: Iterator[str]) -> Iterator[str]:
    """The device is free between them, when the caller's own code runs."""
    while True:
        with device_lock():
            piece = next(pieces, None)
        if piece is None:
            return
        yield piece


def cores() -> int:
    """Physical ones that this process may use, or as OMP_NUM_THREADS says."""
    with suppress(ValueError):
        return max(int(os.environ.get("OMP_NUM_THREADS", "")), 1)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else sys.maxsize
    return min(psutil.cpu_count(logical=False) or os.cpu_count() or 1, allowed)


def gpu_gib() -> float:
    """Free for models. Apple's GPU shares the machine's memory, up to a limit that macOS sets."""
    if device() == "cpu":
        return 0.0
    import torch

    is_cuda = device() == "cuda"
    return (torch.cuda.mem_get_info()[0] if is_cuda else torch.mps.recommended_max_memory()) / 2**30


def use_own_gpu() -> None:
    """Of several processes on a machine, each would otherwise load its models on the first GPU."""
    if device() == "cuda":
        import torch

        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK") or 0))
