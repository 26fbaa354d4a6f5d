"""How near two texts are, by their words and by their meaning."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from holdgaze.core.words import stems
from holdgaze.models.bundle import Models


def news(answer: str, question: str) -> set[str]:
    """An answer's stems that don't repeat the question, or all of them if it gave a choice."""
    return stems(answer) - stems(question) or stems(answer)


def say_the_same(question: str, one: str, other: str) -> bool:
    """Whether one short answer's words are among the other's."""
    first, second = news(one, question), news(other, question)
    return first <= second or second <= first if first and second else first == second


class Similarity:
    """Cosines from the index's embedder. Each text of one question is embedded once."""

    def __init__(self, models: Models) -> None:
        self._models = models
        self._vectors: dict[str, NDArray[np.float32]] = {}

    def __call__(self, text: str, others: Sequence[str]) -> list[float]:
        if new := [each for each in dict.fromkeys([text, *others]) if each not in self._vectors]:
            self._vectors |= zip(new, self._models.embedder.passages(new), strict=True)
        return [float(self._vectors[text] @ self._vectors[other]) for other in others]
