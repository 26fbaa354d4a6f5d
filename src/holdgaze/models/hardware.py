"""Where models run, and in what precision."""

import torch


def device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def generator_dtype() -> torch.dtype:
    # Most CPUs emulate half precision, far slower than they run float32.
    if device() == "cpu":
        return torch.float32
    return torch.bfloat16 if torch.cuda.is_bf16_supported() else torch.float16


def free_gpu_gib() -> float:
    return torch.cuda.mem_get_info()[0] / 2**30 if device() == "cuda" else 0.0
