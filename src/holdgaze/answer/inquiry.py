"""One question put to a generator, under any number of methods that share its cached prefixes."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from holdgaze import prompt
from holdgaze.answer.attachments import attachments
from holdgaze.answer.spelling import Respelling
from holdgaze.errors import InputError
from holdgaze.methods import Method, require_support
from holdgaze.models import catalogue
from holdgaze.models.generator import Generator
from holdgaze.pictures import Picture
from holdgaze.prompt import Prompt, Task
from holdgaze.records import Hit
from holdgaze.settings import Settings

# With more than this share of a text outside a model's alphabet, what is left is not that text.
_MOST_LOST = 0.1


@dataclass(frozen=True)
class Fitted:
    """A method's prompt, with the passages that fit the window."""

    prompt: Prompt
    passages: list[Hit]
    notes: list[str]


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
        require_support(method, generator)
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
        short: bool = False,
        needs_all: bool = False,
    ) -> None:
        """`short` asks for a word or phrase. `needs_all` prefers a model that fits every hit."""
        self._hits = list(hits)
        self._max_new_tokens = settings.max_new_tokens
        self._short = short
        self.task = Task(question, pictures, [hit.text for hit in hits], alpha=settings.alpha)
        attached = attachments(hits, settings, has_photo=bool(pictures))
        if (
            settings.attach != "auto"
            or not settings.model
            or catalogue.generator(settings.model).sees_pictures
        ):
            self.task = replace(self.task, attachments=attached)
        text = "\n".join([question, *self.task.passages])
        shows_pictures = any([*pictures, *self.task.attachments])
        # The first that can spell the text and hold the passages; failing that, the last.
        for generator in candidates(settings, methods, pictures=shows_pictures):
            self.reading = generator.reading(settings.picture_size)
            self._spelling = Respelling(text, generator.unknown_characters(text))
            needed = len(hits) if needs_all else min(len(hits), 1)
            fits = (self._fits(method, needed * method.reads_passages) for method in methods)
            if not self._spelling.lost and all(fits):
                break
        self.model = generator.name
        self._notes = self._notes_on_lost_characters()

    def fit(self, method: Method) -> Fitted:
        """Drop whole passages, the last first, until the prompt fits. The question is never cut."""
        offered = len(self._hits) if method.reads_passages else 0
        kept = bisect_left(range(offered + 1), True, key=lambda n: not self._fits(method, n)) - 1
        if kept < 0:
            raise InputError(
                f"The question alone is too long for {self.model}. "
                "Shorten it, or choose another model."
            )
        notes = list(self._notes)
        if kept < offered:
            notes.append(
                f"Left out {offered - kept} of {offered} passages to fit the model's window."
            )
        return Fitted(self._prompt(method, kept), self._hits[:kept], notes)

    def reply(self, fitted: Fitted) -> Iterator[str]:
        return self._spelling.restore(self.reading.reply(fitted.prompt, self._max_new_tokens))

    def _prompt(self, method: Method, passages: int) -> Prompt:
        instruction = prompt.SHORT_ANSWER
        if not self._short and self.reading.generator.writes_sentences:
            instruction = prompt.SENTENCE_FROM_CONTEXT if passages else prompt.SENTENCE_ANSWER
        elif not self._short and passages:
            instruction = prompt.SPAN_FROM_CONTEXT
        task = replace(
            self.task,
            question=self._spelling.apply(self.task.question),
            passages=[self._spelling.apply(text) for text in self.task.passages[:passages]],
            instruction=instruction,
        )
        return method.prompt(task)

    def _fits(self, method: Method, passages: int) -> bool:
        return self.reading.fits(self._prompt(method, passages), self._max_new_tokens)

    def _notes_on_lost_characters(self) -> list[str]:
        """Only a model that the user chose can lack characters: the last default has them all."""
        if not (lost := self._spelling.lost):
            return []
        missing = f"{self.model} has no tokens for {' '.join(sorted(lost)[:8])}"
        question = self.task.question
        if sum(character in lost for character in question) > _MOST_LOST * len(question):
            raise InputError(
                f"{missing}, so it can't read the question. Choose a multilingual model."
            )
        return [f"{missing}; it read the text without them."]
