"""What every tool is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from holdgaze.core.language import ENGLISH
from holdgaze.core.records import Answer, Citation, Claim, Hit, Step
from holdgaze.core.settings import DEFAULT_THRESHOLD
from holdgaze.models.bundle import Models
from holdgaze.models.generator import Generator
from holdgaze.store import Store


@dataclass(frozen=True)
class Scope:
    """Where a tool may look, and with which models."""

    store: Store  # already narrowed by `under` and `where`
    models: Models


@dataclass(frozen=True)
class Sight:
    """A vision model's answer from pictures alone. It may be given, but is never cited."""

    of: str  # "the photo", or where the picture is in the user's files
    question: str  # as the model was asked it
    answer: str
    belief: float  # its probability
    has_rival: bool = False  # a passage may be about the picture, and know better


@dataclass(frozen=True)
class Evidence:
    hits: Sequence[Hit] = ()  # for the generator, best first
    found: Sequence[Hit] = ()  # all that was found, read or not
    is_fixed: bool = False  # someone chose the hits, so they are read whole and all
    may_drop: bool = False  # though they are fixed, `auto` may still leave some out
    parts: Sequence[Sequence[Hit]] = ()  # of a summary, each for a prompt of its own
    captions: Sequence[str] = ()  # which of the hits each photo shows
    sight: Sight | None = None
    steps: Sequence[Step] = ()
    notes: Sequence[str] = ()
    computed: Answer | None = None  # by a query on tables or tracks, or why that can't answer
    behind: Mapping[str, list[Citation]] = field(default_factory=dict)  # a computed hit, by its id

    @property
    def answer(self) -> Answer | None:
        """If a query has given it, so that nothing need be generated."""
        return self.computed if self.computed and not self.computed.abstained else None


@dataclass(frozen=True)
class Request:
    question: str
    language: str = ENGLISH
    llm: Generator | None = None  # that writes the query. With none, only rules can
    found: Sequence[Hit] = ()  # by a search for the question, best first
    as_phrase: bool = False
    threshold: float = DEFAULT_THRESHOLD  # the confidence below which to abstain
    is_for_the_tool: bool = False  # the agent chose it, so it need not judge whether it is meant
    passages_answer: Callable[[], bool] = lambda: True  # by the LLM, which has to prefill them


class QueryTool(Protocol):
    """A tool whose query gives the answer itself, so that no model counts or adds."""

    where: str  # as a `Step` has it
    description: str  # as the agent is offered it

    def is_available(self, scope: Scope) -> bool: ...

    def run(self, scope: Scope, request: Request) -> Answer | None:
        """None if the question is not for it. An abstention says why it gave no answer."""


def computed(question: str, method: str, model: str, text: str, cited: list[Citation]) -> Answer:
    return replace(
        not_computed(question, method, text),
        abstained=False,
        basis="documents",
        confidence=1.0,
        claims=[Claim(text, 1.0, cited)],
        citations=cited,
        passages=list(cited),
        model=model,
    )


def not_computed(question: str, method: str, reason: str) -> Answer:
    return Answer(
        question=question,
        answer=reason,
        abstained=True,
        basis="none",
        confidence=0.0,
        claims=[],
        citations=[],
        disagreement=[],
        matched=None,
        passages=[],
        method=method,
        ran=method,
        model="",
        seconds=0.0,
        notes=[],
    )
