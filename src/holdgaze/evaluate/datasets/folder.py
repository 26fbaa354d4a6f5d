"""Our own layout: a folder with questions.jsonl and corpus.jsonl or files/, or questions alone."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import AliasChoices, Field, field_validator

from holdgaze.core.errors import InputError
from holdgaze.core.history import turns
from holdgaze.evaluate.datasets.rows import json_file, json_lines, read_corpus
from holdgaze.evaluate.datasets.types import Contents, Integers, Question, Row, Strings, Words


class _Question(Row):
    id: str = ""
    question: Words
    answers: Strings | None = Field(None, validation_alias=AliasChoices("answers", "answer"))
    image: str = ""
    gold: Strings = []
    distractors: Strings = []
    history: list[tuple[str, str]] = []
    under: str = ""
    reference: str = ""
    verdict: Literal["", "yes", "no"] = ""
    unit: str = Field("", validation_alias=AliasChoices("unit", "scale"))
    evidence: Strings = []
    pages: Integers = Field([], validation_alias=AliasChoices("pages", "page"))
    spans: list[tuple[int, int]] = []
    derivation: str = ""

    @field_validator("verdict", mode="before")
    @classmethod
    def _in_any_case(cls, verdict: Any) -> Any:
        if isinstance(verdict, bool):
            return "yes" if verdict else "no"
        return verdict.strip(" .").lower() if isinstance(verdict, str) else verdict

    @field_validator("history", mode="before")
    @classmethod
    def _pairs_or_messages(cls, history: Any) -> Any:
        with suppress(InputError, TypeError):  # pydantic then names the fault and its line
            return turns(history)
        return history


class _Description(Row):
    metric: Literal["", "vqa", "aokvqa", "contains", "f1", "anls", "rouge-l", "value", "facts"] = ""


def read(folder: Path) -> Contents:
    about = folder / "dataset.json"
    description = json_file(about, _Description) if about.is_file() else _Description()
    questions, corpus = _questions(folder / "questions.jsonl"), folder / "corpus.jsonl"
    if (folder / "files").is_dir() and not corpus.exists():
        return Contents(questions, {}, description.metric, (folder / "files").resolve())
    return Contents(questions, read_corpus(corpus), description.metric)


def read_questions(file: Path) -> Contents:
    return Contents(_questions(file), {}, "")


def _questions(file: Path) -> Iterator[tuple[str, Question]]:
    for number, (place, row) in enumerate(json_lines(file, _Question), 1):
        if row.answers is None and not row.gold:
            raise InputError(f"{place}: `answers` is missing. Add it; [] means unanswerable.")
        yield place, Question(id=row.id or str(number), **row.model_dump(exclude={"id"}))
