"""Plan, for a question with photos: whether it needs them, and whether looking can answer it."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel

from holdgaze.answer.records import Plan, Query
from holdgaze.core.errors import InvalidReplyError
from holdgaze.core.language import ENGLISH, asks_yes_or_no
from holdgaze.core.records import Hit
from holdgaze.core.selection import is_answering
from holdgaze.core.words import terms
from holdgaze.models.chat.protocol import ChatModel, chat
from holdgaze.search.matching import LIKELY
from holdgaze.tools.check_photo import CheckPhotos
from holdgaze.tools.evidence import Call, Scope
from holdgaze.tools.look import LookAtPhotos
from holdgaze.tools.photo import MatchPhotos, PassagesForPhotos, shown_in
from holdgaze.tools.search import find

MIN_STANDALONE_WORDS = 5  # a shorter message is taken to go on with the last subject
_SORT = """You sort questions that come with a photo. Reply in JSON.
"subject" is "named" if the question names what it is about, and "pointed" if it only points at \
it, as "this", "it", "the photo" and "the man" do.
"answer" is "seen" if anyone can see the answer in the photo; "read" if the photo only tells which \
thing is meant, and the answer must be read in a manual or other document; "both" if a reading, \
damage or setting in the photo must be checked against a document.

Question: How long does it take to charge the X2 drill?
{"subject": "named", "answer": "read"}
Question: Why is the child crying?
{"subject": "pointed", "answer": "seen"}
Question: Can I eat it?
{"subject": "pointed", "answer": "read"}
Question: Tell me about the image.
{"subject": "pointed", "answer": "seen"}
Question: Is the temperature on this display within the limit?
{"subject": "pointed", "answer": "both"}
Question: What does that symbol mean?
{"subject": "pointed", "answer": "read"}
Question: Is the rope too worn to use, by our rules?
{"subject": "named", "answer": "both"}
Question: What does the label say?
{"subject": "named", "answer": "seen"}
Question: What sort of hat is the driver wearing?
{"subject": "pointed", "answer": "seen"}"""
_TRANSLATE = 'Translate this question into English: {}\n\nReply in JSON: {{"question": "..."}}'
# A small LLM overlooks these in one question of four. Other languages are translated first.
_POINTS = re.compile(
    r"(?i)\b(?:th(?:is|ese)(?! (?:year|month|week))|photos?|pictures?|screenshots?)\b"
)
MAY_POINT = re.compile(
    r"(?i)\b(?:its?|they|them|their|this|that|these|those|here|shown|photo|picture|image)\b"
)
MAX_LOGIT_GAP = 2.0  # the reranker's, below the best passage for the words alone


class Sorted(BaseModel):
    """With no reply from the LLM, a question is taken to point at something that can be seen."""

    subject: Literal["named", "pointed"] = "pointed"
    answer: Literal["seen", "read", "both"] = "seen"


class Translated(BaseModel):
    question: str


def plan_with_photos(scope: Scope, query: Query, llm: ChatModel) -> Plan | None:
    """Plan to match or look at them. None if the question is about something else."""
    question = query.question
    # It is not rewritten, as an LLM would put the last subject in the place of "it". But
    # "And this one?" goes on with the last question about a photo.
    if query.history and len(terms(question)) < MIN_STANDALONE_WORDS:
        last = query.history[-1].question
        if _sorted(in_english(last, query.language, llm), llm).subject == "pointed":
            question = f"{last} {question}"
    kind = _sorted(english := in_english(question, query.language, llm), llm)
    # What can be seen is never left to the files: a passage on some other shirt would be cited.
    if (kind.subject, kind.answer) == ("named", "read"):
        found = find(scope, query.question)
        stands_alone = any(map(is_answering, found)) or not MAY_POINT.search(english)
        if stands_alone and not _suit_the_words(scope, query, found):
            return None
    calls: list[Call] = [MatchPhotos(question, query.pictures)]
    sees = scope.models.shows_pictures_to(llm)
    # A small LLM sorts most checks as "read". With the passage before it, it can tell.
    is_check = kind.answer == "both" or (kind.answer == "read" and asks_yes_or_no(english))
    # Only a model on this machine can mix attention. A server's that sees reads both by itself.
    if is_check and (scope.models.runs_llm_here or not sees):
        calls = [CheckPhotos(question, english, query.pictures, llm)]
    elif is_check:
        calls = [PassagesForPhotos(question, query.pictures)]
    elif kind.answer == "seen" and not sees:
        shown = (shown_in(scope, question, picture)[0] for picture in query.pictures)
        match = max((hit.signals["file_match"] for hit in shown if hit), default=0)
        look = LookAtPhotos(english, query.pictures, match)
        calls = [*calls, look] if match >= LIKELY else [look]
    return Plan(query, question, "search", calls)


def in_english(question: str, language: str, llm: ChatModel) -> str:
    if language != ENGLISH:
        with suppress(InvalidReplyError):
            return (
                llm.extract(chat("", _TRANSLATE.format(question)), Translated).question or question
            )
    return question


def _sorted(question: str, llm: ChatModel) -> Sorted:
    kind = Sorted()
    with suppress(InvalidReplyError):
        kind = llm.extract(chat(_SORT, f"Question: {question}"), Sorted)
    return Sorted(answer=kind.answer) if _POINTS.search(question) else kind


def _suit_the_words(scope: Scope, query: Query, found: Sequence[Hit]) -> bool:
    """Tell whether a passage that a photo shows suits the words, such as "the light", well."""
    best = max((hit.signals.get("reranker", -math.inf) for hit in found), default=0)
    shown = (shown_in(scope, query.question, picture)[0] for picture in query.pictures)
    return any(
        hit.id == found[0].id or hit.signals.get("reranker", -math.inf) > best - MAX_LOGIT_GAP
        for hit in shown
        if hit and found and hit.signals["match"] >= LIKELY
    )
