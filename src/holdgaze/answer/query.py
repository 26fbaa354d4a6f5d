"""What the user asked, and what it was taken to mean."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import Any, Literal, NamedTuple, TypeAlias

from holdgaze.core.errors import InputError
from holdgaze.core.language import ENGLISH, language_of
from holdgaze.core.pictures import Picture
from holdgaze.core.records import Answer
from holdgaze.core.words import valid_unicode

History: TypeAlias = Sequence[Answer | Sequence[str] | Mapping[str, Any]]
Intent: TypeAlias = Literal["search", "summary", "rework", "chat"]


class Turn(NamedTuple):
    question: str
    answer: str  # empty after an abstention


@dataclass(frozen=True)
class Query:
    question: str
    pictures: Sequence[Picture] = ()
    history: Sequence[Turn] = ()
    choices: Sequence[str] = ()  # that the question lists under letters, as some data sets do

    def spelled_out(self, answer: str) -> str:
        """A choice's letter claims what the choice says."""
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
    is_visible: bool = False  # whether a look at its photos may answer it

    @classmethod
    def as_asked(cls, question: str, pictures: Sequence[Picture] = ()) -> "Plan":
        return cls(Query(question, pictures), question)


def turns(history: Iterable[Any]) -> list[Turn]:
    """From `Answer`s, (question, answer) pairs, or messages with a `role` and a `content`."""
    pairs: list[tuple[str, str]] = []
    for each in history:
        match each:
            case Answer():
                pairs.append((each.question, "" if each.abstained else each.answer))
            case [str(question), str(answer)] | {"question": str(question), "answer": str(answer)}:
                pairs.append((question, answer))
            case {"role": "user", "content": content}:
                pairs.append((_text(content), ""))
            case {"role": "assistant", "content": content} if pairs:
                pairs[-1] = pairs[-1][0], _text(content)
            case {"role": str()}:
                pass  # a system's or a tool's message is no turn
            case _:
                raise InputError(
                    f"The history holds {each!r:.60}. Give Answers, (question, answer) pairs, or "
                    "messages with a role and a content."
                )
    return [Turn(*map(valid_unicode, pair)) for pair in pairs]


def _text(content: Any) -> str:
    parts = content if isinstance(content, list) else [{"text": content}]
    return " ".join(str(part.get("text") or "") for part in parts if isinstance(part, Mapping))
