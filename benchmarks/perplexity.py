"""The perplexity of the default LLM's file for OpenVINO, beside that of a GGUF file of it.

    uv run python benchmarks/perplexity.py GGUF FOLDER [TEXTS]

The texts are the openings of FOLDER's Markdown files. OpenVINO rounds as it does in an answer. The
GGUF's weights run in float32, without llama.cpp's own rounding, which flatters them. Needs 12 GB.
"""

import sys
from pathlib import Path

import gguf
import numpy as np
import torch
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModelForCausalLM

from holdgaze.evaluate.intervals import interval, resampled
from holdgaze.models.defaults import DEFAULT_LLM
from holdgaze.models.openvino.worker import ROUNDING, ov
from holdgaze.models.openvino_files import openvino_folder

TOKENS = 256


def on_openvino(folder):
    model = ov.Core().compile_model(folder / "openvino_model.xml", "CPU", ROUNDING)
    rest = [np.ones((1, TOKENS), np.int64), np.arange(TOKENS)[None], np.zeros(1, np.int32)]
    return lambda ids: torch.tensor(model.create_infer_request().infer([ids.numpy(), *rest])[0])


def on_transformers(file):
    config = AutoConfig.from_pretrained(DEFAULT_LLM)
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.float32)
    model.model.rotary_emb = type(model.model.rotary_emb)(config)
    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(file).tensors}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GRANITE, config.num_hidden_layers)
    heads = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    weights = {}
    for name, _ in model.named_parameters():
        tensor = stored[names.get_name(name, try_suffixes=[".weight"])]
        weight = torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type))
        if count := heads.get(name.split(".")[-2]):  # llama.cpp interleaves a head's two halves
            weight = weight.view(count, -1, 2, weight.shape[1]).transpose(1, 2).flatten(0, 2)
        weights[name] = weight
    weights["lm_head.weight"] = weights["model.embed_tokens.weight"]
    model.load_state_dict(weights, assign=True)
    return lambda ids: model(ids).logits


@torch.no_grad()
def losses(logits_of, texts):
    return [
        torch.nn.functional.cross_entropy(logits_of(ids[None])[0, :-1], ids[1:]).item()
        for ids in texts
    ]


if __name__ == "__main__":
    file, files, count = *map(Path, sys.argv[1:3]), int([*sys.argv, 16][3])
    folder = openvino_folder(DEFAULT_LLM)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    encoded = (tokenizer.encode(f.read_text("utf-8")).ids for f in sorted(files.glob("**/*.md")))
    texts = [torch.tensor(ids[:TOKENS]) for ids in encoded if len(ids) >= TOKENS]
    texts = texts[:: max(len(texts) // count, 1)][:count]
    ours = np.exp(resampled(losses(on_openvino(folder), texts)))
    theirs = np.exp(resampled(losses(on_transformers(file), texts)))
    change = "{mean:+.1f}% [{low:.1f}, {high:.1f}]".format(**interval(ours / theirs - 1))
    print(f"{len(texts)} texts: {ours[0]:.2f} on OpenVINO, {theirs[0]:.2f} as GGUF: {change}")
