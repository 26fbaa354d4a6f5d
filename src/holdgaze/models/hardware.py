"""Where models run, and in what precision."""

import os

import torch

from holdgaze.core.settings import precision


def device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def use_own_gpu() -> None:
    """Of several processes on a machine, each would otherwise load its models on the first GPU."""
    if device() == "cuda":
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK") or 0))


def may_round() -> bool:
    return precision() == "auto"


def dtype() -> torch.dtype:
    if not may_round():
        return torch.float32
    if device() == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if is_native else torch.float16
    if device() == "mps":
        return torch.bfloat16 if torch.backends.mps.is_macos_or_newer(14, 0) else torch.float16
    # Other CPUs emulate half precision, far slower than they run float32.
    return torch.bfloat16 if cpu_has("avx512_bf16") else torch.float32


def cpu_has(instructions: str) -> bool:
    return bool(torch.cpu.get_capabilities().get(instructions))


def free_gpu_gib() -> float:
    return torch.cuda.mem_get_info()[0] / 2**30 if device() == "cuda" else 0.0
