"""What `train` leaves: a PEFT adapter, and a card that says how to use it."""

import json
import re
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path

from holdgaze.core.errors import InputError, how_to_add
from holdgaze.core.prompt import SHORT_ANSWER
from holdgaze.core.settings import Settings, override
from holdgaze.core.writing import write_whole

CARD = "holdgaze.json"
WEIGHTS = "adapter_model.safetensors"
QUERY_ENCODER = "query_encoder"  # a folder beside the card
FORMAT = 3
TOP_SCORE = 9
REASONING_CHARACTERS, _REASONING_TOKENS = 300, 128
_REPLY = re.compile(
    r"\s*(?=Scores:|Reasoning:)(?:Scores:(?P<scores>.*?))?(?:Reasoning:(?P<reasoning>.*?))?"
    r"(?:\sAnswer:(?P<answer>.*))?",
    re.DOTALL,
)


@dataclass(frozen=True)
class Reply:
    """Hit-RAG's reply. `scores` has each passage's relevance, from 0 to 9."""

    answer: str
    scores: list[int] | None = None
    reasoning: str | None = None

    @classmethod
    def parse(cls, text: str, passages: int = 0) -> "Reply":
        """Read a reply of format 1 or 2. Scores that aren't one for each passage are None."""
        if not (found := _REPLY.fullmatch(text)):
            return cls(text.strip())
        digits = (found["scores"] or "").strip()
        is_whole = digits and re.fullmatch(f"[0-9]{{{passages}}}", digits)
        return cls(
            (found["answer"] or "").strip(),
            [*map(int, digits)] if is_whole else None,
            (found["reasoning"] or "").strip() or None,
        )

    def __str__(self) -> str:
        return (
            f"Reasoning: {self.reasoning}\nAnswer: {self.answer}" if self.reasoning else self.answer
        )


@dataclass(frozen=True)
class ReplyFormat:
    """How a reader selects. In version 3 it quotes, as `methods.quoting` has it.

    In 2 it gives a verdict on each passage, and in 1 it opens its reply with a digit for each.
    """

    passages: int  # how many it is offered
    reasons: bool  # before it answers. In version 3, that is its quotes
    reads: int | None = None  # of those with the best verdicts, in version 2
    version: int = FORMAT

    @property
    def instruction(self) -> str:
        """That of version 1 or 2."""
        if self.reads:
            return (
                "Give your reasoning, then answer in a word or phrase."
                if self.reasons
                else SHORT_ANSWER
            )
        reasoning = "give your reasoning, " if self.reasons else ""
        return f"Score each passage from 0 to 9, {reasoning}then answer in a word or phrase."

    @staticmethod
    def allows(passages: int, opening: str) -> bool:
        """A small model loses count in a long run of zeros, and would never reach its answer."""
        return not re.match(rf"\s*Scores: *[0-9]{{{passages + 1}}}", opening)

    def tokens_before_answer(self, passages: int) -> int:
        digits = passages + 12 if self.version == 1 else 0
        return digits + (_REASONING_TOKENS if self.reasons else 0)


@dataclass(frozen=True)
class Card:
    base_model: str
    stage: str
    reply_format: ReplyFormat | None  # None: it answers as its base does
    passage_encoder: str | None = None  # whose vectors its query encoder, if any, was tuned to
    format: int = FORMAT

    @classmethod
    def read(cls, folder: Path) -> "Card":
        file = folder.expanduser() / CARD
        try:
            values = json.loads(file.read_text("utf-8"))
            if values["format"] > FORMAT:
                raise InputError(f"The adapter {folder} has a newer format. Upgrade holdgaze.")
            stored = values["reply_format"]
            reply_format = stored and ReplyFormat(**{"version": values["format"], **stored})
            return cls(**values | {"reply_format": reply_format})
        except OSError as error:
            raise InputError(
                f"{folder} has no {CARD}, so it is no adapter. Give a finished `train`'s --out."
            ) from error
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{file} is damaged. Restore it, or train again.") from error

    def write(self, folder: Path) -> None:
        """Last, and at once: a folder that has a card is whole."""
        write_whole(folder / CARD, json.dumps(asdict(self), indent=2))


def with_adapters_count(settings: Settings) -> Settings:
    """An adapter reads as many passages as it was trained on, unless `k` says otherwise."""
    reply_format = settings.adapter and Card.read(settings.adapter).reply_format
    return (
        override(settings, k=reply_format.passages) if reply_format and not settings.k else settings
    )


def require_extra(*packages: str) -> None:
    if not all(map(find_spec, packages)):
        raise InputError(
            f"Training and adapters need the extra holdgaze[train]. {how_to_add('train')}"
        )
