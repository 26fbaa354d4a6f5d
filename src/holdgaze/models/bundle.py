"""The models that one set of settings calls for. Each is loaded when it is first used."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from holdgaze.core.adapters import Card
from holdgaze.core.errors import InputError
from holdgaze.core.settings import DEFAULT_EMBEDDER, OFF, Settings, override
from holdgaze.models import catalogue, defaults
from holdgaze.models.generator import Access, Generator
from holdgaze.models.gguf_files import is_gguf
from holdgaze.models.hub import lasting_name
from holdgaze.models.messages import UsersLLM
from holdgaze.models.protocols import LLM, Embedder, Reranker, Verifier


@dataclass(frozen=True)
class Models:
    """An object of the user's own takes the place of the model that the settings name."""

    settings: Settings
    own_llm: LLM | None = None
    own_reranker: Reranker | None = None
    own_verifier: Verifier | None = None
    indexed_with: str | None = None  # the embedder of the index at hand

    def __post_init__(self) -> None:
        catalogue.configure(self.settings)

    def using(self, **changes: Any) -> "Models":
        return replace(self, settings=override(self.settings, **changes))

    @property
    def embedder(self) -> Embedder:
        name = self.indexed_with or self.settings.embedder or DEFAULT_EMBEDDER
        return catalogue.text_embedder(name)

    @property
    def reranker(self) -> Reranker | None:
        name = self.settings.reranker
        return self.own_reranker or (None if name == OFF else catalogue.reranker(name))

    @property
    def verifier(self) -> Verifier | None:
        name = self.settings.verifier
        return self.own_verifier or (None if name == OFF else catalogue.verifier(name))

    @property
    def llm(self) -> Generator:
        """The generator for work on text alone, such as planning."""
        return next(self.generators(pictures=False))

    @property
    def eyes(self) -> Generator:
        """The vision model that looks for an LLM that can't."""
        return next(_defaults(True, Access.TEXT))

    @property
    def surely_sees_pictures(self) -> bool:
        """A default can be had that does. Of a server's model nothing is known."""
        settings = self.settings
        is_chosen = self.own_llm or settings.model or settings.adapter
        return not settings.base_url and (not is_chosen or self.llm.sees_pictures)

    def generators(self, *, pictures: bool, needs: Access = Access.TEXT) -> Iterator[Generator]:
        """Those that the settings allow, best first. Each is loaded only when it is reached."""
        settings = self.settings
        if settings.adapter:
            base = Card.read(settings.adapter).base_model
            if self.own_llm or settings.base_url or lasting_name(settings.model or base) != base:
                raise InputError(
                    f"The adapter {settings.adapter} is for {base}, on this machine. "
                    "Leave out --model and --base-url."
                )
            folder = settings.adapter.expanduser().resolve()
            yield catalogue.adapted(folder, on_llama_cpp=needs is Access.TEXT)
        elif self.own_llm:
            yield UsersLLM(self.own_llm)
        elif url := settings.base_url:
            key = settings.remote_key.get_secret_value() if settings.remote_key else None
            limits = settings.remote_timeout, settings.remote_window
            yield catalogue.remote(url, settings.model, key, *limits)
        elif name := settings.model:
            is_quantised = is_gguf(name) or (name == defaults.DEFAULT_LLM and needs is Access.TEXT)
            yield catalogue.quantised(name) if is_quantised else catalogue.generator(name)
        else:
            yield from _defaults(pictures, needs)


def _defaults(pictures: bool, needs: Access) -> Iterator[Generator]:
    *preferred, last = defaults.generators(pictures=pictures)
    for name in preferred:
        if name == defaults.DEFAULT_LLM:
            if needs is Access.TEXT:
                yield catalogue.quantised(name)
                return
        elif needs <= Access.LOGITS:  # all that an encoder-decoder gives
            yield catalogue.generator(name)
    yield catalogue.generator(last)
