"""Converts a safetensors LLM with Llama's layout to a quantised GGUF file, for llama.cpp.

One tensor is in memory at a time, so a model converts on any machine that can run it.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from huggingface_hub.utils.tqdm import tqdm
from numpy.typing import NDArray
from safetensors import safe_open
from torch import Tensor

Q4_0, Q8_0 = gguf.GGMLQuantizationType.Q4_0, gguf.GGMLQuantizationType.Q8_0
_ARCHITECTURES = {"granite": gguf.MODEL_ARCH.GRANITE, "llama": gguf.MODEL_ARCH.LLAMA}
# They are a tenth of the weights, and the most harmed by rounding.
_SENSITIVE = ("token_embd.weight", "output.weight", "attn_k.weight", "attn_v.weight")
_BLOCK = 32  # weights that share a scale
_BLOCKS_AT_ONCE = 4096  # to stay in the CPU's cache
# Levels to which a block's largest weight may be mapped. llama.cpp's own rounding tries only -8.
_LEVELS = (-8.0, -8.6, -7.4, -6.8)


def convert(folder: Path, out: Path, kind: gguf.GGMLQuantizationType = Q4_0) -> None:
    """Write the model in `folder` to `out`, which appears only once it is whole."""
    config = json.loads((folder / "config.json").read_text("utf-8"))
    architecture, layers = _ARCHITECTURES[config["model_type"]], config["num_hidden_layers"]
    draft = out.with_suffix(".draft")
    writer = gguf.GGUFWriter(draft, gguf.MODEL_ARCH_NAMES[architecture])
    _add_hyperparameters(writer, config)
    _add_tokenizer(writer, folder, config)

    names = gguf.get_tensor_name_map(architecture, layers)
    for stored, tensor in _tensors(folder):
        name = names.get_name(stored, try_suffixes=[".weight"]) or stored
        if name.endswith("attn_q.weight"):
            tensor = _interleaved(tensor, config["num_attention_heads"])
        elif name.endswith("attn_k.weight"):
            tensor = _interleaved(tensor, config["num_key_value_heads"])
        if tensor.ndim == 1:
            writer.add_tensor(name, tensor.numpy())
        elif kind == Q8_0 or name.endswith(_SENSITIVE):
            writer.add_tensor(name, gguf.quantize(tensor.numpy(), Q8_0), raw_dtype=Q8_0)
        else:
            writer.add_tensor(name, quantise_q4_0(tensor), raw_dtype=Q4_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.replace(out)


def quantise_q4_0(weight: Tensor) -> NDArray[np.uint8]:
    """Q4_0 blocks, each with the scale that gives the least squared error of those tried."""
    packed = [_q4_0_blocks(part) for part in weight.reshape(-1, _BLOCK).split(_BLOCKS_AT_ONCE)]
    return torch.cat(packed).view(len(weight), -1).numpy()


def _q4_0_blocks(blocks: Tensor) -> Tensor:
    """From (blocks, 32) floats to (blocks, 18) bytes: a float16 scale, then 32 nibbles."""
    largest = blocks.gather(1, blocks.abs().argmax(1, keepdim=True))
    unit = (blocks / largest).nan_to_num_()
    tried = torch.stack([(unit * level).round_().clamp_(-8, 7) for level in _LEVELS])
    products = (tried * blocks).sum(-1)  # (levels, blocks)
    scales = products / tried.square().sum(-1).clamp_(min=1)  # by least squares
    best = (scales * products).T.argmax(1), torch.arange(len(blocks))
    low, high = (tried[best] + 8).to(torch.uint8).chunk(2, dim=1)
    return torch.cat([scales[best].half()[:, None].view(torch.uint8), low | high << 4], dim=1)


def _tensors(folder: Path) -> Iterator[tuple[str, Tensor]]:
    files = sorted(folder.glob("*.safetensors"))
    places = [(file, name) for file in files for name in safe_open(file, "pt").keys()]  # noqa: SIM118
    for file, name in tqdm(places, "Quantising the LLM (only once)", unit="tensor", mininterval=1):
        with safe_open(file, "pt") as weights:  # opened anew, so that no mapped page lingers
            yield name, weights.get_tensor(name).float()


def _interleaved(weight: Tensor, heads: int) -> Tensor:
    """RoPE turns a head's two halves together in transformers, and neighbours in llama.cpp."""
    return weight.view(heads, 2, -1, weight.shape[1]).transpose(1, 2).reshape(weight.shape)


def _add_hyperparameters(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    if config["model_type"] == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    """A byte-level BPE, as GPT-2 has."""
    tokenizer = json.loads((folder / "tokenizer.json").read_text("utf-8"))
    controls = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | controls
    tokens = sorted(ids, key=ids.__getitem__)
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    splits_digits = "Digits" in json.dumps(tokenizer["pre_tokenizer"])
    writer.add_tokenizer_pre("smollm" if splits_digits else "gpt-2")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if each in controls else gguf.TokenType.NORMAL for each in tokens]
    )
    writer.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    about = json.loads((folder / "tokenizer_config.json").read_text("utf-8"))
    writer.add_chat_template(about["chat_template"])
