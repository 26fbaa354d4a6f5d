"""Plan: decide what a message asks for, and rewrite a follow-up so that it stands alone."""

import json
from textwrap import shorten
from typing import Any

from cachetools import cached

from holdgaze.answer.claims import without_marks
from holdgaze.answer.query import Intent, Plan, Query
from holdgaze.answer.similarity import stems
from holdgaze.core.prompt import Kind, Segment
from holdgaze.core.settings import DEFAULT_PICTURE_SIZE
from holdgaze.core.words import terms
from holdgaze.models.generator import Generator
from holdgaze.models.protocols import Embedder

_TURNS, _QUESTION_CHARACTERS, _ANSWER_CHARACTERS = 2, 300, 200
_REPLY_TOKENS = 96
_WHOLE_QUESTION = 6  # words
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
Last message: Thanks!
{"intent": "chat", "question": ""}
Last message: in bullet points
{"intent": "rework", "question": ""}"""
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


def plan(query: Query, llm: Generator, embedder: Embedder) -> Plan:
    """A reply that is no plan leaves the message to be searched for as it was typed."""
    as_typed = Plan(query, query.question)
    nearest = _nearest_intent(query.question, embedder)
    if not query.history and (query.pictures or nearest == "search"):
        return as_typed
    last_answer = query.history[-1].answer if query.history else ""
    if nearest == "search":
        intents: list[Intent] = ["search", "summary"]
    else:
        intents = [each for each in _EXAMPLES if each != "rework" or last_answer]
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
    # A small LLM may just repeat the last question.
    is_echo = bool(query.history) and question == query.history[-1].question != query.question
    if intent == "rework" or (is_echo and last_answer and nearest == "rework"):
        return Plan(query, query.history[-1].question, "rework")
    if is_echo and nearest == "chat" and not query.question.rstrip().endswith(("?", "？", "؟")):
        return Plan(query, query.question, "chat")
    if is_echo:
        is_whole = len(terms(query.question)) >= _WHOLE_QUESTION
        return as_typed if is_whole else Plan(query, f"{question} {query.question}")
    # A small LLM sometimes gives an earlier question in place of a whole new one.
    said = stems(query.question)
    is_another = len(said) >= _WHOLE_QUESTION and 2 * len(said & stems(question)) < len(said)
    is_rewritten = query.history and question and intent != "chat" and not is_another
    return Plan(query, question if is_rewritten else query.question, intent)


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
