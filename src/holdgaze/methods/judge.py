"""For an adapter of format 2: its verdict on each passage, which decides the few that it reads.

Each verdict has a prompt of its own, so it can't depend on the passage's place or on the others.
"""

from collections.abc import Sequence

from holdgaze.core.adapters import TOP_SCORE
from holdgaze.core.prompt import Kind, Prompt, Segment, Source, Task
from holdgaze.models.generator import Reading

_ASKED = "\nDoes the passage answer the question?"


def verdict_prompt(task: Task, source: Source) -> Prompt:
    return [
        *task.keeping([]).opening_segments(),
        Segment(Kind.TEMPLATE, "Passage: "),
        Segment(Kind.PASSAGE, source.text.strip()),
        Segment(Kind.TEMPLATE, "\nQuestion: "),
        Segment(Kind.QUESTION, task.question.strip()),
        Segment(Kind.INSTRUCTION, _ASKED),
    ]


def verdict(reading: Reading, task: Task, source: Source) -> float:
    """The probability of yes, against no. It is 0 for a passage that is too long to read."""
    prompt = verdict_prompt(task, source)
    return reading.probability_of_yes(prompt) if reading.fits(prompt, 1) else 0.0


def scores(verdicts: Sequence[float]) -> list[int]:
    """From 0 to 9. Rounding never puts another passage level with the best."""
    best = max(verdicts, default=0)
    top = max(round(TOP_SCORE * best), 1)
    return [top if each == best else min(round(TOP_SCORE * each), top - 1) for each in verdicts]
