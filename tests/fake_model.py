"""One chat model for the tests. With the default's profile, it takes the default's branches."""

import json
from dataclasses import dataclass, field

from holdgaze.models import defaults
from holdgaze.models.chat.protocol import ChatModel, Piece
from holdgaze.models.profile import Profile

DEFAULT = Profile(
    window=8192, parameters=defaults.DEFAULT_LLM_PARAMETERS, prefills_slowly=True, has_logprobs=True
)
CAPABLE = Profile(window=32_768)


@dataclass
class FakeModel(ChatModel):
    """It replies `reply` to a prompt for an answer, and to each other kind as its field says."""

    reply: object = ""  # or a function from the prompt to the pieces
    plan: dict = field(default_factory=dict)
    fields: object = field(default_factory=dict)  # for any other schema; or a function
    queries: list = field(default_factory=list)
    formula: str = ""
    value: object = None  # a function from the prompt to a short answer, if that is not `reply`
    is_total: bool = False
    sufficiency: float = 1.0
    profile: Profile = DEFAULT
    name: str = "fake"
    engine: str = "none"
    prompts: list = field(default_factory=list)  # for answers
    query_prompts: list = field(default_factory=list)

    def stream(self, request):
        reply = self._reply(request, *(request.messages[at]["content"] for at in (0, -1)))
        yield from map(Piece, [reply] if isinstance(reply, str) else reply)
        yield Piece("", "stop")

    def probabilities(self, messages, words):
        if words == ["total"]:
            return [float(self.is_total)]
        yes = 1.0 if "DuckDB" in messages[0]["content"] else self.sufficiency
        return [yes, 1 - yes]

    def count_tokens(self, text):
        return len(text) // 4

    def prompt_tokens(self, messages):
        return sum(self.count_tokens(each["content"]) for each in messages)

    def _reply(self, request, system, prompt):
        if request.schema and "value" in request.schema["properties"]:
            return json.dumps({"value": (self.value or self._answer)(prompt)})
        if request.schema and callable(self.fields):
            return json.dumps(self.fields(prompt))
        if request.schema:
            return json.dumps(
                self.plan if "searches" in request.schema["properties"] else self.fields
            )
        if "DuckDB" in system:
            self.query_prompts.append(prompt)
            return self.queries.pop(0) if self.queries else "I don't know."
        if "fact or total?" in prompt:
            return "total" if self.is_total else "fact"
        if '"formula"' in prompt:
            return json.dumps({"figures": {}, "formula": self.formula})
        return self._answer(prompt)

    def _answer(self, prompt):
        self.prompts.append(prompt)
        return self.reply(prompt) if callable(self.reply) else self.reply
