"""Converts a safetensors LLM to OpenVINO's format, with 8-bit weights.

Each tensor is saved as it is quantised, so the work resumes, and takes little memory.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
from huggingface_hub.utils.tqdm import tqdm
from numpy.typing import NDArray

from holdgaze.models.onnx.checkpoint import Checkpoint
from holdgaze.models.openvino.graph import decoder_graph

_ROWS_AT_ONCE = 64  # to stay in the CPU's cache


def quantise_shard(file: Path, tensors: Path, label: str) -> None:
    """Save each tensor that the folder `tensors` doesn't have yet."""
    shapes = Checkpoint(file.parent, file=file.name).shapes()
    for name, shape in tqdm(shapes.items(), label, unit="tensor", mininterval=1):
        if (saved := tensors / f"{name}.npy").exists():
            continue
        weights = Checkpoint(file.parent, file=file.name)  # anew, so that no mapped page lingers
        if len(shape) == 1:
            _save(saved, weights[name])
            continue
        levels, scale = np.empty(shape, np.int8), np.empty((shape[0], 1), np.float16)
        for start in range(0, shape[0], _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            levels[rows], scale[rows] = quantise_rows(weights.rows(name, rows))
        _save(tensors / f"{name.removesuffix('.weight')}.scale.npy", scale)
        _save(saved, levels)


def quantise_rows(weight: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float16]]:
    """Round to 8 bits, with a scale for each row, (rows, 1)."""
    scale = (np.abs(weight).max(axis=1, keepdims=True) / 127).astype(np.float16)
    scale = np.maximum(scale, np.finfo(np.float16).smallest_subnormal)
    return np.rint(weight / scale.astype(np.float32)).clip(-127, 127).astype(np.int8), scale


def assemble(source: Path, tensors: Path, out: Path) -> None:
    """Write the folder `out`, all at once. `source` has the config and the tokenizer."""
    from openvino_tokenizers import convert_tokenizer
    from transformers import AutoTokenizer

    checkpoint, draft = Checkpoint(source), out.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    graph = decoder_graph(checkpoint.config, lambda name: np.load(tensors / f"{name}.npy", "c"))
    ov.save_model(graph, draft / "openvino_model.xml", compress_to_fp16=False)
    tokenizer = AutoTokenizer.from_pretrained(source)
    tokenizer.backend_tokenizer.save(str(draft / "tokenizer.json"))
    # The engine needs the vocabulary to follow a schema.
    _, detokenizer = convert_tokenizer(tokenizer, with_detokenizer=True)
    ov.save_model(detokenizer, draft / "openvino_detokenizer.xml")
    stop_ids = checkpoint.json("generation_config.json").get("eos_token_id", [])
    ending = {"eos_token_id": tokenizer.eos_token_id}
    (draft / "generation_config.json").write_text(json.dumps(ending), "utf-8")
    about = {
        "window": checkpoint.config["max_position_embeddings"],
        "parameters": sum(np.load(file, "r").size for file in tensors.glob("*.weight.npy")),
        "stop_ids": np.union1d(stop_ids, tokenizer.eos_token_id).astype(int).tolist(),
        "special_tokens": tokenizer.special_tokens_map,
        "chat_template": tokenizer.chat_template,
    }
    (draft / "holdgaze.json").write_text(json.dumps(about), "utf-8")
    draft.replace(out)


def _save(file: Path, tensor: NDArray[Any]) -> None:
    np.save(part := file.with_name("part.npy"), tensor)
    part.replace(file)
