"""What every tool is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from holdgaze.core.records import Answer, Citation, Hit, Step
from holdgaze.models.bundle import Models
from holdgaze.store import Store


@dataclass(frozen=True)
class Scope:
    """Where a tool may look, and with which models."""

    store: Store
    models: Models
    under: Sequence[str] = ()  # indexed files or folders. Empty: everywhere


@dataclass(frozen=True)
class Evidence:
    hits: Sequence[Hit] = ()  # for the generator, best first
    found: Sequence[Hit] = ()  # all that was found, read or not
    is_fixed: bool = False  # someone chose the hits, so they are read whole and all
    parts: Sequence[Sequence[Hit]] = ()  # of a summary, each for a prompt of its own
    steps: Sequence[Step] = ()
    notes: Sequence[str] = ()
    counted: Answer | None = None  # from a video's tracks, or why they can't answer
    tracks: Mapping[str, list[Citation]] = field(default_factory=dict)  # behind a hit, by its id
