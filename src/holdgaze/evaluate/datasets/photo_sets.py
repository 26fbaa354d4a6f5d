"""The native files of OK-VQA, A-OKVQA, E-VQA and InfoSeek, which name their photos by id."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ValidationError

from holdgaze.core.errors import InputError
from holdgaze.evaluate.datasets.rows import json_file, json_lines, refusal
from holdgaze.evaluate.datasets.types import Contents, CorpusItem, Question, Row, Words
from holdgaze.readers.delimited import numbered_rows


class _CocoQuestion(Row):
    question_id: str
    image_id: int
    question: Words


class _OkVqa(Row):
    data_subtype: str = ""
    questions: list[_CocoQuestion]


class _OkVqaAnswer(Row):
    answer: str


class _OkVqaAnnotation(Row):
    question_id: str
    answers: list[_OkVqaAnswer]


class _OkVqaAnnotations(Row):
    annotations: list[_OkVqaAnnotation]


def okvqa(file: Path) -> Contents:
    """The answers are in mscoco_SPLIT_annotations.json, beside the questions."""
    content = json_file(file, _OkVqa)
    beside = file.with_name(f"mscoco_{content.data_subtype}_annotations.json")
    annotations = json_file(beside, _OkVqaAnnotations).annotations if beside.is_file() else []
    answers = {row.question_id: [each.answer for each in row.answers] for row in annotations}

    def questions() -> Iterator[tuple[str, Question]]:
        for row in content.questions:
            id = row.question_id
            if answers and id not in answers:
                raise InputError(f"{beside} has no answers for question {id}. Add them.")
            yield (
                f"{file}, question {id}",
                Question(
                    id=id,
                    question=row.question,
                    answers=answers.get(id),
                    image=f"{row.image_id:012}",
                ),
            )

    return Contents(questions(), {}, "vqa")


class _AOkVqa(_CocoQuestion):
    direct_answers: list[str] | None = None
    rationales: list[str] = []


def aokvqa(file: Path) -> Contents:
    """The direct-answer task. A question's rationales, joined, are its gold passage."""
    rows = json_file(file, list[_AOkVqa])
    corpus = {
        row.question_id: CorpusItem(id=row.question_id, text=" ".join(row.rationales))
        for row in rows
        if row.rationales
    }
    questions = (
        Question(
            id=row.question_id,
            question=row.question,
            answers=row.direct_answers,
            image=f"{row.image_id:012}",
            gold=[row.question_id] if row.rationales else [],
        )
        for row in rows
    )
    return Contents(((f"{file}, question {each.id}", each) for each in questions), corpus, "aokvqa")


class _EVqa(Row):
    wikipedia_title: str
    question: Words
    answer: Words
    evidence: str
    dataset_image_ids: Words


def evqa(file: Path) -> Contents:
    """A row is asked about the first of its photos. Its evidence is its gold passage."""
    corpus: dict[str, CorpusItem] = {}

    def questions() -> Iterator[tuple[str, Question]]:
        rows = ((line, cells) for line, cells in numbered_rows(file) if any(cells))
        _, header = next(rows)
        for number, (line, cells) in enumerate(rows, 1):
            place, id = f"{file}, line {line}", str(number)
            if len(cells) != len(header):
                raise InputError(
                    f"{place}: it has {len(cells)} cells, and the header {len(header)}. Correct it."
                )
            try:
                row = _EVqa.model_validate(dict(zip(header, cells, strict=True)))
            except ValidationError as error:
                raise refusal(place, error) from error
            if evidence := _alternatives(row.evidence):
                title = ", ".join(_alternatives(row.wikipedia_title))
                corpus[id] = CorpusItem(id=id, title=title, text="\n".join(evidence))
            yield (
                place,
                Question(
                    id=id,
                    question=row.question,
                    answers=_alternatives(row.answer),
                    image=row.dataset_image_ids.split("|")[0].strip(),
                    gold=[id] if evidence else [],
                ),
            )

    return Contents(questions(), corpus, "evqa")


def _alternatives(cell: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, cell.split("|")))))


class _Number(Row):
    range: tuple[float, float]


def _unwrapped(value: Any) -> Any:
    """The validation file puts a number's range in a list; the human-written one does not."""
    return value[0] if isinstance(value, list) and value and isinstance(value[0], dict) else value


class _InfoSeek(Row):
    data_id: str
    image_id: Words
    question: Words
    answer_eval: Annotated[_Number | list[str] | None, BeforeValidator(_unwrapped)] = None
    data_split: str = ""


def infoseek(file: Path) -> Contents:
    def questions() -> Iterator[tuple[str, Question]]:
        for place, row in json_lines(file, _InfoSeek):
            answers, bounds = row.answer_eval, None
            if isinstance(answers, _Number):
                bounds = min(answers.range), max(answers.range)
                answers = ["{:g} to {:g}".format(*bounds)]
            yield (
                place,
                Question(
                    id=row.data_id,
                    question=row.question,
                    answers=answers,
                    image=row.image_id,
                    bounds=bounds,
                    split=row.data_split,
                ),
            )

    return Contents(questions(), {}, "infoseek")
