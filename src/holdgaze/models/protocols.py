"""What a model of your own must offer. Any object with these members will do."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from holdgaze.core.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@runtime_checkable
class LLM(Protocol):
    """A chat model. It may also have a `name`, and a `window` in tokens (4,096 if it doesn't)."""

    def generate(self, messages: list[dict[str, str]], max_tokens: int) -> Iterable[str]:
        """The reply to messages with a `role` and a `content`: a string, or a stream of them."""


@runtime_checkable
class Embedder(Protocol):
    """A dense retriever's encoder. An index remembers it by its `name`."""

    name: str
    width: int
    window: int  # the most tokens of a passage that it reads

    def count_tokens(self, text: str) -> int: ...

    def query(self, text: str) -> NDArray[np.float32]:
        """A unit vector, (width,)."""

    def passages(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Unit vectors, (texts, width)."""


@runtime_checkable
class Reranker(Protocol):
    def log_odds(self, query: str, texts: Sequence[str]) -> list[float]:
        """For each text, the log odds that it answers the query."""


@runtime_checkable
class Verifier(Protocol):
    """A model for natural language inference (NLI)."""

    def infer(self, premise: str, hypothesis: str) -> tuple[float, float]:
        """The probabilities that the premise entails the hypothesis, and that it contradicts it."""


def require_protocol(model: object, protocol: type) -> None:
    if model is not None and not isinstance(model, protocol):
        members = [*getattr(protocol, "__annotations__", ()), *vars(protocol)]
        lacking = [name for name in members if not (name.startswith("_") or hasattr(model, name))]
        raise InputError(
            f"A {type(model).__name__} is no holdgaze.{protocol.__name__}. "
            f"Give it {', '.join(lacking)}."
        )
