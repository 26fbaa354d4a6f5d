"""Hit-RAG's three ways to answer wrongly with the evidence at hand."""

from holdgaze.core.words import new_stems, stems
from holdgaze.train.examples import Example

FAILURES = ("neglect", "fragility", "collapse")


def failure(example: Example, answer: str) -> str:
    """By the passage that holds most of its words."""
    words = new_stems(answer, example.question.question)
    shared, is_gold = max(
        (len(words & stems(each["text"])), each["gold"]) for each in example.passages
    )
    if 2 * shared <= len(words):
        return "neglect"  # it answered from memory
    return "collapse" if is_gold else "fragility"
