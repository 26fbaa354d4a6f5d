"""Loads each model once, on first use. Importing this module imports no torch."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from pathlib import Path
from threading import Condition
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from cachetools import LRUCache, cached

from holdgaze.core.adapters import Card, require_extra
from holdgaze.core.errors import InputError, first_line
from holdgaze.models.generator import LARGE, Generator, Skill
from holdgaze.models.hub import loading, silence_telemetry
from holdgaze.models.protocols import Embedder, Reranker, Verifier

if TYPE_CHECKING:
    from holdgaze.models.detector import Detector
    from holdgaze.models.encoders import PictureEmbedder
    from holdgaze.models.transcriber import Transcriber

_GPU_GENERATOR = "Qwen/Qwen3-VL-4B-Instruct"
_GPU_GENERATOR_GIB = 14
_GPU_QUESTIONS = 4
_PICTURE_GENERATOR = "HuggingFaceTB/SmolVLM-500M-Instruct"
DEFAULT_LLM = "ibm-granite/granite-3.3-2b-instruct"
# The LLM runs on llama.cpp, which gives only text. For the methods that need more, Flan-T5 reads
# best, but has a small alphabet and window; the last takes the rest.
_TEXT_GENERATORS = (DEFAULT_LLM, "google/flan-t5-base", "ibm-granite/granite-4.0-350m")
_TEXT_TRAINEE = _TEXT_GENERATORS[-1]
_Arguments = ParamSpec("_Arguments")
_Model = TypeVar("_Model")


def _once(load: Callable[_Arguments, _Model]) -> Callable[_Arguments, _Model]:
    """A thread that wants a model which another is loading waits for it."""
    return cached({}, condition=Condition())(load)


@cache
def default_generators(*, pictures: bool) -> tuple[str, ...]:
    """The generators that suit this machine, in order of preference."""
    silence_telemetry()
    from holdgaze.models.hardware import free_gpu_gib

    if free_gpu_gib() >= _GPU_GENERATOR_GIB:
        return (_GPU_GENERATOR,)
    return (_PICTURE_GENERATOR,) if pictures else _TEXT_GENERATORS


def questions_at_once() -> int:
    """A GPU takes as long over a few tokens as over one. A CPU is as busy either way."""
    from holdgaze.models.hardware import device

    return 1 if device() == "cpu" else _GPU_QUESTIONS


def default_trainee(*, pictures: bool) -> str:
    """TRL trains only decoders."""
    default = default_generators(pictures=pictures)[0]
    return default if pictures or default == _GPU_GENERATOR else _TEXT_TRAINEE


@_once
def remote(url: str, model: str | None, key: str | None, timeout: float, window: int) -> Generator:
    from holdgaze.models.remote import Remote

    return Remote(url, model, key, timeout, window)


@_once
def quantised(name: str) -> Generator:
    """On llama.cpp."""
    from holdgaze.models.gguf_files import gguf_file
    from holdgaze.models.llama_cpp import LlamaCpp

    file = gguf_file(name)
    try:
        return LlamaCpp(name, file)
    except RuntimeError as error:
        raise InputError(
            f"llama.cpp can't load {file} ({first_line(error)}). If it is damaged, delete it."
        ) from error


@_once
def generator(name: str) -> Generator:
    """On transformers."""
    return _generator(name)


def adapted(folder: Path, *, on_llama_cpp: bool) -> Generator:
    """On transformers after all, if llama.cpp can't run it."""
    card = Card.read(folder)
    # Format 1's list of digits needs a limit in decoding, which only `LocalReading` keeps.
    is_served = on_llama_cpp and card.reply_format and card.reply_format.reads
    tuned = _adapted_on_llama_cpp(folder, card.base_model) if is_served else None
    tuned = tuned or _adapted_on_transformers(folder, card.base_model)
    tuned.reply_format = card.reply_format
    return tuned


def forget_adapters() -> None:
    _adapted_on_transformers.cache_clear()
    _adapted_on_llama_cpp.cache_clear()


@cached(LRUCache(1), condition=Condition())  # each is a whole copy of its base
def _adapted_on_transformers(folder: Path, base: str) -> Generator:
    require_extra("peft")
    return _generator(base, folder)


@cached(LRUCache(1), condition=Condition())
def _adapted_on_llama_cpp(folder: Path, base: str) -> Generator | None:
    from holdgaze.models.gguf_files import adapter_files
    from holdgaze.models.llama_cpp import LlamaCpp

    try:
        if not (files := adapter_files(folder, base, is_published=base == DEFAULT_LLM)):
            return None
        tuned = LlamaCpp(base, *files)
    except InputError:
        raise
    except Exception as error:  # safetensors, the disk and the engine each have their own
        raise InputError(
            f"The adapter {folder} can't be prepared for llama.cpp ({first_line(error)}). "
            "Check your free disk space, or restore it if it is damaged."
        ) from error
    if base != DEFAULT_LLM and files[0].stat().st_size < LARGE:  # at a byte a weight
        tuned.skill, tuned.gives_probabilities = Skill.SENTENCES, False
    return tuned


def _generator(name: str, adapter: Path | None = None) -> Generator:
    with loading(name, "a generator") as folder:
        import transformers as hf

        from holdgaze.models import hardware, precision
        from holdgaze.models.decoder import Decoder
        from holdgaze.models.encoder_decoder import EncoderDecoder
        from holdgaze.models.features import remember_pictures

        def weights(auto_class: Any) -> Any:
            model = auto_class.from_pretrained(folder, dtype=precision.dtype_for(folder))
            if adapter:
                from peft import PeftModel

                # Added into the weights, so that every method runs as on any model.
                model = PeftModel.from_pretrained(model, adapter).merge_and_unload()
            remember_pictures(model, name)
            if not config.is_encoder_decoder:  # whose halves share one table
                precision.halve_embeddings(model)
            precision.decode_in_8_bits(model, folder)
            return model.to(hardware.device())

        config = hf.AutoConfig.from_pretrained(folder)
        if hasattr(config, "vision_config"):
            processor = hf.AutoProcessor.from_pretrained(folder)
            return Decoder(name, weights(hf.AutoModelForImageTextToText), processor)
        tokenizer = hf.AutoTokenizer.from_pretrained(folder)
        if config.is_encoder_decoder:
            return EncoderDecoder(name, weights(hf.AutoModelForSeq2SeqLM), tokenizer)
        if not any(kind.endswith(("CausalLM", "LMHeadModel")) for kind in config.architectures):
            raise ValueError(f"a {config.architectures[0]} does not write text")
        return Decoder(name, weights(hf.AutoModelForCausalLM), tokenizer)


@_once
def verifier(name: str) -> Verifier:
    with loading(name, "a verifier") as folder:
        from transformers import AutoConfig

        from holdgaze.models.encoder_decoder import EncoderDecoder
        from holdgaze.models.verifier import CrossEncoder, FlanT5

        if AutoConfig.from_pretrained(folder).architectures[0].endswith("Classification"):
            return CrossEncoder(folder)
        # It is often the generator too, and then its weights are loaded once.
        if not isinstance(reader := generator(name), EncoderDecoder):
            raise ValueError("it is neither an NLI cross-encoder nor a Flan-T5 model")
        return FlanT5(reader)


_users_embedders: dict[str, Embedder] = {}


def add_embedder(embedder: Embedder) -> None:
    """An index knows its embedder by name, so the user's own is found by that too."""
    _users_embedders[embedder.name] = embedder


def text_embedder(name: str) -> Embedder:
    return _users_embedders.get(name) or _text_embedder(name)


@_once
def _text_embedder(name: str) -> Embedder:
    with loading(name, "a text embedder") as folder:
        from holdgaze.models.encoders import TextEmbedder

        return TextEmbedder(name, folder)


@_once
def picture_embedder(name: str) -> PictureEmbedder:
    with loading(name, "a picture-text embedder") as folder:
        from holdgaze.models.encoders import PictureEmbedder

        return PictureEmbedder(folder)


@_once
def reranker(name: str) -> Reranker:
    with loading(name, "a reranker") as folder:
        from holdgaze.models.encoders import CrossEncoderReranker

        return CrossEncoderReranker(folder)


@_once
def detector(name: str) -> Detector:
    with loading(name, "an object detector") as folder:
        from holdgaze.models.detector import Detector

        return Detector(folder)


@_once
def transcriber(name: str) -> Transcriber:
    with loading(name, "a Whisper model") as folder:
        from holdgaze.models.transcriber import Transcriber

        return Transcriber(folder)
