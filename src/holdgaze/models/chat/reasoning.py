"""Keeping a model's reasoning out of its answer."""

import re
from contextlib import closing

from holdgaze.core.stopping import stop_if_asked
from holdgaze.models.chat.protocol import Piece, Pieces

THINK, END_THINK = "<think>", "</think>"
REASONING_TOKENS = 4096  # on top of the answer's own
_END_OF_REASONING = re.compile(f"(?<![ `]){END_THINK}|{END_THINK}(?![ `.])")


def answer_in(reply: str) -> str:
    """Drop a reply's `<think>` block, even one that is unfinished, and the space round the rest."""
    text = reply.strip()
    if THINK.startswith(text[: len(THINK)]):
        return text.partition(END_THINK)[2].strip()
    return text


def answer_in_whole(reply: str) -> str:
    """Drop reasoning that the chat template opened too. A sentence may name the tag."""
    return answer_in(_END_OF_REASONING.split(reply)[-1])


def without_reasoning(pieces: Pieces) -> Pieces:
    """Stream the answer alone."""
    received, sent = "", 0
    with closing(pieces):
        for piece in pieces:
            stop_if_asked()
            received += piece.text
            answer = answer_in(received)
            if len(answer) > sent or piece.finish:
                yield Piece(answer[sent:], piece.finish)
                sent = len(answer)
