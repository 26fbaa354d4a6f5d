"""Cutting a reply into claims as it is written."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from holdgaze.words import SENTENCE, terms

# Not `items[0]`, which is code.
_MARKER = re.compile(r"(?: |(?<![a-zA-Z_]))\[([1-9]\d?(?: ?, ?\d{1,2})*)\]")
_POINTER = re.compile(r"\b(?:(?:according to|in|from) )?passage (\d{1,2})\b,? ?", re.IGNORECASE)
_BULLET = re.compile(r"^ *(?:\d+[.)]|[-*•]) +", re.MULTILINE)
# What a model writes after a full stop still belongs to that sentence.
_TRAILING_MARKERS = re.compile(rf"(?:{_MARKER.pattern})*")
_LONGEST_PHRASE = 5  # words


@dataclass(frozen=True)
class Statement:
    """A claim that has yet to be checked."""

    written: str  # as the model wrote it, with the white space before it
    is_phrase: bool  # it says something only together with the question

    @property
    def unmarked(self) -> str:
        return _MARKER.sub("", self.written)

    @property
    def text(self) -> str:
        return _POINTER.sub("", _BULLET.sub("", self.unmarked)).strip()

    @property
    def markers(self) -> list[int]:
        """The passages that the model says that it used."""
        markers = _MARKER.findall(self.written) + _POINTER.findall(self.written)
        return [int(n) for marker in markers for n in marker.split(",")]


def statements(pieces: Iterable[str], *, is_one_phrase: bool) -> Iterator[Statement]:
    """Each sentence, as soon as the next has begun. Their `written` texts join to the reply."""
    pending, is_first = "", True

    def statement(written: str) -> Statement:
        is_short = len(terms(_MARKER.sub("", written))) <= _LONGEST_PHRASE
        return Statement(written, is_one_phrase or (is_first and is_short))

    for piece in pieces:
        pending += piece
        while not is_one_phrase and (end := _end_of_first(pending)):
            yield statement(pending[:end])
            pending, is_first = pending[end:], False
    if pending.strip():
        yield statement(pending)


def _end_of_first(text: str) -> int | None:
    # A marker right after a full stop would hide it from the sentence finder.
    blanked = _MARKER.sub(lambda marker: " " * len(marker[0]), text)
    for sentence in SENTENCE.finditer(blanked):
        markers = _TRAILING_MARKERS.match(text, sentence.end())
        end = markers.end() if markers else sentence.end()
        if not re.search(r"[^\W\d]", text[end:]):
            return None
        if not sentence[0].rstrip().endswith(":"):  # a lead-in goes with the list's first item
            return end
    return None
