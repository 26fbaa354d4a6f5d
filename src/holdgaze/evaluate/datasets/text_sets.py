"""The native files of SQuAD, HotpotQA and BEIR."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pydantic import Field

from holdgaze.core.errors import InputError
from holdgaze.evaluate.datasets.rows import json_file, json_lines, read_corpus
from holdgaze.evaluate.datasets.types import Contents, CorpusItem, Question, Row, Words
from holdgaze.readers.text import decode


class _SquadAnswer(Row):
    text: str


class _SquadQuestion(Row):
    id: str
    question: Words
    answers: list[_SquadAnswer]


class _SquadParagraph(Row):
    context: str
    qas: list[_SquadQuestion]


class _SquadArticle(Row):
    title: str = ""
    paragraphs: list[_SquadParagraph]


class _Squad(Row):
    data: list[_SquadArticle]


def squad(file: Path) -> Contents:
    """An unanswerable question gets the paragraph that it was written against as a distractor."""
    corpus = {}
    questions = []
    for number, article in enumerate(json_file(file, _Squad).data):
        for at, paragraph in enumerate(article.paragraphs):
            id = f"{number}-{at}"
            title = article.title.replace("_", " ")
            corpus[id] = CorpusItem(id=id, title=title, text=paragraph.context)
            questions += [
                Question(
                    id=row.id,
                    question=row.question,
                    answers=[answer.text for answer in row.answers],
                    gold=[id] if row.answers else [],
                    distractors=[] if row.answers else [id],
                )
                for row in paragraph.qas
            ]
    return Contents(((f"{file}, question {each.id}", each) for each in questions), corpus, "f1")


class _Hotpot(Row):
    id: str = Field(alias="_id")
    question: Words
    answer: str | None = None
    supporting_facts: list[tuple[str, int]] = []
    context: list[tuple[str, list[str]]]


def hotpotqa(file: Path) -> Contents:
    """In the fullwiki files a question's context may lack its gold paragraphs, which stay gold."""
    rows = json_file(file, list[_Hotpot])
    corpus = {
        title: CorpusItem(id=title, title=title, text="".join(sentences))
        for row in rows
        for title, sentences in row.context
    }

    def questions() -> Iterator[tuple[str, Question]]:
        for row in rows:
            gold = list(dict.fromkeys(title for title, _ in row.supporting_facts))
            yield (
                f"{file}, question {row.id}",
                Question(
                    id=row.id,
                    question=row.question,
                    answers=None if row.answer is None else [row.answer],
                    gold=gold,
                    distractors=[title for title, _ in row.context if title not in gold],
                ),
            )

    return Contents(questions(), corpus, "hotpotqa")


class _Query(Row):
    id: str = Field(alias="_id")
    text: Words


def beir(folder: Path) -> Contents:
    """The queries that qrels/test.tsv judges, or else dev.tsv or train.tsv."""
    splits = [folder / "qrels" / f"{split}.tsv" for split in ("test", "dev", "train")]
    if not (judgements := next(filter(Path.is_file, splits), None)):
        raise InputError(f"{splits[0]} does not exist. A BEIR folder needs it.")
    grades = _grades(judgements)
    questions = (
        (
            place,
            Question(id=row.id, question=row.text, answers=None, gold=list(own), grades=own),
        )
        for place, row in json_lines(folder / "queries.jsonl", _Query)
        if (own := grades.get(row.id))
    )
    corpus = folder / "corpus.jsonl"
    return Contents(questions, read_corpus(corpus) if corpus.is_file() else {}, "f1")


def _grades(file: Path) -> dict[str, dict[str, int]]:
    """BEIR's three columns under a header, or TREC's four, whose second means nothing."""
    grades: dict[str, dict[str, int]] = defaultdict(dict)
    for number, line in enumerate(decode(file).text.split("\n"), 1):
        cells = [cell.strip() for cell in line.strip().split("\t" if "\t" in line else None)]
        if not any(cells) or cells[-1].lower() == "score":
            continue
        if len(cells) not in (3, 4) or not cells[-1].removeprefix("-").isdecimal():
            raise InputError(
                f"{file}, line {number}: it is not a query id, a corpus id and a whole-number "
                "score. Correct it."
            )
        if int(cells[-1]) > 0:
            grades[cells[0]][cells[-2]] = int(cells[-1])
    return grades
