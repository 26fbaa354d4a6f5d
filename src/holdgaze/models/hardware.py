"""Where models run, and in what precision."""

from typing import Any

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


def halve_embeddings(model: Any) -> None:
    """Keep a token table that was trained in bfloat16 in that form. No result changes."""
    table, head = model.get_input_embeddings(), model.get_output_embeddings()
    weights = table.weight
    if type(table) is not torch.nn.Embedding or (head is not None and head.weight is weights):
        return
    if weights.dtype == torch.float32 and all(
        torch.equal(rows.bfloat16().float(), rows) for rows in weights.data.split(4096)
    ):
        table.register_forward_hook(lambda _module, _ids, rows: rows.float())
        del table.weight  # as a parameter, it would pass for the whole model's precision
        table.register_buffer("weight", weights.data.bfloat16())
