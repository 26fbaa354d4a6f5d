"""Loading a data set. Every fault is named by file and line, before any model loads."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from holdgaze.errors import InputError
from holdgaze.readers.text import decode

Strings = Annotated[
    list[str], BeforeValidator(lambda value: value if isinstance(value, list) else [value])
]


class _Row(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _as_people_write_it(cls, row: Any) -> Any:
        """Keys in any case, and null for a field that doesn't apply."""
        if not isinstance(row, dict):
            return row
        return {key.strip().lower(): value for key, value in row.items() if value is not None}


class _Item(_Row):
    id: str
    image: str = ""


class CorpusItem(_Item):
    title: str = ""
    text: str


class Question(_Item):
    question: str = Field(pattern=r"\S")
    answers: Strings
    gold: Strings = []
    distractors: Strings = []


class _Description(_Row):
    metric: Literal["vqa", "contains", "f1"] = "f1"


@dataclass(frozen=True)
class Dataset:
    folder: Path
    corpus: dict[str, CorpusItem]
    questions: list[Question]
    metric: str
    digest: str


Row = TypeVar("Row", bound=_Row)
Item = TypeVar("Item", bound=_Item)


def load_dataset(folder: Path) -> Dataset:
    files = [folder / "corpus.jsonl", folder / "questions.jsonl"]
    for file in files:
        if not file.is_file():
            raise InputError(
                f"{file} does not exist. Give a folder with corpus.jsonl and questions.jsonl."
            )
    corpus = {item.id: item for _, item in _items(files[0], CorpusItem)}
    questions = []
    for place, question in _items(files[1], Question):
        if missing := [id for id in question.gold + question.distractors if id not in corpus]:
            raise InputError(f"{place}: {missing[0]!r} is not an id in corpus.jsonl. Correct it.")
        questions.append(question)
    if not questions:
        raise InputError(f"{files[1]} holds no questions. Add some, one a line.")
    about = folder / "dataset.json"
    description = (
        _parse(decode(about).text, _Description, str(about)) if about.is_file() else _Description()
    )
    digest = hashlib.sha256()
    for row in (*corpus.values(), *questions):
        digest.update(row.model_dump_json().encode())
        digest.update((folder / row.image).read_bytes() if row.image else b"")
    return Dataset(folder, corpus, questions, description.metric, digest.hexdigest())


def _items(file: Path, kind: type[Item]) -> Iterator[tuple[str, Item]]:
    seen: set[str] = set()
    for number, line in enumerate(decode(file).text.split("\n"), 1):
        if not line.strip():
            continue
        place = f"{file}, line {number}"
        item = _parse(line, kind, place)
        if item.id in seen:
            raise InputError(f"{place}: the id {item.id!r} is used twice. Make it unique.")
        if item.image and not (file.parent / item.image).is_file():
            raise InputError(
                f"{place}: there is no picture at {file.parent / item.image}. Check the path."
            )
        seen.add(item.id)
        yield place, item


def _parse(text: str, kind: type[Row], place: str) -> Row:
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        field = f"`{fault['loc'][0]}`: " if fault["loc"] else ""
        raise InputError(f"{place}: {field}{fault['msg']}. Correct it.") from error
