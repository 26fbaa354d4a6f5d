"""Tokens a second after a short prompt, against `generate` and against llama.cpp at 8 bits."""

import json
import shutil
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from stock import Stock
from timing import VISION_MODEL, cells, row, seconds

from holdgaze.core.prompt import Task
from holdgaze.methods import find_method
from holdgaze.models import catalogue

RUNS, TOKENS = 5, 32
QUESTION = "How does a dishwasher soften its water?"


def our_rate() -> float:
    reading = catalogue.generator(VISION_MODEL).reading(512)
    first = reading.branches(find_method("closed").prompts(Task(QUESTION, (), [])))

    def decode(branches: Any) -> None:
        for _ in range(TOKENS):
            branches = reading.step(branches, [int(branches[0].logits.argmax())])

    return TOKENS / seconds(decode, first)


def stock_rate(stock: Stock) -> float:
    inputs = stock.inputs(QUESTION)
    whole, prompt = (seconds(stock.reply, inputs, count, count) for count in (TOKENS + 1, 1))
    return TOKENS / (whole - prompt)


def write_gguf(model: Any, file: Path) -> None:
    """The language model alone, with no vocabulary: `llama-bench` feeds it numbers."""
    import gguf

    config, writer = model.config.text_config, gguf.GGUFWriter(file, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    weights = model.get_decoder().state_dict(prefix="model.")
    for name, weight in (weights | {"lm_head.weight": model.lm_head.weight.data}).items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # It rotates neighbouring rows of a head, where transformers pairs the two halves.
            weight = (
                weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
            )
        kind = gguf.GGMLQuantizationType["Q8_0" if weight.dim() == 2 else "F32"]
        rounded = gguf.quantize(weight.cpu().numpy(), kind)
        writer.add_tensor(names.get_name(name, [".weight"]), rounded, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama_cpp_rates(model: Any) -> list[float]:
    with tempfile.TemporaryDirectory() as scratch:
        write_gguf(model, file := Path(scratch, "model.gguf"))
        options = {"-m": file, "-p": 0, "-n": TOKENS, "-r": RUNS, "-t": torch.get_num_threads()}
        command = ["llama-bench", "-o", "json", *(str(x) for pair in options.items() for x in pair)]
        return json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))[0][
            "samples_ts"
        ]


if __name__ == "__main__":
    stock = Stock()
    _, *pairs = [(our_rate(), stock_rate(stock)) for _ in range(1 + RUNS)]  # the first warms up
    ours, theirs = zip(*pairs, strict=True)
    row("decoding against `generate`", ours, theirs, "tokens/s")
    if shutil.which("llama-bench") and find_spec("gguf"):
        row("decoding against llama.cpp, Q8_0", ours, llama_cpp_rates(stock.model), "tokens/s")
    else:
        cells("decoding against llama.cpp", 0, "", "needs llama-bench and gguf", "")
