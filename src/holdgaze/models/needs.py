"""The models that a set of settings calls for: whether each is on disk, and what it takes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from holdgaze.core.adapters import Card
from holdgaze.core.settings import (
    DEFAULT_DETECTOR,
    DEFAULT_EMBEDDER,
    DEFAULT_PICTURE_EMBEDDER,
    DEFAULT_RERANKER,
    DEFAULT_TRANSCRIBER,
    DEFAULT_VERIFIER,
    OFF,
    Settings,
)
from holdgaze.models import catalogue, defaults, engines
from holdgaze.models.chat.local import window_for
from holdgaze.models.hub import fetch, on_disk, weights_gb
from holdgaze.models.picture_scale import unrelated_pictures

# GB on disk, with what is derived from it, and in memory. Others' are known once they are on disk.
_SIZES = {
    DEFAULT_EMBEDDER: (0.2, 0.1),
    DEFAULT_RERANKER: (0.6, 0.1),
    DEFAULT_PICTURE_EMBEDDER: (1.0, 0.2),
    DEFAULT_VERIFIER: (1.0, 0.4),
    DEFAULT_DETECTOR: (0.2, 0.2),
    DEFAULT_TRANSCRIBER: (0.3, 0.4),
    defaults.PICTURE_GENERATOR: (1.1, 1.4),
    defaults.GPU_GENERATOR: (8.9, 8.9),
}
_DEFAULT_LLM_GB = {engines.OPENVINO: 2.6, engines.LLAMA_CPP: 1.6}
QUANTISING_GB = 5.1  # more on disk for a while, for the weights that the LLM is made from


@dataclass(frozen=True)
class Need:
    role: str
    name: str
    prepare: Callable[[], object]  # so that it needs no network, and loads at once
    engine: str | None = None  # of an LLM that transformers does not run

    @property
    def place(self) -> str | Path | None:
        return (engines.llm_on_disk if self.engine else on_disk)(self.name)

    @property
    def sizes(self) -> tuple[float, float] | None:
        """GB on disk, and in memory."""
        if self.engine and self.name == defaults.DEFAULT_LLM:
            return (gb := _DEFAULT_LLM_GB[self.engine]), gb + engines.KV_CACHE_GB
        if self.name in _SIZES or not (place := self.place):
            return _SIZES.get(self.name)
        if self.engine:
            return (gb := engines.weights_gb(Path(place))), gb + engines.KV_CACHE_GB
        return (gb := weights_gb(place)), gb * catalogue.WITH_8_BIT_COPY


def needs(settings: Settings, *, for_recordings: bool, for_any_method: bool) -> list[Need]:
    embedder = settings.embedder or DEFAULT_EMBEDDER
    pictures = settings.picture_embedder or DEFAULT_PICTURE_EMBEDDER
    found = [
        _loaded("text embedder", embedder, catalogue.text_embedder),
        _loaded("reranker", settings.reranker, catalogue.reranker),
        _loaded("verifier", settings.verifier, catalogue.verifier),
        _loaded("picture embedder", pictures, _both_towers),
        *_generators(settings, for_any_method),
    ]
    if for_recordings:
        found.append(_loaded("detector", settings.detector, catalogue.detector))
        found.append(_loaded("transcriber", settings.transcriber, fetch))
    once = {each.name: each for each in reversed(found)}
    return [each for each in found if each.name != OFF and once[each.name] is each]


def _generators(settings: Settings, for_any_method: bool) -> Iterator[Need]:
    llm, *others = defaults.generators(pictures=False)
    if folder := settings.adapter and settings.adapter.expanduser().resolve():
        adapted = partial(catalogue.adapted, folder, window=window_for(settings.context_tokens))
        yield Need("generator", Card.read(folder).base_model, adapted)
    elif not settings.base_url:
        name = settings.model or llm
        engine = engines.engine_for(name)
        yield Need("generator", name, partial(engines.prepare if engine else fetch, name), engine)
    eyes = settings.vision_model or defaults.generators(pictures=True)[0]
    is_derived_from = eyes == defaults.PICTURE_GENERATOR
    yield _loaded("vision model", eyes, catalogue.generator if is_derived_from else fetch)
    yield from (_loaded("for methods", each, fetch) for each in others if for_any_method)


def _loaded(role: str, name: str, load: Callable[[str], object]) -> Need:
    return Need(role, name, partial(load, name))


def _both_towers(name: str) -> object:
    model = catalogue.picture_embedder(name)
    return model.scale, model.texts(["?"]), model.pictures([next(unrelated_pictures())])
