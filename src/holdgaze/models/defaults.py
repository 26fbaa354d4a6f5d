"""Which generators suit this machine."""

from functools import cache

from holdgaze.models import hardware

DEFAULT_LLM = "ibm-granite/granite-3.3-2b-instruct"
DEFAULT_LLM_PARAMETERS = 2.5e9
# The LLMs that run on OpenVINO where it is the quicker engine.
OPENVINO_LLMS = (DEFAULT_LLM, "HuggingFaceTB/SmolLM3-3B")
GPU_GENERATOR = "Qwen/Qwen3-VL-4B-Instruct"
_GPU_GENERATOR_GIB, _GPU_BATCH_GIB = 14, 20  # docs/gpu.md has the arithmetic
PICTURE_GENERATOR = "HuggingFaceTB/SmolVLM-500M-Instruct"
# The LLM runs on an engine that gives only text. For the methods that need more, Flan-T5 reads
# best, but has a small alphabet and window; the last takes the rest.
_TEXT_GENERATORS = (DEFAULT_LLM, "google/flan-t5-base", "ibm-granite/granite-4.0-350m")
_TEXT_TRAINEE = _TEXT_GENERATORS[-1]


def generators(*, pictures: bool) -> tuple[str, ...]:
    """In order of preference."""
    if _free_gib(hardware.device()) >= _GPU_GENERATOR_GIB:
        return (GPU_GENERATOR,)
    return (PICTURE_GENERATOR,) if pictures else _TEXT_GENERATORS


def has_room_for_a_batch() -> bool:
    """Tell whether the GPU holds several questions' longest prompts beside its generator."""
    return _free_gib(hardware.device()) >= _GPU_BATCH_GIB


@cache
def _free_gib(_device: str) -> float:
    """Read the GPU's free memory once, since the model itself then takes the room."""
    return hardware.gpu_gib()


def trainee(*, pictures: bool) -> str:
    """Choose a decoder that this machine can train."""
    default = generators(pictures=pictures)[0]
    return default if pictures or default == GPU_GENERATOR else _TEXT_TRAINEE
