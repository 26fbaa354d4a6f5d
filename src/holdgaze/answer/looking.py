"""A vision model says what it sees, for an LLM that can't."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from holdgaze.answer.attachments import in_full, legible_size
from holdgaze.answer.query import Plan
from holdgaze.answer.similarity import say_the_same
from holdgaze.core.errors import InputError
from holdgaze.core.language import ENGLISH
from holdgaze.core.pictures import Picture
from holdgaze.core.prompt import Kind, Segment, Task
from holdgaze.core.settings import DEFAULT_PICTURE_SIZE
from holdgaze.methods.closed import closed_prompt
from holdgaze.models.bundle import Models
from holdgaze.models.chat.generator import json_fields
from holdgaze.models.generator import Generator
from holdgaze.search.matching import LIKELY
from holdgaze.tools.evidence import Evidence, Sight

GLANCE_TOKENS, _SENTENCE_TOKENS = 12, 64
_FAINT = 0.2  # a match with a photo, under which the files have nothing on it
_IN_A_SENTENCE = "Answer in a full sentence."
_TRANSLATE = 'Translate this question into English: {}\n\nReply in JSON: {{"question": "..."}}'


def at_the_photos(
    models: Models, plan: Plan, matched: Evidence, is_answered: Callable[[], bool]
) -> Evidence:
    """In place of the passages that they matched, unless those answer the question."""
    match = max((hit.signals["file_match"] for hit in matched.hits), default=0)
    if match >= LIKELY and is_answered():
        return matched
    sight = look(models, plan, plan.query.pictures, models.settings.picture_size, "the photo")
    return Evidence(found=matched.found, sight=replace(sight, has_rival=match > _FAINT))


def at_the_best_hit(models: Models, plan: Plan, evidence: Evidence) -> Evidence:
    """Its chart, scan or screenshot. With no vision model to be had, its text may still answer."""
    best = evidence.hits[0]
    place = best.origin.name + (f", page {best.page}" if best.page else "")
    try:
        sight = look(models, plan, [in_full(best)], legible_size(models.settings), place)
    except InputError as error:
        note = f"The picture in {place} was not looked at. {error}"
        return replace(evidence, notes=[*evidence.notes, note])
    return replace(evidence, sight=sight)


def look(models: Models, plan: Plan, pictures: Sequence[Picture], size: int, name: str) -> Sight:
    """Its answer with no passages, which would draw its attention off the pictures.

    A sentence's probability is mostly wording, so it is believed as far as its short answer is
    likely. Where the two differ, the short one stands.
    """
    task = Task(in_english(plan.question, plan.query.language, models.llm), pictures)
    reading = models.eyes.reading(size)
    glance, belief = reading.weighed_reply(closed_prompt(task), GLANCE_TOKENS)
    prompt = closed_prompt(replace(task, instruction=_IN_A_SENTENCE))
    sentence = reading.whole_reply(prompt, _SENTENCE_TOKENS)
    agrees = say_the_same(task.question, glance, sentence)
    return Sight(name, task.question, sentence if agrees else glance, belief)


def in_english(question: str, language: str, llm: Generator) -> str:
    """A small vision model knows no other language."""
    if language == ENGLISH:
        return question
    prompt = [Segment(Kind.INSTRUCTION, _TRANSLATE.format(question))]
    reply = json_fields(llm.reading(DEFAULT_PICTURE_SIZE), prompt, {"question": {"type": "string"}})
    return reply.get("question") or question
