"""From a model's name to the model, on the engine that suits it. Importing this imports no torch.

A model is loaded on first use, and kept in the pool for as long as the memory budget allows.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from holdgaze.core.adapters import Card, require_extra
from holdgaze.core.errors import InputError, first_line
from holdgaze.core.settings import (
    DEFAULT_EMBEDDER,
    DEFAULT_PICTURE_EMBEDDER,
    DEFAULT_RERANKER,
    DEFAULT_VERIFIER,
    Settings,
    precision,
)
from holdgaze.models import hardware
from holdgaze.models.defaults import DEFAULT_LLM
from holdgaze.models.generator import LARGE, Generator, Skill
from holdgaze.models.hub import explained, fetch, loading, weights_gb
from holdgaze.models.onnx import text
from holdgaze.models.onnx.checkpoint import Checkpoint
from holdgaze.models.onnx.siglip import Siglip
from holdgaze.models.picture_embedder import PictureEmbedder
from holdgaze.models.pool import POOL, Loaded, MakeRoom
from holdgaze.models.protocols import Embedder, Reranker, Verifier

if TYPE_CHECKING:
    from holdgaze.models.detector import Detector
    from holdgaze.models.transcriber import Transcriber

# Those whose results were measured to hold. The others' scores meet thresholds, and move too far.
_IN_8_BITS = (DEFAULT_EMBEDDER, DEFAULT_PICTURE_EMBEDDER)
_QUICK_ON_A_CPU = (*_IN_8_BITS, DEFAULT_RERANKER, DEFAULT_VERIFIER)
KV_CACHE_GB = 0.4  # llama.cpp's, for a small LLM
WITH_8_BIT_COPY = 1.4  # times its weights' file, for a generator on transformers
_ADAPTED = "generator with an adapter"
_Model = TypeVar("_Model")


def configure(settings: Settings) -> None:
    """A process shares its models, so the last settings that name a device or a budget hold."""
    if settings.device:
        hardware.choose(settings.device)
    POOL.limit_gb = settings.memory_gb or POOL.limit_gb


@cache
def remote(url: str, model: str | None, key: str | None, timeout: float, window: int) -> Generator:
    from holdgaze.models.remote import Remote

    return Remote(url, model, key, timeout, window)


def quantised(name: str) -> Generator:
    """On llama.cpp."""

    def load(make_room: MakeRoom) -> Generator:
        from holdgaze.models.gguf_files import gguf_file
        from holdgaze.models.llama_cpp import LlamaCpp

        make_room(_on_llama_cpp(name, "generator", file := gguf_file(name)))
        try:
            return LlamaCpp(name, file)
        except RuntimeError as error:
            raise InputError(
                f"llama.cpp can't load {file} ({first_line(error)}). If it is damaged, delete it."
            ) from error

    return POOL.get(("llama.cpp", name, hardware.chosen()), load)


def _on_llama_cpp(name: str, role: str, file: Path) -> Loaded:
    return Loaded(name, role, "llama.cpp", file.stat().st_size / 1e9 + KV_CACHE_GB)


def generator(name: str, adapter: Path | None = None) -> Generator:
    """On transformers."""

    def load(folder: str) -> Generator:
        from holdgaze.models.loaders import load_generator

        return load_generator(name, folder, adapter)

    role = _ADAPTED if adapter else "generator"
    return _on_transformers(name, role, load, adapter, growth=WITH_8_BIT_COPY)


def adapted(folder: Path, *, on_llama_cpp: bool) -> Generator:
    """On transformers after all, if llama.cpp can't run it."""
    card = Card.read(folder)
    # Format 1's list of digits needs a limit in decoding, which only `LocalReading` keeps.
    is_served = on_llama_cpp and card.reply_format and card.reply_format.reads
    if is_served and _is_convertible(card.base_model):
        key = "llama.cpp", folder, hardware.chosen()
        tuned = POOL.get(key, lambda room: _adapted_on_llama_cpp(folder, card.base_model, room))
    else:
        require_extra("peft")
        tuned = generator(card.base_model, folder)
    tuned.reply_format = card.reply_format
    return tuned


def forget_adapters() -> None:
    POOL.forget(_ADAPTED)


@cache
def _is_convertible(name: str) -> bool:
    from holdgaze.models.convert import can_convert

    return can_convert(Path(fetch(name)))


def _adapted_on_llama_cpp(folder: Path, base: str, make_room: MakeRoom) -> Generator:
    from holdgaze.models.gguf_files import adapter_files
    from holdgaze.models.llama_cpp import LlamaCpp

    try:
        model, lora = adapter_files(folder, base, is_published=base == DEFAULT_LLM)
        make_room(_on_llama_cpp(base, _ADAPTED, model))
        tuned = LlamaCpp(base, model, lora)
    except InputError:
        raise
    except Exception as error:  # safetensors, the disk and the engine each have their own
        raise InputError(
            f"The adapter {folder} can't be prepared for llama.cpp ({first_line(error)}). "
            "Check your free disk space, or restore it if it is damaged."
        ) from error
    if base != DEFAULT_LLM and model.stat().st_size < LARGE:  # at a byte a weight
        tuned.skill, tuned.gives_probabilities = Skill.SENTENCES, False
    return tuned


def verifier(name: str) -> Verifier:
    def on_transformers(folder: str) -> Verifier:
        from holdgaze.models.encoder_decoder import EncoderDecoder
        from holdgaze.models.verifier import CrossEncoder, FlanT5

        if text.is_classifier(Checkpoint(folder)):
            return CrossEncoder(folder)
        # It is often the generator too, and then its weights are loaded once.
        if not isinstance(reader := generator(name), EncoderDecoder):
            raise ValueError("it is neither an NLI cross-encoder nor a Flan-T5 model")
        return FlanT5(reader)

    return _encoder(name, "verifier", text.Verifier, on_transformers)


_users_embedders: dict[str, Embedder] = {}


def add_embedder(embedder: Embedder) -> None:
    """An index knows its embedder by name, so the user's own is found by that too."""
    _users_embedders[embedder.name] = embedder


def text_embedder(name: str, *, in_bulk: bool = False) -> Embedder:
    def on_transformers(folder: str) -> Embedder:
        from holdgaze.models.encoders import TextEmbedder

        return TextEmbedder(name, folder)

    own = _users_embedders.get(name)
    return own or _encoder(name, "text embedder", text.TextEmbedder, on_transformers, in_bulk)


def picture_embedder(name: str, *, in_bulk: bool = False) -> PictureEmbedder:
    def on_transformers(folder: str) -> PictureEmbedder:
        from holdgaze.models.encoders import DualEncoder

        return DualEncoder(folder)

    return _encoder(name, "picture-text embedder", Siglip, on_transformers, in_bulk)


def reranker(name: str) -> Reranker:
    def on_transformers(folder: str) -> Reranker:
        from holdgaze.models.encoders import CrossEncoderReranker

        return CrossEncoderReranker(folder)

    return _encoder(name, "reranker", text.Reranker, on_transformers)


def detector(name: str) -> Detector:
    def load(folder: str) -> Detector:
        from holdgaze.models.detector import Detector

        return Detector(folder)

    return _on_transformers(name, "object detector", load)


def transcriber(name: str) -> Transcriber:
    def load(folder: str) -> Transcriber:
        from holdgaze.models.transcriber import Transcriber

        return Transcriber(folder)

    return _on_transformers(name, "Whisper model", load)


def _encoder(
    name: str,
    role: str,
    on_onnx: Any,
    on_transformers: Callable[[str], _Model],
    in_bulk: bool = False,
) -> _Model:
    """On ONNX Runtime, unless it lacks the architecture or a GPU is worth torch's start-up."""
    is_quick = name in _QUICK_ON_A_CPU and not (in_bulk and hardware.may_have_cuda())
    if not (is_quick or hardware.device() == "cpu") or not _can_run(name, role, on_onnx):
        return _on_transformers(name, role, on_transformers)
    in_8_bits = name in _IN_8_BITS and precision() == "auto"

    def load(make_room: MakeRoom) -> _Model:
        with explained(name, role):
            weights = Checkpoint(fetch(name), name)
            engine = f"ONNX Runtime, {'int8' if in_8_bits else 'float32'}"
            make_room(Loaded(name, role, engine, weights.gb(in_8_bits=in_8_bits)))
            model: _Model = on_onnx(weights, in_8_bits=in_8_bits)
            return model

    return POOL.get((role, name, in_8_bits), load)


@cache
def _can_run(name: str, role: str, on_onnx: Any) -> bool:
    with explained(name, role):
        return bool(on_onnx.can_run(Checkpoint(fetch(name))))


def _on_transformers(
    name: str, role: str, make: Callable[[str], _Model], *variant: object, growth: float = 1
) -> _Model:
    def load(make_room: MakeRoom) -> _Model:
        make_room(Loaded(name, role, f"transformers, {device}", growth * weights_gb(fetch(name))))
        with loading(name, role) as folder:
            return make(folder)

    with hardware.device_lock():  # before any other lock, as an answer takes it
        return POOL.get((role, name, device := hardware.device(), *variant), load)
