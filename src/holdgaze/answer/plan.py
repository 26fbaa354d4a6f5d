"""Plan: decide what a message asks for, and rewrite a follow-up so that it stands alone."""

import json
from textwrap import shorten
from typing import Any, get_args

from cachetools import cached

from holdgaze.answer.cite import names
from holdgaze.answer.claims import without_marks
from holdgaze.answer.query import Intent, Plan, Query
from holdgaze.answer.similarity import stems
from holdgaze.core.language import REFUSALS, language_name
from holdgaze.core.prompt import Kind, Segment
from holdgaze.core.sentences import sentences
from holdgaze.core.settings import DEFAULT_PICTURE_SIZE
from holdgaze.core.words import terms
from holdgaze.models.generator import Generator
from holdgaze.models.protocols import Embedder

_TURNS, _QUESTION_CHARACTERS, _ANSWER_CHARACTERS = 2, 300, 200
_REPLY_TOKENS = 96
_WHOLE_QUESTION = 7  # words
_SYSTEM = """You route the last message in a chat about the user's files. Reply in JSON.
"intent" is one of:
search: it asks for facts, steps, reasons, a list or a comparison. This is the usual case.
summary: it asks to summarise a whole document, meeting, recording or folder.
rework: it only asks for the last answer in another form: shorter, as a table, translated.
chat: it is only a greeting or thanks.
"question" is the message in its own language, reworded to be clear without the chat: \
name what "it", "that" or "why" refers to. Copy a message that is clear already.

User: How long is the warranty on the X2 drill?
Assistant: Two years.
Last message: And the saw?
{"intent": "search", "question": "How long is the warranty on the saw?"}
Last message: Who repairs it?
{"intent": "search", "question": "Who repairs the X2 drill?"}
Last message: Where is the head office?
{"intent": "search", "question": "Where is the head office?"}
Last message: in bullet points
{"intent": "rework", "question": ""}"""
# A first message goes to the LLM only if it is nearer to one of these than to a plain question.
_NO_SEARCH = (
    "Summarise this document.", "Give me an overview.", "What is this file about?",
    "What are the main points?", "Sum up the meeting.", "tl;dr",
    "Hello!", "Thank you.", "What can you do?",
)  # fmt: skip
_SEARCH = (
    "When did it happen?", "Who is it?", "How much does it cost?", "How do I do that?",
    "Why is that?", "What is it called?", "Where is it?",
)  # fmt: skip


def plan(query: Query, llm: Generator, embedder: Embedder) -> Plan:
    """A reply that is no plan leaves the message to be searched for as it was typed."""
    as_typed = Plan(query, query.question)
    if not query.history and (query.pictures or _is_plain_question(query.question, embedder)):
        return as_typed
    last_answer = query.history[-1].answer if query.history else ""
    intents = [each for each in get_args(Intent) if each != "rework" or last_answer]
    fields: dict[str, Any] = {"intent": {"type": "string", "enum": intents}}
    if query.history:
        fields["question"] = {"type": "string"}
    prompt = [Segment(Kind.SYSTEM, f"{_SYSTEM}\n\n"), Segment(Kind.INSTRUCTION, _transcript(query))]
    reading = llm.reading(DEFAULT_PICTURE_SIZE)
    if not reading.fits(prompt, _REPLY_TOKENS):
        return as_typed
    reply = reading.json_reply(prompt, fields, _REPLY_TOKENS)
    try:
        planned = json.loads(reply[reply.find("{") : reply.rfind("}") + 1])
        intent, question = planned["intent"], str(planned.get("question") or "").strip()
    except (ValueError, LookupError):
        return as_typed
    if intent not in intents:
        return as_typed
    is_echo = bool(last_answer) and question == query.history[-1].question != query.question
    is_echo &= len(terms(query.question)) < _WHOLE_QUESTION
    if (is_echo or intent in ("rework", "chat")) and _asks_something_new(query):
        return as_typed
    if is_echo or intent == "rework":  # asked for another form, a small LLM repeats the question
        return Plan(query, query.history[-1].question, "rework")
    # A small LLM sometimes gives an earlier question in place of a whole new one.
    said = stems(query.question)
    is_another = len(said) >= _WHOLE_QUESTION and 2 * len(said & stems(question)) < len(said)
    is_rewritten = query.history and question and intent != "chat" and not is_another
    return Plan(query, question if is_rewritten else query.question, intent)


def _asks_something_new(query: Query) -> bool:
    """It has a name or year that the last turn lacks. That of a language only asks to translate."""
    known = " ".join([*(query.history[-1] if query.history else ()), *map(language_name, REFUSALS)])
    later_words = " ".join(each.partition(" ")[2] for each in sentences(query.question))
    return query.language != "de" and bool(names(later_words).difference(terms(known)))


def _transcript(query: Query) -> str:
    lines = []
    for asked, answered in query.history[-_TURNS:]:
        lines.append(f"User: {asked[:_QUESTION_CHARACTERS]}")
        said = without_marks(answered)[: 4 * _ANSWER_CHARACTERS] or "I don't know."
        lines.append(f"Assistant: {shorten(said, _ANSWER_CHARACTERS, placeholder='…')}")
    if query.pictures:
        lines.append('(The last message comes with a photo. "It" and "this" are the photo.)')
    return "\n".join([*lines, f"Last message: {query.question}"])


def _is_plain_question(message: str, embedder: Embedder) -> bool:
    nearest = (_examples(embedder) @ embedder.passages([message])[0]).argmax()
    return bool(nearest >= len(_NO_SEARCH))


@cached({}, key=lambda embedder: embedder.name)
def _examples(embedder: Embedder) -> Any:
    return embedder.passages([*_NO_SEARCH, *_SEARCH])
