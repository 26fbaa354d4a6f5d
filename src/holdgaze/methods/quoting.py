"""A trained reader's prompt and reply. It selects excerpts by quoting them, and then answers.

Quote: The red light means that the salt is low.
Answer: low salt
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from rapidfuzz import fuzz

from holdgaze.answer.forms import REFUSAL
from holdgaze.answer.write import SYSTEM
from holdgaze.core.adapters import TOP_SCORE, Reply
from holdgaze.core.prompt import Task

_QUOTE_FIRST = (
    'Write "Quote:" and the sentence that answers this, then "Answer:" and a word or phrase.'
)
_ANSWER_ONLY = "Answer in a word or phrase."
_OR_REFUSE = f'If the documents don\'t say, the answer is "{REFUSAL}".'
# An untrained model adds bold type, changes the case, and may write all on one line.
_ANY_LABEL = re.compile(r"(?i)\**\b(quote|answer)\**:\**")
_OPENING_LABEL = re.compile(r"(?m)^(Quote|Answer):")  # a quote from a FAQ may hold another
MIN_QUOTE_MATCH = 90  # percent


def as_trained(task: Task, *, with_quotes: bool) -> Task:
    """Lay the task out as the default LLM's prompt is, with the reader's own instruction."""
    asked = _QUOTE_FIRST if with_quotes else _ANSWER_ONLY
    return replace(task, system=SYSTEM, instruction=f"{asked} {_OR_REFUSE}")


def written(quotes: Sequence[str], answer: str) -> str:
    lines = [f"Quote: {quote}" for quote in quotes]
    return "\n".join([*lines, f"Answer: {answer}"]) if quotes else answer


def parse(text: str, passages: Sequence[str]) -> Reply:
    """Read a reply. A passage that it quotes gets the top score, and the others 0."""
    labels = _OPENING_LABEL if "\nAnswer:" in text else _ANY_LABEL
    opening, *parts = map(_unwrapped, labels.split(text))
    labelled = [(label.lower(), part) for label, part in zip(parts[::2], parts[1::2], strict=True)]
    quotes = [part for label, part in labelled if label == "quote" and part]
    answers = (part for label, part in labelled if label == "answer")
    answer = next(answers, opening or " ".join(quotes))
    if not quotes:
        return Reply(answer)
    sources = {_source_of(quote, passages) for quote in quotes}
    scores = [TOP_SCORE if at in sources else 0 for at in range(len(passages))]
    return Reply(answer, scores, " ".join(quotes))


def _unwrapped(text: str) -> str:
    text = text.strip()
    return text[1:-1] if re.fullmatch(r'["“][^"“”]*["”]', text) else text


def _source_of(quote: str, passages: Sequence[str]) -> int | None:
    """Find the first of the passages that match it best, if any has it."""
    # `partial_ratio` looks for the shorter text in the longer, so a bare heading is padded.
    texts = (" ".join(text.split()).ljust(len(quote) + 1, "\0") for text in passages)
    matches = [fuzz.partial_ratio(quote, text) for text in texts]
    best = max(matches, default=0)
    return matches.index(best) if best >= MIN_QUOTE_MATCH else None
