"""The native files of ScienceQA and DocVQA."""

from collections.abc import Iterator
from pathlib import Path
from string import ascii_uppercase
from typing import Self

from pydantic import Field, model_validator

from holdgaze.evaluate.datasets.rows import json_file
from holdgaze.evaluate.datasets.types import Contents, CorpusItem, Question, Row, Words


class _Problem(Row):
    question: Words
    choices: list[str] = Field(min_length=2, max_length=len(ascii_uppercase))
    answer: int = Field(ge=0)
    hint: str = ""
    image: str = ""
    lecture: str = ""
    split: str = "test"

    @model_validator(mode="after")
    def _answer_is_a_choice(self) -> Self:
        if self.answer >= len(self.choices):
            raise ValueError(f"`answer` is {self.answer}, but the choices are counted from 0")
        return self


def scienceqa(file: Path) -> Contents:
    """The test split of problems.json, if it has one. A problem's lecture is its gold passage."""
    problems = json_file(file, dict[str, _Problem])
    lectures = dict.fromkeys(row.lecture for row in problems.values() if row.lecture.strip())
    ids = {lecture: f"lecture-{number}" for number, lecture in enumerate(lectures, 1)}
    tested = {id: row for id, row in problems.items() if row.split == "test"} or problems

    def questions() -> Iterator[tuple[str, Question]]:
        for id, row in tested.items():
            options = map("{}. {}".format, ascii_uppercase, row.choices)
            yield (
                f"{file}, problem {id}",
                Question(
                    id=id,
                    question="\n".join([row.hint, row.question, *options]).strip(),
                    answers=[ascii_uppercase[row.answer]],
                    choices=row.choices,
                    image=row.image and f"{id}/{row.image}",
                    gold=[ids[row.lecture]] if row.lecture in ids else [],
                ),
            )

    corpus = {id: CorpusItem(id=id, text=lecture) for lecture, id in ids.items()}
    return Contents(questions(), corpus, "choice")


class _DocQuestion(Row):
    questionid: str
    question: Words
    image: Words
    answers: list[str] | None = None


class _DocVqa(Row):
    data: list[_DocQuestion]


def docvqa(file: Path) -> Contents:
    questions = (
        Question(id=row.questionid, question=row.question, answers=row.answers, image=row.image)
        for row in json_file(file, _DocVqa).data
    )
    return Contents(((f"{file}, question {each.id}", each) for each in questions), {}, "anls")
