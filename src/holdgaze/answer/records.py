"""What passes between the stages: Query → Plan → Evidence → Selection → Draft → Answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import Literal, NamedTuple, Protocol, TypeAlias

from holdgaze.core.history import Turn
from holdgaze.core.language import ENGLISH, language_of
from holdgaze.core.pictures import Picture
from holdgaze.core.records import Excerpt, Hit, Usage
from holdgaze.models.chat.protocol import ChatModel
from holdgaze.tools.calculate import Calculation
from holdgaze.tools.evidence import Call, Computed, Evidence, Seen

Intent: TypeAlias = Literal["search", "summary", "rework", "chat"]


@dataclass(frozen=True)
class Query:
    question: str
    pictures: Sequence[Picture] = ()
    history: Sequence[Turn] = ()
    choices: Sequence[str] = ()  # that the question lists under letters, as some data sets do

    def spelled_out(self, answer: str) -> str:
        """Put a choice in the place of its letter."""
        return dict(zip(ascii_uppercase, self.choices, strict=False)).get(
            answer.strip(" .()"), answer
        )

    @property
    def without_photos(self) -> "Query":
        return replace(self, pictures=())

    @property
    def language(self) -> str:
        language = ENGLISH
        for text in (*(turn.question for turn in self.history[-2:]), self.question):
            language = language_of(text, language)
        return language


@dataclass(frozen=True)
class Plan:
    query: Query
    question: str  # as it is searched for: a follow-up is made to stand alone
    intent: Intent = "search"
    calls: Sequence[Call] = ()
    searches: Sequence[str] = ()  # the question, and others such as each side of a comparison
    notes: Sequence[str] = ()

    @classmethod
    def as_asked(cls, question: str, pictures: Sequence[Picture] = ()) -> "Plan":
        return cls(Query(question, pictures), question)


@dataclass(frozen=True)
class Selection:
    """What goes into one prompt."""

    passages: Sequence[Hit]  # a document's together, and in its order
    evidence: Evidence  # that it was chosen from
    computed: Computed | None = None


class Budget(NamedTuple):
    tokens: int
    count_tokens: Callable[[str], int]


class Draft(ABC):
    """A reply as it is written, and what its writer knows of it."""

    model: str
    llm: ChatModel | None = None  # that writes it, and may be asked more
    method, ran = "auto", "swap"
    passages: Sequence[Hit] = ()  # numbered from 1 in the answer
    read: Sequence[Excerpt] = ()  # as the prompt holds them
    notes: Sequence[str] = ()
    usage = Usage()
    computed: Computed | None = None
    calculations: Sequence[Calculation] = ()  # that were worked out before the reply
    is_phrase = False  # it says something only together with the question
    declines_too_soon = False  # so its word that the documents don't say is not the last
    # A trained reader's, once it has replied. Its answer is held to the passages that it selected.
    selected: Sequence[Hit] = ()
    relevance: list[int] | None = None
    reasoning: str | None = None

    @abstractmethod
    def pieces(self) -> Iterator[str]: ...

    def sufficiency(self) -> float:
        """Give the probability that the passages answer the question, if the model can tell."""
        return 1.0

    def look(self) -> Seen | None:
        """Answer from the photos alone, if the model sees them."""
        return None


class Writer(Protocol):
    @property
    def llm(self) -> ChatModel | None:
        """The model that plans and writes queries, if there is one."""

    @property
    def budget(self) -> Budget | None:
        """The room for evidence. None for a small reader, which gets a few whole passages."""

    @property
    def reads_passages(self) -> bool: ...

    def write(self, plan: Plan, selection: Selection) -> Draft: ...
