"""Loading a data set in any of its formats. Every fault is found before a model loads."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from holdgaze.core.errors import InputError
from holdgaze.evaluate.datasets import folder, page_sets, photo_sets, sheet, text_sets
from holdgaze.evaluate.datasets.picture_files import PictureFiles
from holdgaze.evaluate.datasets.rows import read_corpus, require_picture_file
from holdgaze.evaluate.datasets.types import Contents, CorpusItem, Dataset, Question
from holdgaze.indexing import changes
from holdgaze.readers.text import decode

__all__ = ["CorpusItem", "Dataset", "Question", "load_dataset"]

_Reader = Callable[[Path], Contents]
# A format is known by a key that only it has. The first that is found wins.
_JSON: dict[str, _Reader] = {
    "paragraphs": text_sets.squad,
    "questionId": page_sets.docvqa,
    "data_subtype": photo_sets.okvqa,
    "_id": text_sets.hotpotqa,
    "question_id": photo_sets.aokvqa,
    "choices": page_sets.scienceqa,
}
# These judge passages that their corpus may lack.
_MAY_LACK_GOLD = (text_sets.hotpotqa, text_sets.beir)


def load_dataset(
    path: Path, *, limit: int | None = None, images: Path | None = None, corpus: Path | None = None
) -> Dataset:
    """The first `limit` questions. Every row is checked, but only their pictures need exist."""
    reader, path = _reader(path)
    contents = reader(path)
    rows = list(contents.questions)
    if not rows:
        raise InputError(f"{path} holds no questions. Add some.")
    passages = contents.corpus | (read_corpus(corpus) if corpus else {})
    if reader is text_sets.beir and not passages:
        raise InputError(f"{path / 'corpus.jsonl'} does not exist. Add it, or give --corpus.")
    more_gold = defaultdict(list)
    for item in passages.values():
        for id in item.gold_for:
            more_gold[id].append(item.id)

    if unknown := more_gold.keys() - {question.id for _, question in rows}:
        raise InputError(
            f"The passage {more_gold[min(unknown)][0]!r} is `gold_for` {min(unknown)!r}, which is "
            f"no question of {path}. Correct it."
        )

    digest = hashlib.sha256()
    for item in passages.values():
        digest.update(item.model_dump_json(exclude={"image"}).encode())
        digest.update(Path(item.image).read_bytes() if item.image else b"")
    for file in sorted(contents.files.rglob("*")) if contents.files else ():
        digest.update(f"{file.name} {file.is_file() and changes.digest(file)}".encode())
    pictures = PictureFiles(images or (path if path.is_dir() else path.parent))
    questions: dict[str, Question] = {}
    for number, (place, question) in enumerate(rows):
        if question.id in questions:
            raise InputError(f"{place}: the id {question.id!r} is used twice. Make it unique.")
        missing = [id for id in question.gold + question.distractors if id not in passages]
        if passages and missing and reader not in _MAY_LACK_GOLD:
            raise InputError(f"{place}: {missing[0]!r} is not an id in the corpus. Correct it.")
        digest.update(ascii(question).encode())
        if question.history or question.under:
            digest.update(ascii([question.history, question.under]).encode())
        if question.image and (limit is None or number < limit):
            question = replace(question, image=str(pictures.find(question.image, place)))
            require_picture_file(Path(question.image), place)
        questions[question.id] = replace(question, gold=more_gold.get(question.id, question.gold))
    asked = list(questions.values())[:limit]
    photos = any(question.image for question in questions.values())
    return Dataset(
        path.resolve().name,
        passages,
        asked,
        contents.metric or "f1",
        digest.hexdigest(),
        photos,
        None if passages else contents.files,
        bool(contents.metric),
    )


def _reader(path: Path) -> tuple[_Reader, Path]:
    """And what it should read: a folder with one published file stands for that file."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        if (path / "questions.jsonl").is_file():
            return folder.read, path
        if (path / "queries.jsonl").is_file():
            return text_sets.beir, path
        files = [
            file
            for file in path.iterdir()
            if file.suffix.lower() in (".json", ".jsonl", ".csv", ".tsv")
            and not file.name.endswith(("_annotations.json", "corpus.jsonl", "dataset.json"))
        ]
        if len(files) != 1:
            raise InputError(
                f"{path / 'questions.jsonl'} does not exist. Give a folder with corpus.jsonl and "
                "questions.jsonl, or a file of questions."
            )
        (path,) = files

    suffix = path.suffix.lower()
    if suffix not in (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt"):
        raise InputError(f"{path} is not CSV, JSON or JSON Lines. Save it as CSV.")
    opening = decode(path).text[:1_000_000]
    if suffix in (".csv", ".tsv", ".txt"):
        return photo_sets.evqa if "dataset_image_ids" in opening[:1000] else sheet.read, path
    keys = set(re.findall(r'"(\w+)"\s*:', opening))
    if suffix != ".json":
        return photo_sets.infoseek if "data_id" in keys else folder.read_questions, path
    if known := [reader for key, reader in _JSON.items() if key in keys]:
        return known[0], path
    if not opening.lstrip().startswith("["):
        raise InputError(
            f"{path} is not a file of SQuAD, HotpotQA, OK-VQA, A-OKVQA, ScienceQA or DocVQA. "
            "Save your own questions as CSV, JSON Lines or a JSON list."
        )
    return folder.read_questions, path
