"""Looking as a tool: a vision model says what it sees, for an LLM that can't."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias

from PIL import ImageOps

from holdgaze.core.errors import InputError
from holdgaze.core.language import ENGLISH, opening_verdict
from holdgaze.core.pictures import Picture
from holdgaze.core.prompt import Mix, Prompt, Source, Task, dual_prompt
from holdgaze.core.quantities import quantities
from holdgaze.core.records import Hit
from holdgaze.core.selection import with_odds_times
from holdgaze.core.words import say_the_same
from holdgaze.models.bundle import Models
from holdgaze.models.generator import Access
from holdgaze.search.matching import LIKELY
from holdgaze.tools.calculate import Calculator
from holdgaze.tools.evidence import Evidence, Scope, Seen
from holdgaze.tools.figures import in_full, is_a_chart, is_read_from, legible_size

Operation: TypeAlias = Literal["sum", "average", "difference", "ratio"]
SHORT_ANSWER_TOKENS, SENTENCE_TOKENS = 12, 64
# Where the files have nothing on a photo, the picture's own answer is given from a probability of
# 0.2. Below that it is nearly always wrong. This factor on its odds puts 0.2 at a half.
ODDS_WITH_NO_RIVAL = 4
MIN_RIVAL_MATCH = 0.2  # under this, the files have nothing on a photo
MIN_PROBABILITY = 0.5  # of a value that is read off a picture
_BRIEFLY = "Give a very brief answer."
_TILE = 512  # pixels


@dataclass(frozen=True)
class LookAtPhotos:
    question: str  # in English: a small vision model knows no other language
    pictures: Sequence[Picture]
    match: float  # the probability that a file is about the photos, and so may know better

    def run(self, scope: Scope) -> Evidence:
        task, size = Task(self.question, self.pictures), scope.models.settings.picture_size
        odds = 1 if self.match > MIN_RIVAL_MATCH else ODDS_WITH_NO_RIVAL
        seen = look(scope.models, task, size, "the photo", odds)
        # A writer would work a guess into what the passage says, and all of it would be withheld.
        is_outdone = self.match >= LIKELY and seen.confidence < MIN_PROBABILITY
        return Evidence(seen=None if is_outdone else seen)


@dataclass(frozen=True)
class LookAtFigure:
    """Look at a hit's chart, scan or screenshot, beside the text that OCR read in it."""

    question: str
    hit: Hit
    text: str

    def run(self, scope: Scope) -> Evidence:
        place, size = self._place, legible_size(scope.models.settings)
        try:
            picture = in_full(self.hit)
            if max(picture.size) <= _TILE:  # its type would be a few pixels high
                picture = ImageOps.scale(picture, 2)
            task = Task(self.question, [picture], [Source(self.text)], _BRIEFLY)
            seen = look(scope.models, task, size, place, in_a_sentence=False)
        except InputError as error:  # with no vision model to be had, its text may still answer
            return Evidence(notes=[f"The picture in {place} was not looked at. {error}"])
        if opening_verdict(seen.answer) is not None:  # a guess is right half of the time
            seen = replace(seen, confidence=max(2 * seen.confidence - 1, 0))
        if seen.confidence < MIN_PROBABILITY:
            return self.unread(scope)
        return Evidence(seen=replace(seen, figure=self.hit))

    def unread(self, scope: Scope) -> Evidence:
        """Leave the question to the text of a scan. From that of a chart, a writer would guess."""
        if not is_a_chart(in_full(self.hit), scope.store.required_manifest().picture_embedder):
            return Evidence()
        failure = f"It could not be read with confidence off the chart in {self._place}."
        return Evidence(failures=[failure], misleads=partial(is_read_from, self.hit))

    @property
    def _place(self) -> str:
        return self.hit.origin.name + (f", page {self.hit.page}" if self.hit.page else "")


@dataclass(frozen=True)
class WorkOutFromFigure:
    """Read each value off the figure, and leave the arithmetic to the calculator."""

    whole: LookAtFigure
    operation: Operation
    questions: Sequence[str]  # one for each value

    def run(self, scope: Scope) -> Evidence:
        readings: list[Seen] = []
        values: list[float] = []
        for question in self.questions:
            evidence = replace(self.whole, question=question).run(scope)
            if not evidence.seen:
                return evidence
            if len(figures := quantities(evidence.seen.answer, ENGLISH)) != 1:
                return self.whole.unread(scope)
            readings.append(evidence.seen)
            values.append(figures[0].value)
        _, worked = Calculator(ENGLISH).work_out(f"{_formula(self.operation, values)} = ?")
        if not worked:
            return self.whole.unread(scope)
        steps = [*(f"{each.question} {each.answer}" for each in readings), worked[0].formula]
        seen = replace(
            min(readings, key=lambda each: each.confidence),
            question=self.whole.question,
            answer=worked[0].formula.rpartition(" = ")[2],
            formula=" ".join(steps),
        )
        return Evidence(seen=seen)


def _formula(operation: Operation, values: Sequence[float]) -> str:
    """Write it in digits. A difference or a ratio of more than two values has none."""
    ordered = sorted(values, reverse=True) if operation == "difference" else values
    terms = [f"{value:.15g}" if value >= 0 else f"({value:.15g})" for value in ordered]
    if operation in ("difference", "ratio"):
        return (
            (" - " if operation == "difference" else " / ").join(terms) if len(terms) == 2 else ""
        )
    total = " + ".join(terms)
    return total if operation == "sum" else f"({total}) / {len(terms)}"


def look(
    models: Models,
    task: Task,
    size: int,
    place: str,
    odds: float = 1,
    *,
    in_a_sentence: bool = True,
) -> Seen:
    """Ask the vision model. Passages draw its attention off the pictures, so they go by MAD-RAG.

    A sentence's probability is mostly wording, so it is believed as far as its short answer is
    likely. Where the two differ, the short one stands.
    """
    model = models.vision_model
    mix = Mix(models.settings.alpha) if model.access >= Access.ATTENTION_OUTPUTS else None
    method = ("mad" if mix else "dual") if task.sources else "closed"

    def prompt(instruction: str) -> Prompt:
        own = replace(task, instruction=instruction)
        if own.sources:
            return dual_prompt(own, mix)
        return [*own.opening_segments(), *own.question_segments(), *own.instruction_segments()]

    reading = model.reading(size)
    answer, probability = reading.weighed_reply(prompt(task.instruction), SHORT_ANSWER_TOKENS)
    if in_a_sentence:
        sentence = reading.whole_reply(prompt("Answer in a full sentence."), SENTENCE_TOKENS)
        answer = sentence if say_the_same(task.question, answer, sentence) else answer
    return Seen(
        place, task.question, answer, with_odds_times(probability, odds), model.name, method
    )
