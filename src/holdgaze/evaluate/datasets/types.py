"""What every loader gives."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)


def _as_list(value: Any) -> list[Any]:
    return [each for each in (value if isinstance(value, list) else [value]) if each != ""]


Strings = Annotated[list[str], BeforeValidator(_as_list)]
Integers = Annotated[list[int], BeforeValidator(_as_list)]
Words = Annotated[str, StringConstraints(pattern=r"\S")]


class Row(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _as_people_write_it(cls, row: Any) -> Any:
        """Keys in any case, and null for a field that doesn't apply."""
        if not isinstance(row, dict):
            return row
        return {key.strip().lower(): value for key, value in row.items() if value is not None}


class CorpusItem(Row):
    id: str = Field(validation_alias=AliasChoices("id", "_id"))
    title: str = ""
    text: str
    image: str = ""
    path: str = Field("", exclude=True)  # the file that it is from, which only training looks at
    gold_for: Strings = []  # ids of questions, for formats that name no passages themselves


@dataclass(frozen=True, kw_only=True)
class Question:
    id: str
    question: str
    answers: list[str] | None  # None: not published. Empty: there is no answer
    image: str = ""
    gold: list[str] = field(default_factory=list)
    distractors: list[str] = field(default_factory=list)
    grades: dict[str, int] = field(default_factory=dict)  # of gold passages, where not all are 1
    choices: list[str] = field(default_factory=list)
    bounds: tuple[float, float] | None = None  # of a right number
    split: str = ""  # splits are scored apart, and joined by their harmonic mean
    # A run's digest is of a question's repr, so later fields stay out of that.
    history: list[tuple[str, str]] = field(default_factory=list, repr=False)
    under: str = field(default="", repr=False)  # the file that it is asked of
    # These say what is right, and where the evidence is. They can be corrected in mid-run.
    reference: str = field(default="", repr=False)  # a whole right answer
    verdict: str = field(default="", repr=False)  # yes or no
    unit: str = field(default="", repr=False)  # of a figure, such as million
    evidence: list[str] = field(default_factory=list, repr=False)  # that the prompt must hold
    pages: list[int] = field(default_factory=list, repr=False)  # of the gold file
    spans: list[tuple[int, int]] = field(default_factory=list, repr=False)  # its characters
    derivation: str = field(default="", repr=False)  # a formula over its figures

    def given(self, context: str) -> list[str]:
        """Its passages in the context `gold`, `noise` or `mixed`."""
        if context != "mixed":
            return self.gold if context == "gold" else self.distractors
        ids = self.gold + self.distractors
        random.Random(self.id).shuffle(ids)
        return ids


class Contents(NamedTuple):
    """A file's questions, each with its place for messages. Its corpus is whole once they are."""

    questions: Iterator[tuple[str, Question]]
    corpus: dict[str, CorpusItem]
    metric: str  # empty if the set names none
    files: Path | None = None  # a folder to index, in place of a corpus


@dataclass(frozen=True)
class Dataset:
    """Pictures have whole paths here. With no corpus, the user's index is searched."""

    name: str
    corpus: dict[str, CorpusItem]
    questions: list[Question]
    metric: str
    digest: str
    has_photos: bool  # in any question, also past the limit
    files: Path | None = None
    names_its_metric: bool = True
