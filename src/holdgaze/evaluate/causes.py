"""Why an answer was wrong."""

from collections.abc import Mapping
from typing import Any

from holdgaze.evaluate.datasets import Question
from holdgaze.evaluate.metrics import contains

CAUSES = {
    "not indexed": "The index holds no evidence. Add the file, or see why it was not read.",
    "not retrieved": "The evidence is in the index, but the model was not given it.",
    "distracted": "The model was right with no passages, or copied its answer from a wrong one.",
    "misread": "The model had the evidence, and still got it wrong.",
    "unknown": "Neither `gold` nor the answer's words tell which passage is the evidence.",
}


def cause(
    question: Question,
    retrieved: Mapping[str, Any],
    answer: Mapping[str, Any],
    *,
    right_closed_book: bool,
) -> str:
    """For a wrong answer's row, and its question's row of retrieved.jsonl."""
    read = [each for each in retrieved["offered"] if each["id"] in answer["passages"]]
    if read and right_closed_book:
        return "distracted"
    if not retrieved["indexed"]:
        return "unknown" if retrieved["indexed"] is None else "not indexed"
    evidence = {each["id"] for each in read if each["gold"]}
    if not (evidence and evidence >= set(question.gold)):
        return "not retrieved"
    sources = [each["gold"] for each in read if contains(each["text"], [answer["answer"]])]
    return "distracted" if sources and not any(sources) else "misread"
