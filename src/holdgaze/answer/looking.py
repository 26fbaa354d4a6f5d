"""A vision model says what it sees, for an LLM that can't."""

from collections.abc import Sequence
from dataclasses import replace

from holdgaze.answer.query import Plan
from holdgaze.core.language import ENGLISH
from holdgaze.core.pictures import Picture
from holdgaze.core.prompt import Kind, Segment, Task
from holdgaze.core.settings import DEFAULT_PICTURE_SIZE
from holdgaze.methods.closed import closed_prompt
from holdgaze.models.bundle import Models
from holdgaze.models.generator import Generator
from holdgaze.models.messages import json_fields
from holdgaze.tools.evidence import Sight

GLANCE_TOKENS, _SENTENCE_TOKENS = 12, 64
_IN_A_SENTENCE = "Answer in a full sentence."
_TRANSLATE = 'Translate this question into English: {}\n\nReply in JSON: {{"question": "..."}}'


def look(models: Models, plan: Plan, pictures: Sequence[Picture], size: int, name: str) -> Sight:
    """Its answer with no passages, which would draw its attention off the pictures.

    It is believed as far as its short answer is likely: a sentence's probability is mostly wording.
    """
    task = Task(in_english(plan.question, plan.query.language, models.llm), pictures)
    reading = models.eyes.reading(size)
    glance, belief = reading.weighed_reply(closed_prompt(task), GLANCE_TOKENS)
    prompt = closed_prompt(replace(task, instruction=_IN_A_SENTENCE))
    return Sight(
        name, task.question, reading.whole_reply(prompt, _SENTENCE_TOKENS) or glance, belief
    )


def in_english(question: str, language: str, llm: Generator) -> str:
    """A small vision model knows no other language."""
    if language == ENGLISH:
        return question
    prompt = [Segment(Kind.INSTRUCTION, _TRANSLATE.format(question))]
    reply = json_fields(llm.reading(DEFAULT_PICTURE_SIZE), prompt, {"question": {"type": "string"}})
    return reply.get("question") or question
