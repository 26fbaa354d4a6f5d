"""Plan, for a chart in the index: look at it once, or for each value that a calculation needs."""

import re
from collections.abc import Sequence
from contextlib import suppress

from pydantic import BaseModel

from holdgaze.core.errors import InvalidReplyError
from holdgaze.core.language import asks_yes_or_no
from holdgaze.core.records import Hit
from holdgaze.models.chat.protocol import ChatModel, chat
from holdgaze.tools.evidence import Call
from holdgaze.tools.figures import text_in_picture
from holdgaze.tools.look import LookAtFigure, Operation, WorkOutFromFigure

_CUES: dict[Operation, str] = {
    "average": r"\baverage\b|the mean\b",
    "ratio": r"\bratio\b|how many times (?!d(?:o|oes|id)\b)",
    "difference": r"\bdifference\b|how m\w+ (?:more|less|fewer|higher|lower)",
    "sum": r"\b(?:sum|total of|altogether|combined|add)\b",
}
_OTHER_ARITHMETIC = r"multipl|divid|product of|percent\w* (?:difference|change)"
_MAX_VALUES = 12
_VALUES = """You list the values that must be read off a chart to answer a question, one question \
for each. If the chart would show the answer itself, list just one. Reply in JSON.

Question: What is the difference between sales in Spain and in Italy?
{"values": ["What is the value of Spain?", "What is the value of Italy?"]}
Question: What was the average rent in 2020?
{"values": ["What was the average rent in 2020?"]}
Question: What is the sum of the two largest bars?
{"values": ["What is the largest value?", "What is the second largest value?"]}
Question: What's the average number of visits from 2001 to 2003?
{"values": ["What is the value in 2001?", "What is the value in 2002?", \
"What is the value in 2003?"]}"""


class Needed(BaseModel):
    values: list[str] = []


def figure_call(question: str, found: Sequence[Hit], llm: ChatModel) -> Call:
    """Plan to look at the best hit's picture. The question is in English."""
    look = LookAtFigure(question, found[0], text_in_picture(found[0], found))
    cued = [name for name, cue in _CUES.items() if re.search(cue, question, re.IGNORECASE)]
    is_one_step = len(cued) == 1 and not re.search(_OTHER_ARITHMETIC, question, re.IGNORECASE)
    if is_one_step and not asks_yes_or_no(question):
        with suppress(InvalidReplyError):
            values = llm.extract(chat(_VALUES, f"Question: {question}"), Needed).values
            if 1 < len(values := [*dict.fromkeys(values)]) <= _MAX_VALUES:
                return WorkOutFromFigure(look, cued[0], values)
    return look
