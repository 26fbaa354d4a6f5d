"""How embedders and NLI models are asked, whichever engine runs them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from threading import Lock
from typing import Any

from cachetools import LRUCache, cachedmethod

NLI_WINDOW = 500  # tokens
_KEPT_JUDGEMENTS = 256  # methods that are compared often give the same sentence


def prefixes(name: str, prompts: Mapping[str, str]) -> tuple[str, str]:
    """What an embedder was trained to find before a query, and before a passage."""
    if not any(prompts.values()) and re.search(r"\be5-(small|base|large)\b(?!-instruct)", name):
        return "query: ", "passage: "  # E5 names them only on its model card
    return prompts.get("query") or "", prompts.get("document") or prompts.get("passage") or ""


class NLIClassifier(ABC):
    """It has the label `entailment`, and usually `contradiction`."""

    def __init__(self, id2label: Mapping[Any, str]) -> None:
        self._places = {label.lower(): int(at) for at, label in id2label.items()}
        if "entailment" not in self._places:
            raise ValueError("it has no label `entailment`")
        self._judged: LRUCache[Any, tuple[float, float]] = LRUCache(_KEPT_JUDGEMENTS)
        self._lock = Lock()

    @cachedmethod(lambda self: self._judged, lock=lambda self: self._lock)
    def infer(self, premise: str, hypothesis: str) -> tuple[float, float]:
        probabilities = self._probabilities(premise, hypothesis)
        own = {label: probabilities[at] for label, at in self._places.items()}
        return own["entailment"], own.get("contradiction", 0.0)

    @abstractmethod
    def _probabilities(self, premise: str, hypothesis: str) -> list[float]: ...
