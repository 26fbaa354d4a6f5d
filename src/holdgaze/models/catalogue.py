"""From a model's name to the model, on the engine that suits it. Importing this imports no torch.

A model is loaded on first use, and kept in the pool for as long as the memory budget allows.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from holdgaze.core.adapters import Card, require_extra
from holdgaze.core.settings import (
    DEFAULT_EMBEDDER,
    DEFAULT_PICTURE_EMBEDDER,
    DEFAULT_RERANKER,
    DEFAULT_VERIFIER,
    Settings,
    precision,
)
from holdgaze.models import engines, hardware
from holdgaze.models.chat.generator import ChatGenerator
from holdgaze.models.chat.protocol import ChatModel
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
WITH_8_BIT_COPY = 1.4  # times its weights' file, for a generator on transformers
_Model = TypeVar("_Model")


def configure(settings: Settings) -> None:
    """A process shares its models, so the last settings that name a device or a budget hold."""
    if settings.device:
        hardware.choose(settings.device)
    POOL.limit_gb = settings.memory_gb or POOL.limit_gb


@cache
def remote(
    url: str, model: str | None, key: str | None, timeout: float, window: int | None
) -> ChatModel:
    from holdgaze.models.chat.remote import Remote

    return Remote(url, model, key, timeout, window)


def generator(name: str, adapter: Path | None = None) -> Generator:
    """On transformers."""

    def load(folder: str) -> Generator:
        from holdgaze.models.loaders import load_generator

        return load_generator(name, folder, adapter)

    role = engines.ADAPTED if adapter else "generator"
    return _on_transformers(name, role, load, adapter, growth=WITH_8_BIT_COPY)


def adapted(folder: Path, *, window: int | None) -> Generator:
    """Load an adapter on a quick engine with this window. With None, it is on transformers."""
    card = Card.read(folder)
    # Format 1's list of digits needs a limit in decoding, which only `LocalReading` keeps.
    is_served = window and card.reply_format and card.reply_format.version > 1
    tuned: Generator
    if window and is_served and engines.can_adapt(card.base_model):
        tuned = ChatGenerator(engines.adapted_llm(card.base_model, folder, window))
        if (tuned.profile.parameters or 0) < LARGE:
            tuned.skill, tuned.profile = Skill.SENTENCES, replace(tuned.profile, has_logprobs=False)
    else:
        require_extra("peft")
        tuned = generator(card.base_model, folder)
    tuned.reply_format = card.reply_format
    return tuned


def forget_adapters() -> None:
    POOL.forget(engines.ADAPTED)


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
