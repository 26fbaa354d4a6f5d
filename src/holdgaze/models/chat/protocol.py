"""What every chat model offers, wherever it runs."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from pydantic import BaseModel

from holdgaze.core.errors import InvalidReplyError, first_line
from holdgaze.models.chat.tokens import estimated_prompt_tokens, estimated_tokens
from holdgaze.models.profile import Profile

Message: TypeAlias = dict[str, Any]  # as in OpenAI's API
Finish: TypeAlias = Literal["stop", "length", "content_filter"]
_Schema = TypeVar("_Schema", bound=BaseModel)
_Parsed = TypeVar("_Parsed")
_STRUCTURED_TOKENS = 512


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    max_tokens: int  # of the answer. Reasoning has a budget of its own
    schema: dict[str, Any] | None = None  # that the reply is held to, if the engine can do that
    # For a model that `calls_tools`. It replies {"calls": [{"name": …, "arguments": {…}}]}.
    tools: Sequence[dict[str, Any]] = ()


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
        """Fill in a schema. The messages should describe it: not every engine shows or holds it."""
        request = Request(messages, max_tokens, schema=_closed(schema.model_json_schema()))
        return self._parsed(request, schema.model_validate_json)

    def call(
        self,
        messages: Sequence[Message],
        tools: Sequence[type[BaseModel]],
        max_tokens: int = _STRUCTURED_TOKENS,
    ) -> list[BaseModel]:
        """Let the model call tools. Each is the class of its arguments, with a docstring."""
        by_name = {tool.__name__: tool for tool in tools}
        specs = [*map(_spec, tools)]

        def parse(reply: str) -> list[BaseModel]:
            calls = json.loads(reply)["calls"]
            return [by_name[call["name"]].model_validate(call["arguments"]) for call in calls]

        if self.profile.calls_tools:
            return self._parsed(Request(messages, max_tokens, tools=specs), parse)
        return self._parsed(_tools_as_schema(messages, specs, max_tokens), parse)

    def _parsed(self, request: Request, parse: Callable[[str], _Parsed]) -> _Parsed:
        """Ask once more, with the error, if the reply is not valid."""
        for _ in range(2):
            reply = self.complete(request)
            try:
                return parse(json_object_in(reply))
            except (ValueError, LookupError, TypeError) as error:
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


def object_schema(fields: dict[str, Any]) -> dict[str, Any]:
    """Make the JSON schema of an object with all these fields and no others."""
    return dict(_closed({"type": "object", "properties": fields}))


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


def _spec(tool: type[BaseModel]) -> dict[str, Any]:
    parameters = tool.model_json_schema()
    description = parameters.pop("description", "")
    return {"name": tool.__name__, "description": description, "parameters": parameters}


def _tools_as_schema(
    messages: Sequence[Message], specs: Sequence[dict[str, Any]], max_tokens: int
) -> Request:
    listed = "\n".join(json.dumps(spec, ensure_ascii=False) for spec in specs)
    offer = f'Tools:\n{listed}\n\nReply in JSON: {{"calls": [{{"name": …, "arguments": {{…}}}}]}}'
    *earlier, last = messages
    content = last["content"]
    if isinstance(content, str):
        content = f"{content}\n\n{offer}"
    else:
        content = [*content, {"type": "text", "text": offer}]
    definitions: dict[str, Any] = {}  # a reference looks for them at the root
    calls = []
    for spec in specs:
        parameters = _closed(spec["parameters"])
        definitions |= parameters.pop("$defs", {})
        calls.append(object_schema({"name": {"enum": [spec["name"]]}, "arguments": parameters}))
    schema = object_schema({"calls": {"type": "array", "items": {"anyOf": calls}}})
    schema["$defs"] = definitions
    return Request([*earlier, last | {"content": content}], max_tokens, schema=schema)
