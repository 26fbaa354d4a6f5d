"""What every chat model offers, wherever it runs."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from pydantic import BaseModel

from holdgaze.core.errors import InvalidReplyError, first_line
from holdgaze.models.chat.tokens import estimated_prompt_tokens, estimated_tokens
from holdgaze.models.profile import Profile

Message: TypeAlias = dict[str, Any]  # as in OpenAI's API
Finish: TypeAlias = Literal["stop", "length", "content_filter"]
_Schema = TypeVar("_Schema", bound=BaseModel)
_STRUCTURED_TOKENS = 512


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    max_tokens: int  # of the answer. Reasoning has a budget of its own
    schema: dict[str, Any] | None = None  # that the reply is held to, if the engine can do that


class Piece(NamedTuple):
    text: str
    finish: Finish | None = None  # on the last piece


Pieces: TypeAlias = Generator[Piece, None, None]


class ChatModel(ABC):
    name: str
    profile: Profile
    engine: str  # with the name, it tells one model's replies from another's

    @abstractmethod
    def stream(self, request: Request) -> Pieces:
        """Yield the greedy reply, without its reasoning. Closing the stream stops the model."""

    def probabilities(self, messages: Sequence[Message], words: Sequence[str]) -> list[float]:
        """Give the probability that the reply starts with each lower-case word.

        It is that of the word's first token, and 0 unless the model `has_logprobs`.
        """
        return [0.0] * len(words)

    def count_tokens(self, text: str) -> int:
        """Count them or, with no tokenizer at hand, err on the high side."""
        return estimated_tokens(text)

    def prompt_tokens(self, messages: Sequence[Message]) -> int:
        return estimated_prompt_tokens(messages)

    def fits(self, messages: Sequence[Message], max_tokens: int) -> bool:
        return self.profile.fits(self.prompt_tokens(messages), max_tokens)

    def probability_of_yes(self, messages: Sequence[Message]) -> float:
        """Weigh yes against no. It is a half if neither is a likely reply."""
        yes, no = self.probabilities(messages, ["yes", "no"])
        return yes / (yes + no) if yes + no else 0.5

    def complete(self, request: Request) -> str:
        return "".join(piece.text for piece in self.stream(request))

    def extract(
        self,
        messages: Sequence[Message],
        schema: type[_Schema],
        max_tokens: int = _STRUCTURED_TOKENS,
    ) -> _Schema:
        """Fill in a schema, and ask once more, with the error, if the reply is not valid.

        The messages should describe it: not every engine shows or holds it.
        """
        request = Request(messages, max_tokens, schema=_closed(schema.model_json_schema()))
        for _ in range(2):
            reply = self.complete(request)
            try:
                return schema.model_validate_json(json_object_in(reply))
            except ValueError as error:
                fault = error
            correction = f"That is not valid ({fault!r:.500}). Reply again, with the JSON alone."
            said = {"role": "assistant", "content": reply}, {"role": "user", "content": correction}
            request = replace(request, messages=[*request.messages, *said])
        raise InvalidReplyError(f"{self.name} twice gave no valid reply ({first_line(fault)}).")


def chat(system: str, user: str | list[dict[str, Any]]) -> list[Message]:
    """Make the messages of a prompt with one turn."""
    asked = {"role": "user", "content": user}
    return [{"role": "system", "content": system}, asked] if system else [asked]


def json_object_in(reply: str) -> str:
    """Cut off any code fence or remark round the object."""
    return reply[reply.find("{") : reply.rfind("}") + 1]


def _closed(schema: Any) -> Any:
    """Require every field and allow no other, as OpenAI's strict mode demands."""
    if isinstance(schema, list):
        return [*map(_closed, schema)]
    if not isinstance(schema, dict):
        return schema
    closed = {key: _closed(value) for key, value in schema.items()}
    if closed.get("type") == "object" and "properties" in closed:
        closed |= {"required": [*closed["properties"]], "additionalProperties": False}
    return closed
