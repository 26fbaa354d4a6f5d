"""What any generator offers, local or remote."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from enum import IntEnum

from holdgaze.core.adapters import ReplyFormat
from holdgaze.core.prompt import Prompt
from holdgaze.core.records import Usage
from holdgaze.models.lockstep import clock
from holdgaze.models.profile import Profile

LARGE = 1.5e9  # parameters, from which a model follows instructions
LIKELIEST = 20  # first tokens


class Access(IntEnum):
    """How far into a generator a method reaches. Each level includes those before it."""

    TEXT = 0
    LOGITS = 1
    EARLY_LAYERS = 2
    ATTENTION_OUTPUTS = 3
    ATTENTION_SCORES = 4


class Skill(IntEnum):
    """What a generator can be trusted to write."""

    PHRASES = 0  # it copies out the words that answer
    SENTENCES = 1
    INSTRUCTIONS = 2  # an LLM: it can refuse, compare, summarise and rewrite a question


class Generator(ABC):
    """A loaded model. What belongs to one question is kept by a `Reading`."""

    name: str
    access: Access
    profile: Profile
    skill: Skill
    reply_format: ReplyFormat | None = None  # that an adapter taught it

    @abstractmethod
    def reading(self, picture_size: int) -> Reading:
        """Start on a question."""

    @abstractmethod
    def count_tokens(self, text: str) -> int: ...

    def unknown_characters(self, text: str) -> set[str]:
        """The characters of `text` that the model has no token for."""
        return set()


class Reading(ABC):
    """The work on one question. Its prompts share what they have in common."""

    def __init__(self, generator: Generator) -> None:
        self.generator = generator
        self.was_cut = False  # whether the last reply ran into `max_new_tokens`
        self.was_filtered = False  # whether a server's content filter ended it
        # Whether a reply may open with a text. Only a local generator can be held to it.
        self.allows: Callable[[str], bool] | None = None
        self.start_clock()

    @abstractmethod
    def length(self, prompt: Prompt) -> int:
        """In tokens."""

    def fits(self, prompt: Prompt, max_new_tokens: int) -> bool:
        return self.generator.profile.fits(self.length(prompt), max_new_tokens)

    def room(self, prompt: Prompt, max_new_tokens: int) -> int:
        """How long the reply can be."""
        return min(max_new_tokens, self.generator.profile.window - self.length(prompt))

    def usage(self, prompt: Prompt, reply: str) -> Usage:
        """Of the last reply."""
        return Usage(self.length(prompt), self.generator.count_tokens(reply), self.was_cut)

    @abstractmethod
    def reply(self, prompt: Prompt, max_new_tokens: int) -> Iterator[str]:
        """The greedy reply, piece by piece, with no white space at either end."""

    def whole_reply(self, prompt: Prompt, max_new_tokens: int) -> str:
        return "".join(self.reply(prompt, max_new_tokens))

    @abstractmethod
    def probabilities(self, prompt: Prompt, words: Sequence[str]) -> list[float]:
        """Give the probability that the reply starts with each lower-case word's first token."""

    def probability_of_yes(self, prompt: Prompt) -> float:
        """Against no. It is a half if neither is a likely reply."""
        yes, no = self.probabilities(prompt, ["yes", "no"])
        return yes / (yes + no) if yes + no else 0.5

    def weighed_reply(self, prompt: Prompt, max_new_tokens: int) -> tuple[str, float]:
        """The greedy reply and its probability. A server gives none, and is believed."""
        return self.whole_reply(prompt, max_new_tokens), 1.0

    def forget_replies(self) -> None:  # noqa: B027
        """Free what only a repeat of the same prompts would use."""

    def forget_prompts(self) -> None:  # noqa: B027
        """Free all that was read."""

    def start_clock(self) -> None:
        self._started = clock()
        self._counted: set[Hashable] = set()

    def note_work(self, work: Hashable, seconds_saved: float) -> None:
        """Work that was done before the clock started still counts, once."""
        if work not in self._counted:
            self._counted.add(work)
            self._started -= seconds_saved

    def note_wait(self, seconds: float) -> None:
        """Time that went on other questions doesn't count."""
        self._started += seconds

    def seconds(self) -> float:
        """Since `start_clock`, as if nothing of this question had been cached then."""
        return clock() - self._started


def probabilities_of_words(
    tokens: Sequence[tuple[str, float]], words: Sequence[str]
) -> list[float]:
    """Add up, for each lower-case word, the probabilities of the tokens that it starts with."""
    folded = [(token.strip().lower(), probability) for token, probability in tokens]
    return [
        sum(own for token, own in folded if len(token) > 1 and word.startswith(token))
        for word in words
    ]
