"""The models that one set of settings calls for. Each is loaded when it is first used."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

from holdgaze.core.adapters import Card
from holdgaze.core.errors import InputError
from holdgaze.core.settings import DEFAULT_EMBEDDER, OFF, Settings, override
from holdgaze.models import catalogue, defaults, engines
from holdgaze.models.chat.generator import ChatGenerator
from holdgaze.models.chat.local import window_for
from holdgaze.models.chat.on_transformers import OnTransformers
from holdgaze.models.chat.own import UsersLLM
from holdgaze.models.chat.protocol import ChatModel
from holdgaze.models.chat.replies import Recorded, Replies
from holdgaze.models.chat.stand_ins import PromptsOnly
from holdgaze.models.downloads import token_counter
from holdgaze.models.generator import Access, Generator, Skill
from holdgaze.models.gguf_files import is_gguf
from holdgaze.models.hub import lasting_name
from holdgaze.models.profile import Profile
from holdgaze.models.protocols import LLM, Embedder, Reranker, Verifier

BATCH = 4  # questions that share a model's steps


@dataclass(frozen=True)
class Models:
    """An object of the user's own takes the place of the model that the settings name."""

    settings: Settings
    own_llm: LLM | ChatModel | None = None
    own_reranker: Reranker | None = None
    own_verifier: Verifier | None = None
    indexed_with: str | None = None  # the embedder of the index at hand
    replies: Replies | None = None  # where a chat model's replies are kept, and found again

    def __post_init__(self) -> None:
        catalogue.configure(self.settings)

    def using(self, **changes: Any) -> "Models":
        return replace(self, settings=override(self.settings, **changes))

    def silenced(self) -> "Models":
        """Put a model that writes nothing in the LLM's place. The default's weights aren't read."""
        settings = self.settings
        if settings.model or settings.base_url:
            return replace(self, own_llm=PromptsOnly(self.llm.profile, self.llm.count_tokens))
        if (name := defaults.generators(pictures=False)[0]) == defaults.DEFAULT_LLM:
            size = defaults.DEFAULT_LLM_PARAMETERS
            profile = Profile(window=self._window, parameters=size, prefills_slowly=True)
        else:
            profile = Profile(window=self._window)
        return replace(self, own_llm=PromptsOnly(profile, token_counter(name)))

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
    def chat(self) -> ChatModel | None:
        """That generator as a chat model, unless it is too small to follow instructions."""
        if (llm := self.llm).skill is not Skill.INSTRUCTIONS or llm.reply_format:
            return None
        return llm.model if isinstance(llm, ChatGenerator) else OnTransformers(llm, self.settings)

    @property
    def vision_model(self) -> Generator:
        """The model that looks at pictures for the LLM. It runs here, so MAD-RAG can reach it."""
        is_named = self.settings.model and self.runs_llm_here
        if is_named and not self.settings.vision_model and self.llm.profile.sees_images:
            return self.llm
        return next(self._defaults(True, Access.TEXT))

    @property
    def runs_llm_here(self) -> bool:
        return not (self.settings.base_url or self.own_llm)

    def shows_pictures_to(self, llm: ChatModel) -> bool:
        return llm.profile.sees_images and not self.settings.vision_model

    @property
    def surely_sees_pictures(self) -> bool:
        """A default can be had that does. Of a server's model nothing is known."""
        settings = self.settings
        is_chosen = self.own_llm or settings.model or settings.adapter
        return not settings.base_url and (not is_chosen or self.llm.profile.sees_images)

    @property
    def llm_engine(self) -> str | None:
        """The engine that a question about text will run on, told without loading the model."""
        settings = self.settings
        if not self.runs_llm_here or settings.adapter:
            return None
        return engines.engine_for(settings.model or defaults.generators(pictures=False)[0])

    @property
    def questions_in_lockstep(self) -> int:
        """How many share passes in `eval`. transformers on a CPU is as busy with one."""
        if not self.runs_llm_here:
            return 1
        is_batched = self.llm_engine == engines.OPENVINO or defaults.has_room_for_a_batch()
        return BATCH if is_batched else 1

    def generators(self, *, pictures: bool, needs: Access = Access.TEXT) -> Iterator[Generator]:
        """Those that the settings allow, best first. Each is loaded only when it is reached."""
        for generator in self._generators(pictures, needs):
            if self.replies and isinstance(generator, ChatGenerator):
                generator = copy(generator)
                generator.model = Recorded(generator.model, self.replies)
            yield generator

    def _generators(self, pictures: bool, needs: Access) -> Iterator[Generator]:
        settings = self.settings
        if settings.adapter:
            base = Card.read(settings.adapter).base_model
            if not self.runs_llm_here or lasting_name(settings.model or base) != base:
                raise InputError(
                    f"The adapter {settings.adapter} is for {base}, on this machine. "
                    "Leave out --model and --base-url."
                )
            folder = settings.adapter.expanduser().resolve()
            yield catalogue.adapted(folder, window=self._window if needs is Access.TEXT else None)
        elif own := self.own_llm:
            yield ChatGenerator(own if isinstance(own, ChatModel) else UsersLLM(own))
        elif url := settings.base_url:
            key = settings.remote_key.get_secret_value() if settings.remote_key else None
            limits = settings.remote_timeout, settings.remote_window
            yield ChatGenerator(catalogue.remote(url, settings.model, key, *limits))
        elif name := settings.model:
            is_served = is_gguf(name) or (engines.engine_for(name) and needs is Access.TEXT)
            yield self._on_its_engine(name) if is_served else catalogue.generator(name)
        else:
            yield from self._defaults(pictures, needs)

    def _defaults(self, pictures: bool, needs: Access) -> Iterator[Generator]:
        if pictures and (name := self.settings.vision_model):
            if not (generator := catalogue.generator(name)).profile.sees_images:
                raise InputError(f"The vision_model {name} reads only text. Choose another.")
            yield generator
            return
        *preferred, last = defaults.generators(pictures=pictures)
        for name in preferred:
            if name == defaults.DEFAULT_LLM:
                if needs is Access.TEXT:
                    yield self._on_its_engine(name)
                    return
            elif needs <= Access.LOGITS:  # all that an encoder-decoder gives
                yield catalogue.generator(name)
        yield catalogue.generator(last)

    def _on_its_engine(self, name: str) -> Generator:
        return ChatGenerator(engines.llm(name, self._window))

    @property
    def _window(self) -> int:
        return window_for(self.settings.context_tokens)
