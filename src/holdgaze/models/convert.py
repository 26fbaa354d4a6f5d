"""Converts a safetensors LLM with Llama's layout, or its LoRA adapter, to GGUF for llama.cpp.

One tensor is in memory at a time, so a model converts on any machine that can run it.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gguf
from huggingface_hub.utils.tqdm import tqdm
from safetensors import safe_open
from torch import Tensor

from holdgaze.core.adapters import WEIGHTS
from holdgaze.models.quantise import BLOCK, quantise_q4_0

Q4_0, Q8_0 = gguf.GGMLQuantizationType.Q4_0, gguf.GGMLQuantizationType.Q8_0
_ARCHITECTURES = {
    "granite": gguf.MODEL_ARCH.GRANITE,
    "granitemoehybrid": gguf.MODEL_ARCH.GRANITE,  # Granite 4's dense models go by this name too
    "llama": gguf.MODEL_ARCH.LLAMA,
}
_NOT_WRITTEN = ("rope_scaling", "attention_bias", "mlp_bias", "num_local_experts")
# They are a tenth of the weights, and the most harmed by rounding.
_SENSITIVE = ("token_embd.weight", "output.weight", "attn_k.weight", "attn_v.weight")
_GATE_AND_UP = "shared_mlp.input_linear"  # one matrix in Granite 4, and two in llama.cpp
_GPT_4_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# llama.cpp's name for each way to split text before a byte-level BPE.
_PRE_TOKENIZERS = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (_GPT_4_WORDS, "ByteLevel"): "dbrx",
}


def can_convert(folder: Path) -> bool:
    """Whether `convert` writes all that the model's output depends on."""
    config = _json(folder / "config.json")
    if config["model_type"] not in _ARCHITECTURES or not (folder / "tokenizer.json").exists():
        return False
    tokenizer, width = _json(folder / "tokenizer.json"), config["hidden_size"]
    head_width = width // config["num_attention_heads"]
    return (
        "rope_theta" in config
        and not any(map(config.get, _NOT_WRITTEN))
        and set(config.get("layer_types") or ()) <= {"attention"}
        and config.get("head_dim", head_width) == head_width
        and width % BLOCK == config["intermediate_size"] % BLOCK == 0
        and _pre_tokenizer(tokenizer) in _PRE_TOKENIZERS
        and not tokenizer["normalizer"]
        and len(_tokens(tokenizer)) == config["vocab_size"]
    )


def convert(folder: Path, out: Path, kind: gguf.GGMLQuantizationType = Q4_0) -> None:
    config = _json(folder / "config.json")
    with _writing(out, config) as writer:
        _add_hyperparameters(writer, config)
        _add_tokenizer(writer, folder, config)
        for stored, whole in _tensors(folder):
            for name, tensor in _laid_out(stored, whole, config):
                if tensor.ndim == 1:
                    writer.add_tensor(name, tensor.numpy())
                elif kind == Q8_0 or name.endswith(_SENSITIVE):
                    writer.add_tensor(name, gguf.quantize(tensor.numpy(), Q8_0), raw_dtype=Q8_0)
                else:
                    writer.add_tensor(name, quantise_q4_0(tensor), raw_dtype=Q4_0)


def convert_adapter(adapter: Path, base: Path, out: Path) -> None:
    """Its update to a weight is B·A, so only B's rows are laid out as the weight's are."""
    config = _json(base / "config.json")
    with _writing(out, config) as writer, safe_open(adapter / WEIGHTS, "pt") as weights:
        writer.add_type(gguf.GGUFType.ADAPTER)
        writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
        alpha = _json(adapter / "adapter_config.json")["lora_alpha"]
        writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, alpha)
        for key in (each for each in weights.keys() if ".lora_B." in each):  # noqa: SIM118
            a = weights.get_tensor(key.replace(".lora_B.", ".lora_A.")).float()
            stored = key.removeprefix("base_model.model.").replace(".lora_B.", ".")
            for name, b in _laid_out(stored, weights.get_tensor(key).float(), config):
                writer.add_tensor(f"{name}.lora_a", a.numpy())
                writer.add_tensor(f"{name}.lora_b", b.numpy())


@contextmanager
def _writing(out: Path, config: dict[str, Any]) -> Iterator[gguf.GGUFWriter]:
    """`out` appears only once it is whole."""
    draft = out.with_suffix(".draft")
    writer = gguf.GGUFWriter(draft, gguf.MODEL_ARCH_NAMES[_ARCHITECTURES[config["model_type"]]])
    yield writer
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.replace(out)


def _tensors(folder: Path) -> Iterator[tuple[str, Tensor]]:
    files = sorted(folder.glob("*.safetensors"))
    places = [(file, name) for file in files for name in safe_open(file, "pt").keys()]  # noqa: SIM118
    for file, name in tqdm(places, "Quantising the LLM (only once)", unit="tensor", mininterval=1):
        with safe_open(file, "pt") as weights:  # opened anew, so that no mapped page lingers
            yield name, weights.get_tensor(name).float()


def _laid_out(stored: str, tensor: Tensor, config: dict[str, Any]) -> Iterator[tuple[str, Tensor]]:
    """Under llama.cpp's name, with its rows in llama.cpp's order."""
    if _GATE_AND_UP in stored:
        for part, half in zip(("mlp.gate_proj", "mlp.up_proj"), tensor.chunk(2), strict=True):
            yield from _laid_out(stored.replace(_GATE_AND_UP, part), half, config)
        return
    stored = stored.replace("shared_mlp.output_linear", "mlp.down_proj")
    architecture = _ARCHITECTURES[config["model_type"]]
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    name = names.get_name(stored, try_suffixes=[".weight"]) or stored
    if name.endswith("attn_q.weight"):
        tensor = _interleaved(tensor, config["num_attention_heads"])
    elif name.endswith("attn_k.weight"):
        tensor = _interleaved(tensor, config["num_key_value_heads"])
    yield name, tensor


def _interleaved(weight: Tensor, heads: int) -> Tensor:
    """RoPE turns a head's two halves together in transformers, and neighbours in llama.cpp."""
    return weight.view(heads, 2, -1, weight.shape[1]).transpose(1, 2).reshape(weight.shape)


def _add_hyperparameters(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(
        config.get("shared_intermediate_size", config["intermediate_size"])
    )
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    if _ARCHITECTURES[config["model_type"]] == gguf.MODEL_ARCH.GRANITE:
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = _json(folder / "tokenizer.json")
    controls = {token["content"] for token in tokenizer["added_tokens"]}
    tokens, merges = _tokens(tokenizer), tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_PRE_TOKENIZERS[_pre_tokenizer(tokenizer)])
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if each in controls else gguf.TokenType.NORMAL for each in tokens]
    )
    writer.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    if (template := folder / "chat_template.jinja").exists():
        writer.add_chat_template(template.read_text("utf-8"))
    else:
        writer.add_chat_template(_json(folder / "tokenizer_config.json")["chat_template"])


def _tokens(tokenizer: dict[str, Any]) -> list[str]:
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = dict(tokenizer["model"]["vocab"]) | added
    return sorted(ids, key=ids.__getitem__)


def _pre_tokenizer(tokenizer: dict[str, Any]) -> tuple[str, ...]:
    """Each step's pattern, or else its type."""
    whole = tokenizer["pre_tokenizer"] or {}
    steps = whole.get("pretokenizers", [whole])
    return tuple(step.get("pattern", {}).get("Regex") or step.get("type") for step in steps)


def _json(file: Path) -> Any:
    return json.loads(file.read_text("utf-8"))
