"""One method's answer to one question, as a run records it."""

from collections.abc import Sequence
from typing import Any

from holdgaze.answer.inquiry import Inquiry
from holdgaze.methods import Method
from holdgaze.records import Hit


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


def paths(hits: Sequence[Hit]) -> list[str]:
    """Corpus ids, or files of the user's index."""
    return list(dict.fromkeys(hit.path for hit in hits))
