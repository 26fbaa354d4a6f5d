"""From an LLM's name to its folder in OpenVINO's format, which is prepared here, once."""

import shutil
from pathlib import Path

from holdgaze.models.downloads import Source, assets_of, preparing
from holdgaze.models.hub import assets, stamp
from holdgaze.models.onnx.checkpoint import Checkpoint

_FOLDER = "openvino-int8-1"  # raise the number when the graph or the rounding changes
_FAMILIES = ("granite", "granitemoehybrid", "llama", "smollm3")
_NOT_BUILT = ("rope_scaling", "attention_bias", "mlp_bias", "num_local_experts", "sliding_window")


def can_convert(folder: Path) -> bool:
    """Tell whether our graph has all that the model's output depends on."""
    checkpoint = Checkpoint(folder)
    config = checkpoint.config
    if config["model_type"] not in _FAMILIES or not checkpoint.has("tokenizer.json"):
        return False
    head_width = config["hidden_size"] // config["num_attention_heads"]
    template = checkpoint.json("tokenizer_config.json").get("chat_template")
    return (
        "rope_theta" in config
        and not any(map(config.get, _NOT_BUILT))
        and set(config.get("layer_types") or ()) <= {"attention", "full_attention"}
        and config.get("position_embedding_type", "rope") == "rope"
        and config.get("hidden_act", "silu") == "silu"
        and config.get("head_dim", head_width) == head_width
        and (isinstance(template, str) or checkpoint.has("chat_template.jinja"))
    )


def openvino_on_disk(name: str) -> Path | None:
    return folder if (folder := _home(name) / _FOLDER).is_dir() else None


def openvino_folder(name: str) -> Path:
    if folder := openvino_on_disk(name):
        return folder
    with preparing(name, home := _home(name)):
        if not openvino_on_disk(name):
            _prepare(name, home)
    return home / _FOLDER


def _home(name: str) -> Path:
    local = Path(name).expanduser()
    return assets() / "adapters" / stamp(local) if local.is_dir() else assets_of(name)


def _prepare(name: str, home: Path) -> None:
    from holdgaze.models.openvino.convert import assemble, quantise_shard

    source = Source(name, scratch := home / "weights")
    (tensors := home / f"{_FOLDER}-tensors").mkdir(exist_ok=True)
    for number, shard in enumerate(shards := source.shards(), 1):
        if not (done := tensors / f"{shard}.done").exists():
            label = f"Quantising the LLM (only once), part {number} of {len(shards)}"
            quantise_shard(source.file(shard), tensors, label)
            done.touch()
        source.discard(shard)
    assemble(source.folder, tensors, home / _FOLDER)
    for folder in (tensors, scratch):
        shutil.rmtree(folder, ignore_errors=True)
