"""A prompt is a list of typed segments, so the place of each part is known by construction."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from holdgaze.pictures import Picture
from holdgaze.records import Hit
from holdgaze.settings import DEFAULT_ALPHA

SHORT_ANSWER = "Answer the question using a single word or phrase."
LETTER_ANSWER = "Answer with the option's letter from the given choices directly."
SENTENCE_ANSWER = "Answer in a full sentence."
SENTENCE_FROM_CONTEXT = "Answer from the context, in a full sentence."
REFUSAL = "unanswerable"
OR_REFUSE = f' If you are not shown the answer, reply only "{REFUSAL}".'
CITED_SENTENCES = (
    "Answer briefly from the context, in full sentences, in the language of the question. After "
    "each sentence give its passage's number, as in [1]." + OR_REFUSE
)
IN_ITS_LANGUAGE = " Use the language of the question."
# As Flan-T5 was tuned on SQuAD. Under other wordings it takes prices for a sum to be worked out.
SPAN_FROM_CONTEXT = f'(If the question is unanswerable, say "{REFUSAL}")'
YES_OR_NO = "\nOPTIONS:\n- yes\n- no"  # asked for a span, it calls such a question unanswerable


class Kind(Enum):
    TEMPLATE = auto()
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
    numbered: bool = False  # the passages, for a model that can cite them

    def keeping(self, sources: Iterable[Source]) -> "Task":
        return replace(self, sources=tuple(sources))

    def picture_segments(self, noise: int = 0) -> Prompt:
        return [Segment(Kind.PICTURE, picture=picture, noise=noise) for picture in self.pictures]

    def question_segments(self, mix: Mix | None = None) -> Prompt:
        return [Segment(Kind.QUESTION, self.question.strip(), mix=mix), NEWLINE]

    def context_segments(self) -> Prompt:
        if not self.sources:
            return []
        segments = [Segment(Kind.TEMPLATE, "Context: ")]
        for n, source in enumerate(self.sources, 1):
            if self.numbered:
                segments.append(Segment(Kind.TEMPLATE, f"[{n}] "))
            if source.picture:
                segments.append(Segment(Kind.PICTURE, picture=source.picture))
            segments += [Segment(Kind.PASSAGE, source.text.strip()), NEWLINE]
        return segments

    def instruction_segments(self) -> Prompt:
        closed = None if self.sources else self.closed_instruction
        return [Segment(Kind.INSTRUCTION, closed or self.instruction)]
