"""The engine that runs an LLM here: OpenVINO on x86 CPUs, and else llama.cpp, as for any GGUF."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from holdgaze.core.errors import HoldgazeError, InputError, first_line
from holdgaze.models import defaults, hardware, openvino_files
from holdgaze.models.chat.protocol import ChatModel
from holdgaze.models.gguf_files import adapter_files, gguf_file, gguf_gb, gguf_on_disk, is_gguf
from holdgaze.models.hub import fetch
from holdgaze.models.pool import POOL, Loaded, MakeRoom

OPENVINO, LLAMA_CPP = "OpenVINO", "llama.cpp"
ADAPTED = "generator with an adapter"
KV_CACHE_GB = 0.5  # for a small LLM


def engine_for(name: str) -> str | None:
    """Choose the engine for a model's text alone. None means transformers."""
    if name in defaults.OPENVINO_LLMS and prefers_openvino():
        return OPENVINO
    return LLAMA_CPP if is_gguf(name) or name == defaults.DEFAULT_LLM else None


def prefers_openvino() -> bool:
    """Tell whether it is installed, as it is on x86, and llama.cpp has no GPU to beat it with."""
    if not find_spec("openvino_genai"):
        return False
    may_offload = hardware.chosen() != "cpu" and hardware.may_have_a_gpu()
    return not (may_offload and not fault_of(LLAMA_CPP) and _llama_cpp().has_a_gpu())


def llm_on_disk(name: str) -> Path | None:
    is_openvino = engine_for(name) == OPENVINO
    return openvino_files.openvino_on_disk(name) if is_openvino else gguf_on_disk(name)


def prepare(name: str) -> Path:
    """Fetch or convert what the model's engine reads."""
    if fault := fault_of(engine := engine_for(name) or LLAMA_CPP):  # before a download of gigabytes
        raise HoldgazeError(fault)
    return openvino_files.openvino_folder(name) if engine == OPENVINO else gguf_file(name)


def weights_gb(place: Path) -> float:
    return (place / "openvino_model.bin").stat().st_size / 1e9 if place.is_dir() else gguf_gb(place)


def llm(name: str, window: int) -> ChatModel:
    def load(make_room: MakeRoom) -> ChatModel:
        return _start(name, prepare(name), None, window, make_room)

    return POOL.get((engine_for(name), name, window, hardware.chosen()), load)


def can_adapt(base: str) -> bool:
    """Tell whether the engine can run this model, and so its adapters."""
    return _can_convert(base, prefers_openvino())


@cache
def _can_convert(base: str, for_openvino: bool) -> bool:
    if base == defaults.DEFAULT_LLM:
        return True
    folder = Path(fetch(base))
    if for_openvino:
        return openvino_files.can_convert(folder)
    from holdgaze.models.convert import can_convert

    return can_convert(folder)


def adapted_llm(base: str, adapter: Path, window: int) -> ChatModel:
    def load(make_room: MakeRoom) -> ChatModel:
        if prefers_openvino():
            return _start(base, openvino_files.openvino_folder(base), adapter, window, make_room)
        model, lora = adapter_files(adapter, base, is_published=base == defaults.DEFAULT_LLM)
        return _start(base, model, lora, window, make_room)

    return POOL.get((prefers_openvino(), adapter, window, hardware.chosen()), load)


def _start(
    name: str, weights: Path, adapter: Path | None, window: int, make_room: MakeRoom
) -> ChatModel:
    from holdgaze.models.chat.openvino import OpenVino

    engine, role = OPENVINO if weights.is_dir() else LLAMA_CPP, ADAPTED if adapter else "generator"
    start = OpenVino if engine == OPENVINO else _llama_cpp().LlamaCpp
    try:
        make_room(Loaded(name, role, engine, weights_gb(weights) + KV_CACHE_GB))
        model: ChatModel = start(name, weights, window, adapter)
    except Exception as error:  # the disk, the tokenizer and the engine each have their own
        files = f"{weights} with {adapter}" if adapter else weights
        raise InputError(
            f"{engine} can't load {files} ({first_line(error)}). If it is damaged, delete it."
        ) from error
    return model


def fault_of(engine: str) -> str | None:
    """Say why the engine can't run on this machine, if it can't."""
    if hardware.lacks_avx2():
        return f"{engine} needs a CPU with AVX2. Use a server's model, with --base-url."
    if engine == OPENVINO:
        return None
    try:
        import xllamacpp  # noqa: F401
    except ImportError as error:
        return (
            f"llama.cpp can't start ({first_line(error)}). On Linux it needs OpenMP: "
            "install libgomp1 with apt, or libgomp with dnf."
        )
    return None


def _llama_cpp() -> ModuleType:
    if fault := fault_of(LLAMA_CPP):
        raise HoldgazeError(fault)
    from holdgaze.models.chat import llama_cpp

    return llama_cpp
