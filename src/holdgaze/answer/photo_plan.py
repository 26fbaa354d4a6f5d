"""Plan, for a question with photos: whether it needs them, and whether looking can answer it."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from holdgaze.answer.looking import in_english
from holdgaze.answer.plan import OWN_SUBJECT
from holdgaze.answer.query import Plan, Query
from holdgaze.core.prompt import Kind, Segment
from holdgaze.core.records import Hit
from holdgaze.core.settings import DEFAULT_PICTURE_SIZE
from holdgaze.core.words import terms
from holdgaze.models.chat.generator import json_fields
from holdgaze.models.generator import Generator
from holdgaze.search.matching import LIKELY
from holdgaze.tools.evidence import Scope
from holdgaze.tools.passages import find
from holdgaze.tools.photos import shown_in

_SORT = """You sort questions that come with a photo. Reply in JSON.
"subject" is "named" if the question names what it is about, and "pointed" if it only points at \
it, as "this", "it" and "the photo" do.
"answer" is "seen" if anyone can see the answer in the photo, and "read" if it must be read in a \
manual or other document.

Question: How long does it take to charge the X2 drill?
{"subject": "named", "answer": "read"}
Question: Why is the child crying?
{"subject": "named", "answer": "seen"}
Question: Can I eat it?
{"subject": "pointed", "answer": "read"}
Question: Tell me about the image.
{"subject": "pointed", "answer": "seen"}
Question: What does that symbol mean?
{"subject": "pointed", "answer": "read"}
Question: What does the label say?
{"subject": "named", "answer": "seen"}"""
_FIELDS = {
    "subject": {"type": "string", "enum": ["named", "pointed"]},
    "answer": {"type": "string", "enum": ["seen", "read"]},
}
# A small LLM overlooks these in one question of four. Other languages are translated first.
_POINTS = re.compile(
    r"(?i)\b(?:th(?:is|ese)(?! (?:year|month|week))|photos?|pictures?|screenshots?)\b"
)
MAY_POINT = re.compile(
    r"(?i)\b(?:its?|they|them|their|this|that|these|those|here|shown|photo|picture|image)\b"
)
_AS_APT = 2.0  # in the reranker's log odds, below the best passage for the words alone


class _Kind(NamedTuple):
    points: bool  # at the photo
    may_point: bool  # as "it" does, or stand for something in the question
    is_visible: bool  # its answer


def plan_with_photos(scope: Scope, query: Query, llm: Generator) -> Plan | None:
    """None if the question is about something else, and so is best answered without them."""
    question = query.question
    # It is not rewritten, as an LLM would put the last subject in the place of "it". But
    # "And this one?" goes on with the last question about a photo.
    if query.history and len(terms(question)) < OWN_SUBJECT:
        last = query.history[-1].question
        question = f"{last} {question}" if _kind_of(last, query, llm).points else question
    kind = _kind_of(question, query, llm)
    may_need_them = kind.may_point or kind.is_visible
    found = [] if kind.points else find(scope, query.question)
    is_in_files = any(hit.signals.get("reranker", -1) >= 0 for hit in found)
    if kind.points or (may_need_them and not is_in_files) or _suit_the_words(scope, query, found):
        return Plan(query, question, is_visible=kind.is_visible)
    return None


def _kind_of(question: str, query: Query, llm: Generator) -> _Kind:
    """With no reply from the LLM, it is taken to point at something that can be seen."""
    english = in_english(question, query.language, llm)
    prompt = [
        Segment(Kind.SYSTEM, f"{_SORT}\n\n"),
        Segment(Kind.INSTRUCTION, f"Question: {english}"),
    ]
    reply = json_fields(llm.reading(DEFAULT_PICTURE_SIZE), prompt, _FIELDS)
    return _Kind(
        points=bool(_POINTS.search(english)) or reply.get("subject") != "named",
        may_point=bool(MAY_POINT.search(english)),
        is_visible=reply.get("answer") != "read",
    )


def _suit_the_words(scope: Scope, query: Query, found: Sequence[Hit]) -> bool:
    """Whether a passage that a photo shows suits the words, such as "the light", as well as any."""
    best = max((hit.signals.get("reranker", -math.inf) for hit in found), default=0)
    shown = (shown_in(scope, query.question, picture)[0] for picture in query.pictures)
    return any(
        hit.id == found[0].id or hit.signals.get("reranker", -math.inf) > best - _AS_APT
        for hit in shown
        if hit and found and hit.signals["match"] >= LIKELY
    )
