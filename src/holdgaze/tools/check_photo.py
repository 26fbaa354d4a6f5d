"""Checking a photo against a document, such as whether a gauge is in its safe range."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel

from holdgaze.core.errors import InvalidReplyError
from holdgaze.core.language import ENGLISH
from holdgaze.core.pictures import Picture
from holdgaze.core.prompt import Source, Task, in_tags
from holdgaze.core.quantities import quantities
from holdgaze.models.chat.protocol import ChatModel, chat
from holdgaze.tools.evidence import Evidence, Scope
from holdgaze.tools.look import MIN_PROBABILITY, look
from holdgaze.tools.photo import MatchPhotos, PassagesForPhotos

_LOOK_FOR = """A question comes with a photo, and with a document on what it shows. Say what in \
this one photo the answer depends on: a "number", a "colour", its "words" or its "condition", and \
of which part. If the answer is the same for every such thing, say "nothing". Reply in JSON.

Document: Cut the grass when it is over 8 cm.
Question: Is it time to cut this?
{"depends_on": "number", "part": "ruler"}
Document: The chanterelle is a yellow mushroom that is good to eat.
Question: Can I eat this?
{"depends_on": "nothing", "part": ""}
Document: A white wristband admits you on Saturday, and a black one on both days.
Question: Can I get in on Sunday with this?
{"depends_on": "colour", "part": "wristband"}
Document: Cracked helmets must be thrown away.
Question: May I still wear it?
{"depends_on": "condition", "part": "helmet"}"""
# Left to word these, a small LLM asks about the document: "What is the pressure range?"
_QUESTIONS = {
    "number": "What number is shown?",
    "colour": "What colour is the {}?",
    "words": "What does the {} say?",
    "condition": "What condition is the {} in?",
    "nothing": "",
}


class Wanted(BaseModel):
    depends_on: Literal["number", "colour", "words", "condition", "nothing"] = "condition"
    part: str = ""


@dataclass(frozen=True)
class CheckPhotos:
    """The vision model reads the photo with the passages, and the writer draws the conclusion.

    Asked for the verdict itself, a small vision model gives the same one whatever the photo shows.
    """

    question: str
    in_english: str
    pictures: Sequence[Picture]
    llm: ChatModel

    def run(self, scope: Scope) -> Evidence:
        evidence = PassagesForPhotos(self.question, self.pictures).run(scope)
        texts = [hit.text for hit in evidence.hits]
        if not (texts and (asked := self._look_for(texts))):
            # The photo then only says which thing is meant, so the answer rests on that match.
            return MatchPhotos(self.question, self.pictures).run(scope)
        task = Task(asked, self.pictures, [*map(Source, texts)])
        size = scope.models.settings.picture_size
        seen = look(scope.models, task, size, "the photo")
        if _numbers(seen.answer) & _numbers(" ".join(texts)):  # it may have read the passage
            seen = look(scope.models, Task(asked, self.pictures), size, "the photo")
        if seen.confidence < MIN_PROBABILITY:  # with the rule alone, the writer would guess
            return replace(evidence, hits=(), failures=[f"The photo leaves this unclear: {asked}"])
        return replace(evidence, seen=replace(seen, is_premise=True))

    def _look_for(self, texts: Sequence[str]) -> str:
        asked = f"Document: {in_tags(' '.join(texts))}Question: {self.in_english}"
        wanted = Wanted()
        with suppress(InvalidReplyError):
            wanted = self.llm.extract(chat(_LOOK_FOR, asked), Wanted)
        return _QUESTIONS[wanted.depends_on].format(wanted.part or "thing")


def _numbers(text: str) -> set[float]:
    return {each.value for each in quantities(text, ENGLISH)}
