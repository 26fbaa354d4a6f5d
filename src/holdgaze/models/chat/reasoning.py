"""Keeping a model's reasoning out of its answer."""

from contextlib import closing

from holdgaze.core.stopping import stop_if_asked
from holdgaze.models.chat.protocol import Piece, Pieces

THINK, END_THINK = "<think>", "</think>"
REASONING_TOKENS = 4096  # on top of the answer's own


def answer_in(reply: str) -> str:
    """Drop a reply's `<think>` block, even one that is unfinished, and the space round the rest."""
    text = reply.strip()
    if THINK.startswith(text[: len(THINK)]):
        return text.partition(END_THINK)[2].strip()
    return text


def without_reasoning(pieces: Pieces, *, opening: str = "") -> Pieces:
    """Stream the answer alone. `opening` is what the chat template has written of the reply."""
    received, sent = opening, 0
    with closing(pieces):
        for piece in pieces:
            stop_if_asked()
            received += piece.text
            answer = answer_in(received)
            if len(answer) > sent or piece.finish:
                yield Piece(answer[sent:], piece.finish)
                sent = len(answer)
