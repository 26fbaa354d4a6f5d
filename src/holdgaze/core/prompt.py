"""A prompt is a list of typed segments, so the place of each part is known by construction."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple, TypeAlias

from holdgaze.core.pictures import Picture
from holdgaze.core.records import Hit
from holdgaze.core.settings import DEFAULT_ALPHA

SHORT_ANSWER = "Answer the question using a single word or phrase."
LETTER_ANSWER = "Answer with the option's letter from the given choices directly."


class Kind(Enum):
    TEMPLATE = auto()
    SYSTEM = auto()
    PICTURE = auto()
    QUESTION = auto()
    PASSAGE = auto()
    INSTRUCTION = auto()
    REPLY = auto()


class Mix(NamedTuple):
    """How a repeated question takes in attention outputs from before the passages."""

    alpha: float
    tail: bool = False  # whether the rest of the prompt is mixed too, with its closed-book self


@dataclass(frozen=True)
class Segment:
    kind: Kind
    text: str = ""
    picture: Picture | None = None
    noise: int = 0  # on a picture: the diffusion step, of 1,000, to which it is noised
    mix: Mix | None = None  # on a repeated question


Prompt: TypeAlias = list[Segment]

NEWLINE = Segment(Kind.TEMPLATE, "\n")


@dataclass(frozen=True)
class Source:
    """A passage as the model reads it."""

    text: str
    hit: Hit | None = None  # what search knows of it
    picture: Picture | None = None  # its figure or page, if the model is shown that
    label: str = ""  # which document it is from


@dataclass(frozen=True)
class Task:
    """What a method answers from."""

    question: str
    pictures: Sequence[Picture] = ()
    sources: Sequence[Source] = ()
    instruction: str = SHORT_ANSWER
    closed_instruction: str | None = None  # with no sources, if it differs
    alpha: float = DEFAULT_ALPHA
    max_new_tokens: int = 32
    numbered: bool = False  # the passages, for a model that scores them
    system: str = ""  # the same for every question, so that its KV cache is reused

    def keeping(self, sources: Iterable[Source]) -> "Task":
        return replace(self, sources=tuple(sources))

    def opening_segments(self, noise: int = 0) -> Prompt:
        pictures = [Segment(Kind.PICTURE, picture=each, noise=noise) for each in self.pictures]
        system = (
            [Segment(Kind.SYSTEM, f"{self.system}\n\n")] if self.system and self.sources else []
        )
        return [*system, *pictures]

    def question_segments(self, mix: Mix | None = None) -> Prompt:
        question = [Segment(Kind.QUESTION, self.question.strip(), mix=mix), NEWLINE]
        if self.system:
            return [Segment(Kind.TEMPLATE, "Question:\n"), *question, NEWLINE]
        return question

    def context_segments(self) -> Prompt:
        if not self.sources:
            return []
        if self.system:
            return self._documents()
        segments = [Segment(Kind.TEMPLATE, "Context: ")]
        for n, source in enumerate(self.sources, 1):
            if self.numbered:
                segments.append(Segment(Kind.TEMPLATE, f"[{n}] "))
            if source.picture:
                segments.append(Segment(Kind.PICTURE, picture=source.picture))
            segments += [Segment(Kind.PASSAGE, source.text.strip()), NEWLINE]
        return segments

    def _documents(self) -> Prompt:
        """For an LLM: each document's passages between tags, which its text can't close."""
        segments: Prompt = []
        for label, sources in groupby(self.sources, lambda source: source.label):
            segments.append(Segment(Kind.TEMPLATE, f"<document>\n{_inside(label)}".strip() + "\n"))
            for source in sources:
                if source.picture:
                    segments.append(Segment(Kind.PICTURE, picture=source.picture))
                segments += [Segment(Kind.PASSAGE, _inside(source.text)), NEWLINE]
            segments.append(Segment(Kind.TEMPLATE, "</document>\n"))
        return segments

    def instruction_segments(self) -> Prompt:
        closed = None if self.sources else self.closed_instruction
        return [Segment(Kind.INSTRUCTION, closed or self.instruction)]


def dual_prompt(task: Task, mix: Mix | None = None) -> Prompt:
    """Put the question on both sides of the passages. With `mix`, this is MAD-RAG."""
    return [
        *task.opening_segments(),
        *task.question_segments(),
        *task.context_segments(),
        *task.question_segments(mix),
        *task.instruction_segments(),
    ]


def in_tags(text: str) -> str:
    """Put a document between tags that its text can't close."""
    return f"<document>\n{_inside(text)}\n</document>\n"


def _inside(text: str) -> str:
    return re.sub(r"(?i)<(?=\s*/?\s*document)", "‹", text.strip())
