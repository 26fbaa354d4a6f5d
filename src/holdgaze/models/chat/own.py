"""An object that the user passed as `model`."""

from holdgaze.models.chat.protocol import ChatModel, Piece, Pieces, Request
from holdgaze.models.chat.reasoning import answer_in_whole, without_reasoning
from holdgaze.models.chat.tokens import without_known_controls
from holdgaze.models.profile import Profile
from holdgaze.models.protocols import LLM

_USUAL_WINDOW = 4096


class UsersLLM(ChatModel):
    engine = "an object"

    def __init__(self, llm: LLM) -> None:
        self.llm = llm
        self.name = str(getattr(llm, "name", type(llm).__name__))
        self.profile = Profile(window=getattr(llm, "window", _USUAL_WINDOW))

    def stream(self, request: Request) -> Pieces:
        return without_reasoning(self._pieces(request))

    def _pieces(self, request: Request) -> Pieces:
        messages = [*map(without_known_controls, request.messages)]
        reply = self.llm.generate(messages, request.max_tokens)
        if isinstance(reply, str):  # its template may have opened the reasoning
            reply = [answer_in_whole(reply)]
        yield from map(Piece, reply)
        yield Piece("", "stop")
