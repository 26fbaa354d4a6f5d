"""Contextual retrieval: a generated sentence that places each passage in its document.

A note is embedded and indexed with its passage. It is never shown, quoted or given to the reader.
"""

from collections.abc import Sequence

from holdgaze.models import catalogue
from holdgaze.prompt import Kind, Segment
from holdgaze.records import Passage
from holdgaze.settings import Settings

NOTE_TOKENS = 40
_OPENING_CHARACTERS = 600
_INSTRUCTION = (
    "\n\nIn one short sentence, name the subject of the document "
    "and say what this passage is about."
)


def context_notes(passages: Sequence[Passage], settings: Settings) -> list[str]:
    if len(passages) < 2:  # a passage that is its whole document needs no placing
        return [""] * len(passages)
    generator = catalogue.generators(settings, pictures=False)[-1]()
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
        notes.append("".join(reading.reply(prompt, NOTE_TOKENS)) if usable else "")
        reading.forget_replies()
    return notes
