"""Plan, for a question with photos: whether it needs them, and whether looking can answer it."""

import math
import re

from holdgaze.answer.looking import in_english
from holdgaze.answer.plan import OWN_SUBJECT
from holdgaze.answer.query import Plan, Query
from holdgaze.core.prompt import Kind, Segment
from holdgaze.core.settings import DEFAULT_PICTURE_SIZE
from holdgaze.core.words import terms
from holdgaze.models.generator import Generator
from holdgaze.models.messages import json_fields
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
_AS_APT = 2.0  # in the reranker's log odds, below the best passage for the words alone


def plan_with_photos(scope: Scope, query: Query, llm: Generator) -> Plan | None:
    """None if the question is about something else, and so is best answered without them."""
    question = query.question
    # It is not rewritten, as an LLM would put the last subject in the place of "it". But
    # "And this one?" goes on with the last question about a photo.
    if query.history and len(terms(question)) < OWN_SUBJECT:
        last = query.history[-1].question
        question = f"{last} {question}" if _sorted(last, query, llm)[0] else question
    points, is_visible = _sorted(question, query, llm)
    if (
        points
        or _is_about_the_photos(scope, query)
        or (is_visible and not _is_in_files(scope, query))
    ):
        return Plan(query, question, is_visible=is_visible)
    return None


def _sorted(question: str, query: Query, llm: Generator) -> tuple[bool, bool]:
    """Whether it points at something, and whether its answer can be seen. In doubt, both."""
    english = in_english(question, query.language, llm)
    prompt = [
        Segment(Kind.SYSTEM, f"{_SORT}\n\n"),
        Segment(Kind.INSTRUCTION, f"Question: {english}"),
    ]
    reply = json_fields(llm.reading(DEFAULT_PICTURE_SIZE), prompt, _FIELDS)
    points = bool(_POINTS.search(english)) or reply.get("subject") != "named"
    return points, reply.get("answer") != "read"


def _is_about_the_photos(scope: Scope, query: Query) -> bool:
    """Whether a passage that a photo shows suits the words, such as "the light", as well as any."""
    found = find(scope, query.question)
    best = max((hit.signals.get("reranker", -math.inf) for hit in found), default=0)
    shown = (shown_in(scope, query.question, picture)[0] for picture in query.pictures)
    return any(
        hit.id == found[0].id or hit.signals.get("reranker", -math.inf) > best - _AS_APT
        for hit in shown
        if hit and found and hit.signals["match"] >= LIKELY
    )


def _is_in_files(scope: Scope, query: Query) -> bool:
    return any(hit.signals.get("reranker", -1) >= 0 for hit in find(scope, query.question))
