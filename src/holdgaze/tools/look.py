"""Looking as a tool: a vision model says what it sees, for an LLM that can't."""

from collections.abc import Sequence
from dataclasses import dataclass

from holdgaze.core.errors import InputError
from holdgaze.core.pictures import Picture
from holdgaze.core.prompt import SHORT_ANSWER, Prompt, Task
from holdgaze.core.records import Hit
from holdgaze.core.selection import with_odds_times
from holdgaze.core.words import say_the_same
from holdgaze.models.bundle import Models
from holdgaze.tools.evidence import Evidence, Scope, Seen
from holdgaze.tools.figures import in_full, legible_size

SHORT_ANSWER_TOKENS, SENTENCE_TOKENS = 12, 64
# Where the files have nothing on a photo, the picture's own answer is given from a probability of
# 0.2. Below that it is nearly always wrong. This factor on its odds puts 0.2 at a half.
ODDS_WITH_NO_RIVAL = 4


@dataclass(frozen=True)
class LookAtPhotos:
    question: str  # in English: a small vision model knows no other language
    pictures: Sequence[Picture]
    has_rival: bool  # a passage may be about the photos, and know better

    def run(self, scope: Scope) -> Evidence:
        size, odds = scope.models.settings.picture_size, 1 if self.has_rival else ODDS_WITH_NO_RIVAL
        task = Task(self.question, self.pictures)
        return Evidence(seen=look(scope.models, task, size, "the photo", odds))


@dataclass(frozen=True)
class LookAtFigure:
    """Look at a hit's chart, scan or screenshot."""

    question: str
    hit: Hit

    def run(self, scope: Scope) -> Evidence:
        place = self.hit.origin.name + (f", page {self.hit.page}" if self.hit.page else "")
        size = legible_size(scope.models.settings)
        try:
            task = Task(self.question, [in_full(self.hit)])
            return Evidence(seen=look(scope.models, task, size, place, ODDS_WITH_NO_RIVAL))
        except InputError as error:  # with no vision model to be had, its text may still answer
            return Evidence(notes=[f"The picture in {place} was not looked at. {error}"])


def look(models: Models, task: Task, size: int, place: str, odds: float) -> Seen:
    """Ask the vision model with no passages, which would draw its attention off the pictures.

    A sentence's probability is mostly wording, so it is believed as far as its short answer is
    likely. Where the two differ, the short one stands.
    """

    def prompt(instruction: str) -> Prompt:
        ending = Task(task.question, instruction=instruction).instruction_segments()
        return [*task.opening_segments(), *task.question_segments(), *ending]

    model = models.vision_model
    reading = model.reading(size)
    short_answer, probability = reading.weighed_reply(prompt(SHORT_ANSWER), SHORT_ANSWER_TOKENS)
    sentence = reading.whole_reply(prompt("Answer in a full sentence."), SENTENCE_TOKENS)
    answer = sentence if say_the_same(task.question, short_answer, sentence) else short_answer
    return Seen(place, task.question, answer, with_odds_times(probability, odds), model.name)
