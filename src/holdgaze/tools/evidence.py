"""What every tool is given, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Literal, NamedTuple, Protocol

from holdgaze.core.records import Citation, Hit, Status, Step
from holdgaze.models.bundle import Models
from holdgaze.store import Store


@dataclass(frozen=True)
class Scope:
    """Where one question's tools may look, and with which models."""

    store: Store  # already narrowed by `under` and `where`
    models: Models
    searches: dict[object, list[Hit]] = field(default_factory=dict, init=False)  # none runs twice


class Line(NamedTuple):
    text: str
    citation: Citation | None = None


@dataclass(frozen=True)
class Computed:
    """What a query on tables, tracks or the library worked out."""

    tool: Literal["table", "tracks", "library"]
    text: str
    citations: Sequence[Citation]  # the rows or tracks behind it
    model: str  # that wrote the query, or made the tracks
    formula: str | None = None  # its SQL
    values: Sequence[str] = ()  # that a rewording must keep. With none, it is shown as it is
    confidence: float = 1.0
    lines: Sequence[Line] = ()  # a list under the text, each item with its own source
    status: Status = "computed"


@dataclass(frozen=True)
class Seen:
    """A vision model's answer. It may be given, but is never quoted."""

    place: str  # "the photo", or where the picture is in the user's files
    question: str  # as the model was asked it
    answer: str
    confidence: float
    model: str
    method: str = "closed"  # or how it read passages too
    figure: Hit | None = None  # that it looked at, if that is in the index
    formula: str | None = None  # by which code worked the answer out from what was seen
    is_premise: bool = False  # it is no answer, but what a rule in the passages is applied to

    def __str__(self) -> str:
        return f"Seen in {self.place}: {self.answer}"


@dataclass(frozen=True)
class Evidence:
    hits: Sequence[Hit] = ()  # for the writer, best first
    found: Sequence[Hit] = ()  # all that was found, read or not
    is_fixed: bool = False  # someone chose the hits, so they are all read, whatever the budget
    may_drop: bool = False  # though they are fixed, the method `auto` may leave some out
    parts: Sequence[Sequence[Hit]] = ()  # of a summary, each for a prompt of its own
    captions: Sequence[str] = ()  # which of the hits each photo shows
    computed: Computed | None = None
    seen: Seen | None = None
    steps: Sequence[Step] = ()
    notes: Sequence[str] = ()
    failures: Sequence[str] = ()  # why a query gave no result, which a refusal passes on
    # Whether a hit is to be kept out, as a few rows are of a table that is asked about whole.
    misleads: Callable[[Hit], bool] = lambda _: False
    # What the research loop's own questions worked out. Those are the LLM's words, and no premise.
    partial_results: Mapping[str, Computed] = field(default_factory=dict)


class Call(Protocol):
    """A tool with its arguments."""

    def run(self, scope: Scope) -> Evidence: ...


def combined(results: Sequence[Evidence]) -> Evidence:
    """Join what several calls gave. Their hits take turns, so that each search gets its share."""
    if len(results) == 1:
        return results[0]

    def misleads(hit: Hit) -> bool:
        return any(each.misleads(hit) for each in results)

    return Evidence(
        hits=[hit for hit in in_turns(each.hits for each in results) if not misleads(hit)],
        found=in_turns(each.found for each in results),
        is_fixed=any(each.is_fixed for each in results),
        captions=[caption for each in results for caption in each.captions],
        computed=next((each.computed for each in results if each.computed), None),
        seen=next((each.seen for each in results if each.seen), None),
        steps=[step for each in results for step in each.steps],
        notes=[note for each in results for note in each.notes],
        failures=[failure for each in results for failure in each.failures],
        misleads=misleads,
    )


def in_turns(rankings: Iterable[Sequence[Hit]]) -> list[Hit]:
    """Take the best of each ranking, then the second of each, and no passage twice."""
    return distinct(hit for rank in zip_longest(*rankings) for hit in rank if hit)


def distinct(hits: Iterable[Hit]) -> list[Hit]:
    """Keep the first hit of each passage."""
    first: dict[str, Hit] = {}
    for hit in hits:
        first.setdefault(hit.id, hit)
    return [*first.values()]
