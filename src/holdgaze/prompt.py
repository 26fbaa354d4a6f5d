"""A prompt is a list of typed segments, so the place of each part is known by construction."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeAlias

from holdgaze.pictures import Picture
from holdgaze.settings import DEFAULT_ALPHA

SHORT_ANSWER = "Answer the question using a single word or phrase."
SENTENCE_ANSWER = "Answer in a full sentence."
SENTENCE_FROM_CONTEXT = "Answer from the context, in a full sentence."
SPAN_FROM_CONTEXT = "Answer the question based on the context."


class Kind(Enum):
    TEMPLATE = auto()
    PICTURE = auto()
    QUESTION = auto()
    PASSAGE = auto()
    INSTRUCTION = auto()


@dataclass(frozen=True)
class Segment:
    kind: Kind
    text: str = ""
    picture: Picture | None = None
    # On a repeated question: the share of the first one's attention outputs to mix into it.
    alpha: float | None = None


Prompt: TypeAlias = list[Segment]

NEWLINE = Segment(Kind.TEMPLATE, "\n")


@dataclass(frozen=True)
class Task:
    """What a method arranges into a prompt."""

    question: str
    pictures: Sequence[Picture] = ()
    passages: Sequence[str] = ()
    instruction: str = SHORT_ANSWER
    alpha: float = DEFAULT_ALPHA
    attachments: Sequence[Picture | None] = ()  # the figure or page of each passage

    def picture_segments(self) -> Prompt:
        return [Segment(Kind.PICTURE, picture=picture) for picture in self.pictures]

    def question_segments(self, alpha: float | None = None) -> Prompt:
        return [Segment(Kind.QUESTION, self.question.strip(), alpha=alpha), NEWLINE]

    def context_segments(self) -> Prompt:
        if not self.passages:
            return []
        segments = [Segment(Kind.TEMPLATE, "Context: ")]
        for at, passage in enumerate(self.passages):
            if self.attachments and self.attachments[at]:
                segments.append(Segment(Kind.PICTURE, picture=self.attachments[at]))
            segments += [Segment(Kind.PASSAGE, passage.strip()), NEWLINE]
        return segments

    def instruction_segments(self) -> Prompt:
        return [Segment(Kind.INSTRUCTION, self.instruction)]
