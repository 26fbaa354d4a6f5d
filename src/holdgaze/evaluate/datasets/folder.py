"""Our own layout: a folder with corpus.jsonl and questions.jsonl, or such questions alone."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import AliasChoices, Field

from holdgaze.errors import InputError
from holdgaze.evaluate.datasets.rows import json_file, json_lines, read_corpus
from holdgaze.evaluate.datasets.types import Contents, Question, Row, Strings, Words


class _Question(Row):
    id: str = ""
    question: Words
    answers: Strings | None = Field(None, validation_alias=AliasChoices("answers", "answer"))
    image: str = ""
    gold: Strings = []
    distractors: Strings = []


class _Description(Row):
    metric: Literal["vqa", "contains", "f1", "anls"] = "f1"


def read(folder: Path) -> Contents:
    about = folder / "dataset.json"
    description = json_file(about, _Description) if about.is_file() else _Description()
    corpus = read_corpus(folder / "corpus.jsonl")
    return Contents(_questions(folder / "questions.jsonl"), corpus, description.metric)


def read_questions(file: Path) -> Contents:
    return Contents(_questions(file), {}, "f1")


def _questions(file: Path) -> Iterator[tuple[str, Question]]:
    for number, (place, row) in enumerate(json_lines(file, _Question), 1):
        if row.answers is None and not row.gold:
            raise InputError(f"{place}: `answers` is missing. Add it; [] means unanswerable.")
        yield place, Question(id=row.id or str(number), **row.model_dump(exclude={"id"}))
