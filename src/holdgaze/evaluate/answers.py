"""One method's answer to one question, as a run records it."""

import re
from collections.abc import Sequence
from typing import Any

from holdgaze.answer.claims import without_marks
from holdgaze.core.records import Answer, Excerpt, Hit
from holdgaze.methods import Method
from holdgaze.methods.generation import Generation


def answer_row(
    generation: Generation, method: Method, extra_seconds: float = 0.0
) -> dict[str, Any]:
    """Its time is as if no other method had run. `extra_seconds` is for work done for it alone."""
    generation.reading.start_clock()
    fitted = generation.fit(method)
    answer = "".join(generation.reply(fitted))
    return {
        "method": str(method),
        "ran": str(fitted.method),
        "answer": answer,
        "abstained": not answer,
        "passages": paths(fitted.passages),
        "seconds": round(generation.reading.seconds() + extra_seconds, 3),
        "model": generation.generator.name,
        "notes": fitted.notes,
    }


def computed_row(answer: Answer, method: Method, *, verify: bool) -> dict[str, Any]:
    """A query gives every method the same answer. That from tracks is cut to its figure."""
    figure = re.split(r": | (?!and )[^\W\d]{2}", answer.answer)[0]
    texts = {"tracks": figure, "library": without_marks(answer.answer)}
    row = {
        "method": str(method),
        "ran": answer.ran,
        "answer": texts.get(answer.method, answer.claims[0].text),
        "abstained": False,
        "passages": paths(answer.passages),
        "seconds": answer.seconds,
        "model": answer.model,
        "notes": answer.notes,
    }
    verdict: dict[str, Any] = {
        "shown": answer.answer,
        "basis": "documents",
        "missing": None,
        "confidence": answer.confidence,
        "claims": [],
        "reference_supported": None,
    }
    return row | verdict if verify and method.reads_passages else row


def paths(hits: Sequence[Hit | Excerpt]) -> list[str]:
    """Corpus ids, or files of the user's index."""
    return list(dict.fromkeys(hit.path for hit in hits))
