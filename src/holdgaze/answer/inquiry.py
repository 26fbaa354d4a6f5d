"""One question put to a generator, under any number of methods that share its cached prefixes."""

import copy
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat

from holdgaze import prompt
from holdgaze.answer.attachments import attachments
from holdgaze.answer.spelling import Respelling
from holdgaze.errors import InputError
from holdgaze.methods import Method, require_support
from holdgaze.models import catalogue
from holdgaze.models.generator import Generator
from holdgaze.pictures import Picture
from holdgaze.prompt import Source, Task
from holdgaze.records import Hit
from holdgaze.settings import Settings

# With more than this share of a text outside a model's alphabet, what is left is not that text.
_MOST_LOST = 0.1


@dataclass(frozen=True)
class Fitted:
    """What will run: a method, never `auto`, and a task that fits the model's window."""

    method: Method
    task: Task
    notes: list[str]

    @property
    def passages(self) -> list[Hit]:
        return [source.hit for source in self.task.sources if source.hit]


def candidates(
    settings: Settings, methods: Sequence[Method], *, pictures: bool
) -> Iterator[Generator]:
    """The generators that can do the job, best first. Each is loaded only when it is reached."""
    *preferred, last = (
        (settings.model,) if settings.model else catalogue.default_generators(pictures=pictures)
    )
    for name in preferred:
        if all(method.needs <= catalogue.generator(name).access for method in methods):
            yield catalogue.generator(name)
    generator = catalogue.generator(last)
    if pictures and not generator.sees_pictures:
        raise InputError(
            f"{last} reads only text. Leave out the picture, or choose a vision model."
        )
    for method in methods:
        require_support(method, generator, pictures=pictures)
    yield generator


class Inquiry:
    def __init__(
        self,
        question: str,
        pictures: Sequence[Picture],
        hits: Sequence[Hit],
        methods: Sequence[Method],
        settings: Settings,
        *,
        instruction: str | None = None,
        needs_all: bool = False,
    ) -> None:
        """By default it asks for a sentence. `needs_all` prefers a model that fits every hit."""
        self.question = question
        self._fixed_count = settings.k is not None
        attached = attachments(hits, settings, has_photo=bool(pictures))
        if (
            settings.attach == "auto"
            and settings.model
            and not catalogue.generator(settings.model).sees_pictures
        ):
            attached = []
        # The first that can spell the text and hold the passages; failing that, the last.
        for generator in candidates(settings, methods, pictures=any([*pictures, *attached])):
            self.reading = generator.reading(settings.picture_size)
            self._spelling = _spelling(generator, question, hits)
            informed, closed = (instruction, None) if instruction else _instructions(generator)
            self.task = Task(
                self._spelling.apply(question),
                pictures,
                [
                    Source(self._spelling.apply(hit.text), hit, picture)
                    for hit, picture in zip(hits, attached or repeat(None), strict=False)
                ],
                informed,
                closed,
                alpha=settings.alpha,
                max_new_tokens=settings.max_new_tokens,
            )
            settled = (self._settle(method) for method in methods)
            if not self._spelling.lost and all(
                self._fits(method, task, len(task.sources) if needs_all else 1)
                for method, task in settled
            ):
                break
        self.model = generator.name
        self._notes = self._notes_on_lost_characters()

    def offering(self, hits: Sequence[Hit]) -> "Inquiry":
        """The same question with other hits, on the same generator and its cached prefixes."""
        attached = {each.hit.id: each.picture for each in self.task.sources if each.hit}
        other = copy.copy(self)
        other._spelling = spelling = _spelling(self.reading.generator, self.question, hits)
        other.task = self.task.keeping(
            Source(spelling.apply(hit.text), hit, attached.get(hit.id)) for hit in hits
        )
        return other

    def fit(self, method: Method) -> Fitted:
        """Drop whole passages, the last first, until the prompt fits. The question is never cut."""
        method, task = self._settle(method)
        offered = len(task.sources)
        kept = bisect_left(range(offered + 1), True, key=lambda n: not self._fits(method, task, n))
        if (kept := kept - 1) < 0:
            raise InputError(
                f"The question alone is too long for {self.model}. "
                "Shorten it, or choose another model."
            )
        notes = list(self._notes)
        if kept < offered:
            notes.append(
                f"Left out {offered - kept} of {offered} passages to fit the model's window."
            )
        return Fitted(method, task.keeping(task.sources[:kept]), notes)

    def reply(self, fitted: Fitted) -> Iterator[str]:
        tokens = fitted.method.tokens(self.reading, fitted.task)
        return self._spelling.restore(self.reading.text(tokens))

    def _settle(self, method: Method) -> tuple[Method, Task]:
        return method.settle(self.reading.generator, self.task, may_drop=not self._fixed_count)

    def _fits(self, method: Method, task: Task, passages: int) -> bool:
        prompts = method.prompts(task.keeping(task.sources[:passages]))
        return all(self.reading.fits(each, task.max_new_tokens) for each in prompts)

    def _notes_on_lost_characters(self) -> list[str]:
        """Only a model that the user chose can lack characters: the last default has them all."""
        if not (lost := self._spelling.lost):
            return []
        missing = f"{self.model} has no tokens for {' '.join(sorted(lost)[:8])}"
        if sum(character in lost for character in self.question) > _MOST_LOST * len(self.question):
            raise InputError(
                f"{missing}, so it can't read the question. Choose a multilingual model."
            )
        return [f"{missing}; it read the text without them."]


def _spelling(generator: Generator, question: str, hits: Sequence[Hit]) -> Respelling:
    text = "\n".join([question, *(hit.text for hit in hits)])
    return Respelling(text, generator.unknown_characters(text))


def _instructions(generator: Generator) -> tuple[str, str]:
    """With passages, and without."""
    if generator.writes_sentences:
        return prompt.SENTENCE_FROM_CONTEXT, prompt.SENTENCE_ANSWER
    return prompt.SPAN_FROM_CONTEXT, prompt.SHORT_ANSWER
