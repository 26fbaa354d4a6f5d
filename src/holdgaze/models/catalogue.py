"""Loads each model once, on first use. Importing this module imports no torch."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from threading import Condition
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from cachetools import LRUCache, cached

from holdgaze.adapters import Card, require_extra
from holdgaze.errors import InputError
from holdgaze.models.generator import Generator
from holdgaze.models.hub import lasting_name, loading, silence_telemetry
from holdgaze.settings import Settings

if TYPE_CHECKING:
    from holdgaze.models.detector import Detector
    from holdgaze.models.encoders import PictureEmbedder, Reranker, TextEmbedder
    from holdgaze.models.span_reader import SpanReader
    from holdgaze.models.transcriber import Transcriber
    from holdgaze.models.verifier import Verifier

_GPU_GENERATOR = "Qwen/Qwen3-VL-4B-Instruct"
_GPU_GENERATOR_GIB = 14
_GPU_QUESTIONS = 4
_PICTURE_GENERATOR = "HuggingFaceTB/SmolVLM-500M-Instruct"
# The first reads best, but has a small alphabet and window. The second takes the rest.
_TEXT_GENERATORS = ("google/flan-t5-base", "ibm-granite/granite-4.0-350m")
_TEXT_TRAINEE = "HuggingFaceTB/SmolLM2-360M-Instruct"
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
    default = default_generators(pictures=pictures)
    return _TEXT_TRAINEE if default == _TEXT_GENERATORS else default[0]


def generators(settings: Settings, *, pictures: bool) -> list[Callable[[], Generator]]:
    """What loads each generator that the settings allow, in order of preference."""
    if settings.adapter:
        base = Card.read(settings.adapter).base_model
        if settings.base_url or lasting_name(settings.model or base) != base:
            raise InputError(
                f"The adapter {settings.adapter} is for {base}, on this machine. "
                "Leave out --model and --base-url."
            )
        return [partial(adapted, settings.adapter.expanduser().resolve())]
    if url := settings.base_url:
        key = settings.remote_key.get_secret_value() if settings.remote_key else None
        limits = settings.remote_timeout, settings.remote_window
        return [partial(_remote, url, settings.model, key, *limits)]
    names = (settings.model,) if settings.model else default_generators(pictures=pictures)
    return [partial(generator, name) for name in names]


def surely_sees_pictures(settings: Settings) -> bool:
    """A default can be had that does. Of a server's model nothing is known."""
    if settings.base_url:
        return False
    is_chosen = settings.model or settings.adapter
    return not is_chosen or generators(settings, pictures=False)[0]().sees_pictures


@_once
def _remote(url: str, model: str | None, key: str | None, timeout: float, window: int) -> Generator:
    from holdgaze.models.remote import Remote

    return Remote(url, model, key, timeout, window)


@_once
def generator(name: str) -> Generator:
    return _generator(name)


@cached(LRUCache(1), condition=Condition())  # each is a whole copy of its base
def adapted(folder: Path) -> Generator:
    require_extra("peft")
    card = Card.read(folder)
    tuned = _generator(card.base_model, folder)
    tuned.reply_format = card.reply_format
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
                from holdgaze.models.tuning import merged

                model = merged(model, adapter)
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
        from holdgaze.models.verifier import Classifier, Reader

        if AutoConfig.from_pretrained(folder).architectures[0].endswith("Classification"):
            return Classifier(name, folder)
        # It is often the generator too, and then its weights are loaded once.
        if not isinstance(reader := generator(name), EncoderDecoder):
            raise ValueError("it is neither an NLI cross-encoder nor a Flan-T5 model")
        return Reader(reader)


@_once
def text_embedder(name: str) -> TextEmbedder:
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
        from holdgaze.models.encoders import Reranker

        return Reranker(folder)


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


@_once
def span_reader(name: str) -> SpanReader:
    with loading(name, "an extractive reader") as folder:
        from holdgaze.models.span_reader import SpanReader

        return SpanReader(folder)
