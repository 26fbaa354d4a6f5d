"""Which files and passages hold a question's answer."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from rapidfuzz import fuzz, process

from holdgaze.core.errors import InputError
from holdgaze.core.records import Excerpt, Hit
from holdgaze.core.words import fold
from holdgaze.evaluate.datasets import Question
from holdgaze.evaluate.metrics import contains, exact_match
from holdgaze.store import Store, narrowed

_SEARCHED = 30
_SLIP = 75  # percent alike


def evidence(
    question: Question,
    hits: Sequence[Hit | Excerpt],
    known: Collection[str],
    store: Store | None,
    *,
    whole_items: bool,
) -> tuple[bool | None, list[bool]]:
    """Whether it is among the `known` ids or paths, if that can be told, and which hits hold it.

    Unless `gold` names `whole_items` rather than files, the answer's words point out the passage.
    """
    gold, answers = question.gold, question.answers or []
    written = bool(store and not (gold and whole_items) and is_written(question, store))
    marks = [written and bool(contains(hit.text, answers)) for hit in hits]
    if not gold:
        return written if may_be_quoted(question) else None, marks
    return all(id in known for id in gold), [
        hit.path in gold and (mark or not written) for hit, mark in zip(hits, marks, strict=True)
    ]


def is_written(question: Question, store: Store) -> bool:
    """Tell whether a passage holds the answer's words: one of its gold, if it has any."""
    if not may_be_quoted(question):
        return False
    store, answers = narrowed(store, question.gold), question.answers or []
    ids = {id for each in set(answers) for id in store.match(each, _SEARCHED)}
    return any(contains(entry.passage.text, answers) for entry in store.entries(ids))


def may_be_quoted(question: Question) -> bool:
    is_yes_or_no = any(exact_match(each, ["yes", "no"]) for each in question.answers or ())
    return not (question.choices or question.bounds or is_yes_or_no)


def with_indexed_paths(
    questions: Sequence[Question], paths: Collection[str], unread: Collection[str] = ()
) -> list[Question]:
    """With the files' names as the index has them.

    One that it lacks stays, as not indexed, unless it looks like a slip in typing another's.
    """
    stems = {path: fold(PurePosixPath(path).stem) for path in paths}
    listed = ["/" + fold(path) for path in unread]
    folded = {path: "/" + fold(path) for path in paths}

    def indexed(name: str, question: Question) -> str:
        ending = "/" + fold(name.replace("\\", "/")).removeprefix("./").lstrip("/")
        found = [path for path, own in folded.items() if own.endswith(ending)] or [
            path  # typed with no extension
            for path, own in folded.items()
            if own.rpartition(".")[0].endswith(ending)
        ]
        if len(found) > 1:
            raise InputError(
                f"In question {question.id}, {name} could be {found[0]} or {found[1]}. "
                "Give more of its path."
            )
        if not (found or any(own.endswith(ending) for own in listed)):
            stem = PurePosixPath(ending).stem
            if like := process.extractOne(stem, stems, scorer=fuzz.ratio, score_cutoff=_SLIP):
                raise InputError(
                    f"In question {question.id}, no indexed file is called {name}. "
                    f"Correct it if you meant {like[2]}, or else index it."
                )
        return found[0] if found else name

    return [
        replace(
            each,
            gold=[indexed(name, each) for name in each.gold],
            distractors=[indexed(name, each) for name in each.distractors],
            under=each.under and indexed(each.under, each),
        )
        for each in questions
    ]
