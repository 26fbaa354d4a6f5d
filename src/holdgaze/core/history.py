"""A conversation so far, in any of the forms that callers give it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from holdgaze.core.errors import InputError
from holdgaze.core.records import Answer
from holdgaze.core.words import valid_unicode

History: TypeAlias = Sequence[Answer | Sequence[str] | Mapping[str, Any]]


class Turn(NamedTuple):
    question: str
    answer: str  # empty after an abstention


def turns(history: Iterable[Any]) -> list[Turn]:
    """Read `Answer`s, (question, answer) pairs, or messages with a `role` and a `content`."""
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
