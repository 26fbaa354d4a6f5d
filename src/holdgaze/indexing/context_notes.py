"""Contextual retrieval: a generated sentence that places each passage in its document.

A note is embedded and indexed with its passage. It is never shown, quoted or given to the reader.
"""

from collections.abc import Sequence

from holdgaze.core.prompt import Kind, Segment
from holdgaze.core.records import Passage
from holdgaze.core.settings import Settings
from holdgaze.models.bundle import Models

NOTE_TOKENS = 40
_OPENING_CHARACTERS = 600
_INSTRUCTION = (
    "\n\nIn one short sentence, name the subject of the document "
    "and say what this passage is about."
)


def context_notes(passages: Sequence[Passage], settings: Settings) -> list[str]:
    if len(passages) < 2:  # a passage that is its whole document needs no placing
        return [""] * len(passages)
    generator = Models(settings).llm
    reading = generator.reading(settings.picture_size)
    opening = passages[0].text[:_OPENING_CHARACTERS]
    notes = []
    for passage in passages:
        # The opening is a cached prefix, read once for the whole document.
        prompt = [
            Segment(Kind.TEMPLATE, "A document begins:\n"),
            Segment(Kind.PASSAGE, opening),
            Segment(Kind.INSTRUCTION, f"\n\nA passage from it:\n{passage.text}{_INSTRUCTION}"),
        ]
        usable = (
            passage.text
            and not generator.unknown_characters(opening + passage.text)
            and reading.fits(prompt, NOTE_TOKENS)
        )
        notes.append(reading.whole_reply(prompt, NOTE_TOKENS) if usable else "")
        reading.forget_replies()
    return notes
