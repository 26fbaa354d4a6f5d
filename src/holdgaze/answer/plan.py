"""Plan: decide what a message asks for, and rewrite a follow-up so that it stands alone."""

from textwrap import shorten
from typing import Any

from cachetools import cached

from holdgaze.answer.claims import without_marks
from holdgaze.answer.query import Intent, Plan, Query
from holdgaze.core.language import language_name
from holdgaze.core.prompt import Kind, Segment
from holdgaze.core.settings import DEFAULT_PICTURE_SIZE
from holdgaze.models.chat.generator import json_fields
from holdgaze.models.generator import Generator
from holdgaze.models.protocols import Embedder

OWN_SUBJECT = 5  # words: a shorter message is taken to go on with the last subject
_TURNS, _QUESTION_CHARACTERS, _ANSWER_CHARACTERS = 2, 300, 200
_ROUTE = """You route the last message in a chat about the user's files. Reply in JSON.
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
Last message: Thanks!
{"intent": "chat", "question": ""}
Last message: in bullet points
{"intent": "rework", "question": ""}"""
# Its own prompt, with no examples: as a router, a small LLM mostly copies a question.
_REWRITE = (
    "Rewrite the last message in {language} as one complete question that is clear without this "
    'chat. Keep its words. Reply in JSON: {{"question": "..."}}'
)
# The embedder is asked first which of these a message is nearest to. That spares most questions
# the LLM, and keeps a small one from taking a question for small talk or for "shorter".
_EXAMPLES: dict[Intent, tuple[str, ...]] = {
    "search": (
        "When did it happen?", "Who is it?", "How much does it cost?", "How do I do that?",
        "Why is that?", "What is it called?", "Where is it?", "Am I allowed to do that?",
    ),
    "summary": (
        "Summarise this document.", "Give me an overview.", "What is this file about?",
        "What are the main points?", "Sum up the meeting.", "tl;dr",
    ),
    "rework": (
        "Shorter.", "Can you make that shorter?", "As a table.", "Can you put that in a table?",
        "In bullet points.", "In French, please.", "Translate that.", "Say it more simply.",
    ),
    "chat": ("Hello!", "Thank you.", "What can you do?"),
}  # fmt: skip


def route(query: Query, llm: Generator, embedder: Embedder) -> Plan:
    """What the message asks for. Whatever the LLM can't route is searched for."""
    message, history = query.question, query.history
    nearest = _nearest_intent(message, embedder)
    if nearest == "search" or (query.pictures and not history):
        return Plan(query, message)
    can_rework = bool(history and history[-1].answer)
    intents = [each for each in _EXAMPLES if each != "rework" or can_rework]
    fields: dict[str, Any] = {"intent": {"type": "string", "enum": intents}}
    fields |= {"question": {"type": "string"}} if history else {}
    prompt = [Segment(Kind.SYSTEM, f"{_ROUTE}\n\n"), Segment(Kind.INSTRUCTION, _transcript(query))]
    reply = json_fields(llm.reading(DEFAULT_PICTURE_SIZE), prompt, fields)
    intent, question = reply.get("intent"), reply.get("question", "") if history else ""
    # A small LLM that repeats an earlier question found no new one in the message.
    if question != message and any(question == turn.question for turn in history):
        is_asking = nearest == "chat" and message.rstrip().endswith(("?", "？", "؟"))
        intent, question = intent if is_asking or nearest == "summary" else nearest, ""
    if intent == "rework" and can_rework:
        return Plan(query, history[-1].question, "rework")
    if intent == "summary":
        return Plan(query, question or message, "summary")
    return Plan(query, message, "chat" if intent == "chat" else "search")


def rewritten(query: Query, llm: Generator) -> str:
    """A follow-up as a question that stands alone; as it was typed, if the LLM gives none."""
    asked = f"{_transcript(query)}\n\n{_REWRITE.format(language=language_name(query.language))}"
    reply = json_fields(
        llm.reading(DEFAULT_PICTURE_SIZE),
        [Segment(Kind.INSTRUCTION, asked)],
        {"question": {"type": "string"}},
    )
    return reply.get("question") or query.question


def _transcript(query: Query) -> str:
    lines = []
    for asked, answered in query.history[-_TURNS:]:
        lines.append(f"User: {asked[:_QUESTION_CHARACTERS]}")
        said = without_marks(answered)[: 4 * _ANSWER_CHARACTERS] or "I don't know."
        lines.append(f"Assistant: {shorten(said, _ANSWER_CHARACTERS, placeholder='…')}")
    if query.pictures:
        lines.append('(The last message comes with a photo. "It" and "this" are the photo.)')
    return "\n".join([*lines, f"Last message: {query.question}"])


def _nearest_intent(message: str, embedder: Embedder) -> Intent:
    vector = embedder.passages([message])[0]
    examples = _embedded_examples(embedder)
    return max(examples, key=lambda intent: (examples[intent] @ vector).max())


@cached({}, key=lambda embedder: embedder.name)
def _embedded_examples(embedder: Embedder) -> dict[Intent, Any]:
    return {intent: embedder.passages(texts) for intent, texts in _EXAMPLES.items()}
