"""One method's answer to one question, as a run records it."""

import re
from collections.abc import Sequence
from typing import Any

from holdgaze.answer.inquiry import Inquiry
from holdgaze.methods import Method
from holdgaze.records import Answer, Hit


def answer_row(inquiry: Inquiry, method: Method, extra_seconds: float = 0.0) -> dict[str, Any]:
    """Its time is as if no other method had run. `extra_seconds` is for work done for it alone."""
    inquiry.reading.start_clock()
    fitted = inquiry.fit(method)
    answer = "".join(inquiry.reply(fitted))
    return {
        "method": str(method),
        "ran": str(fitted.method),
        "answer": answer,
        "abstained": not answer,
        "passages": paths(fitted.passages),
        "seconds": round(inquiry.reading.seconds() + extra_seconds, 3),
        "model": inquiry.model,
        "notes": fitted.notes,
    }


def counted_row(answer: Answer, method: Method, *, verify: bool) -> dict[str, Any]:
    """Tracks give every method the same answer. Its short form is the figure that it leads with."""
    row = {
        "method": str(method),
        "ran": answer.ran,
        "answer": re.split(r": | (?!and )[^\W\d]{2}", answer.answer)[0],
        "abstained": False,
        "passages": paths(answer.passages),
        "seconds": answer.seconds,
        "model": answer.model,
        "notes": answer.notes,
    }
    verdict = {"basis": "documents", "confidence": 1.0, "claims": [], "reference_supported": None}
    return row | verdict if verify and method.reads_passages else row


def paths(hits: Sequence[Hit]) -> list[str]:
    """Corpus ids, or files of the user's index."""
    return list(dict.fromkeys(hit.path for hit in hits))
