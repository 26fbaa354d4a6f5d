"""How near a message is to fixed examples, which tells its kind in any language and with no LLM."""

from cachetools import cached

from holdgaze.models.protocols import Embedder
from holdgaze.store import Vector


def likeness(vector: Vector, examples: tuple[str, ...], embedder: Embedder) -> float:
    """Give the cosine between a message's vector and the nearest example's."""
    return float((_embedded(examples, embedder) @ vector).max())


@cached({}, key=lambda examples, embedder: (examples, embedder.name))
def _embedded(examples: tuple[str, ...], embedder: Embedder) -> Vector:
    return embedder.passages(examples)
