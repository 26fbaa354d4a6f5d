"""One question put to a generator, under any number of methods that share its cached prefixes."""

import copy
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat

from holdgaze import prompt
from holdgaze.adapters import Card, Reply, ReplyFormat
from holdgaze.answer.attachments import attachments
from holdgaze.answer.spelling import Respelling
from holdgaze.answer.tables import as_prose
from holdgaze.answer.trimming import trimmed
from holdgaze.errors import InputError
from holdgaze.methods import Method, require_support
from holdgaze.models import catalogue
from holdgaze.models.generator import Generator
from holdgaze.pictures import Picture
from holdgaze.prompt import Source, Task
from holdgaze.records import Hit
from holdgaze.settings import Settings, override
from holdgaze.words import asks_yes_or_no

_GLANCE_TOKENS = 12


@dataclass(frozen=True)
class Fitted:
    """What will run: a method, never `auto`, and a task that fits the model's window."""

    method: Method
    task: Task
    notes: list[str]

    @property
    def passages(self) -> list[Hit]:
        return [source.hit for source in self.task.sources if source.hit]


def with_adapters_count(settings: Settings) -> Settings:
    """An adapter reads as many passages as it was trained on, unless `k` says otherwise."""
    reply_format = settings.adapter and Card.read(settings.adapter).reply_format
    return (
        override(settings, k=reply_format.passages) if reply_format and not settings.k else settings
    )


def candidates(
    settings: Settings, methods: Sequence[Method], *, pictures: bool
) -> Iterator[Generator]:
    """The generators that can do the job, best first. Each is loaded only when it is reached."""
    *preferred, last = catalogue.generators(settings, pictures=pictures)
    for load in preferred if settings.style != "sentence" else ():  # they only copy out words
        if all(method.needs <= load().access for method in methods):
            yield load()
    generator = last()
    if pictures and not generator.sees_pictures:
        raise InputError(
            f"{generator.name} reads only text. Leave out the picture, or choose a vision model."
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
        reply_format: ReplyFormat | None = None,
    ) -> None:
        """`instruction` replaces the usual one. `needs_all` prefers a model that fits them all.

        `reply_format` is for a model that has yet to learn it. An adapter brings its own.
        """
        self.scored: Reply | None = None  # the last reply, if it was in such a format
        self.question, self.settings = question, settings
        self._fixed_count = settings.k is not None
        attached = attachments(hits, settings, has_photo=bool(pictures))
        if settings.attach == "auto" and not catalogue.surely_sees_pictures(settings):
            attached = []
        # The first that can spell the text and hold the passages; failing that, the last.
        for generator in candidates(settings, methods, pictures=any([*pictures, *attached])):
            self.reading = generator.reading(settings.picture_size)
            self._spelling = _spelling(generator, question, hits)
            self.wants_phrase = bool(instruction) or settings.style == "phrase"
            self.wants_phrase |= not generator.writes_sentences
            informed, closed = (instruction, None) if instruction else self._instructions(pictures)
            self._format, preamble = reply_format or generator.reply_format, 0
            if self._format:
                informed, closed = self._format.instruction, instruction or prompt.SHORT_ANSWER
                self.wants_phrase, preamble = True, self._format.tokens_before_answer(len(hits))
            self.task = Task(
                self._spelling.apply(question),
                pictures,
                [
                    self._source(hit, picture)
                    for hit, picture in zip(hits, attached or repeat(None), strict=False)
                ],
                informed,
                closed,
                alpha=settings.alpha,
                max_new_tokens=settings.max_new_tokens + preamble,
                numbered=informed == prompt.CITED_SENTENCES or bool(self._format),
            )
            settled = (self._settle(method) for method in methods)
            texts = [question, *(hit.text for hit in hits)]
            self._garbled = [text for text in texts if self._spelling.garbles(text)]
            if not self._garbled and all(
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
        other._spelling = _spelling(self.reading.generator, self.question, hits)
        other.task = self.task.keeping(other._source(hit, attached.get(hit.id)) for hit in hits)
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

    def keep_to_format(self, task: Task) -> None:
        """From now on, a list of scores ends with this task's last passage."""
        if self._format:
            self.reading.allows = partial(self._format.allows, len(task.sources))

    def reply(self, fitted: Fitted) -> Iterator[str]:
        self.keep_to_format(fitted.task)
        pieces = self._spelling.restore(fitted.method.reply(self.reading, fitted.task))
        if not self._format:
            return pieces
        self.scored = Reply.parse("".join(pieces), len(fitted.task.sources))
        return iter([self.scored.answer])

    def glance(self, method: Method) -> tuple[str, float]:
        """The short answer that the method's prompt gets, and its probability."""
        task = self.fit(method).task
        if self._format:
            self.keep_to_format(task)
            text, belief = self.reading.weighed_reply(method.prompts(task)[0], task.max_new_tokens)
            return Reply.parse(text, len(task.sources)).answer, belief
        if self.reading.generator.writes_sentences:
            task = replace(task, instruction=prompt.SHORT_ANSWER, closed_instruction=None)
        return self.reading.weighed_reply(method.prompts(task)[0], _GLANCE_TOKENS)

    def spelled(self, text: str) -> str:
        """In the generator's alphabet."""
        return _spelling(self.reading.generator, text, []).apply(text)

    def _source(self, hit: Hit, picture: Picture | None) -> Source:
        text = trimmed(hit.text, hit.title, self.question) if self.settings.trim else hit.text
        if not self.reading.generator.writes_sentences:  # and so reads no tables
            text = as_prose(text, self.question)
        return Source(self._spelling.apply(text), hit, picture)

    def _instructions(self, pictures: Sequence[Picture]) -> tuple[str, str]:
        """With passages, and without."""
        generator = self.reading.generator
        if not generator.writes_sentences:
            is_polar = asks_yes_or_no(self.question)
            return prompt.YES_OR_NO if is_polar else prompt.SPAN_FROM_CONTEXT, prompt.SHORT_ANSWER
        if self.wants_phrase:
            return prompt.SHORT_ANSWER, prompt.SHORT_ANSWER
        # A small model that is told this about an English question may answer in another language.
        language = "" if self.question.isascii() else prompt.IN_ITS_LANGUAGE
        if generator.follows_instructions:
            closed = prompt.SENTENCE_ANSWER + prompt.IN_ITS_LANGUAGE
            return prompt.CITED_SENTENCES, closed + prompt.OR_REFUSE * bool(pictures)
        return prompt.SENTENCE_FROM_CONTEXT + language, prompt.SENTENCE_ANSWER + language

    def _settle(self, method: Method) -> tuple[Method, Task]:
        return method.settle(self.reading.generator, self.task, may_drop=not self._fixed_count)

    def _fits(self, method: Method, task: Task, passages: int) -> bool:
        prompts = method.prompts(task.keeping(task.sources[:passages]))
        return all(self.reading.fits(each, task.max_new_tokens) for each in prompts)

    def _notes_on_lost_characters(self) -> list[str]:
        """Only a model that the user chose can lack a script: the last default has them all."""
        if self.question in self._garbled:
            raise InputError(
                f"{self.model} can't read the question's script. Choose a multilingual model."
            )
        if self._garbled:
            return [
                f"{self.model} has no tokens for a passage's script, and read it transliterated."
            ]
        lost = " ".join(sorted(self._spelling.lost)[:8])
        return [f"{self.model} has no tokens for {lost}; it read the text without them."] * bool(
            lost
        )


def _spelling(generator: Generator, question: str, hits: Sequence[Hit]) -> Respelling:
    text = "\n".join([question, *(hit.text for hit in hits)])
    return Respelling(text, generator.unknown_characters(text))
