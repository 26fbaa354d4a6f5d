"""A model-labelled question set from the user's own index.

A question is made unanswerable by leaving its passage out of the set's corpus. So that label rests
on no model's opinion, least of all the verifier's, which `calibrate` is to be judged by.
"""

import json
import random
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from holdgaze.answer.decide import Response
from holdgaze.answer.records import Plan
from holdgaze.core.errors import HoldgazeError, InputError
from holdgaze.core.progress import Progress
from holdgaze.core.prompt import Kind, Segment
from holdgaze.core.records import Hit, Passage, values_of
from holdgaze.core.sentences import sentences
from holdgaze.core.settings import DEFAULT_THRESHOLD, Settings, override
from holdgaze.core.words import stems, terms
from holdgaze.evaluate.metrics import contains
from holdgaze.methods import METHODS
from holdgaze.methods.generation import Generation
from holdgaze.methods.writer import MethodDraft
from holdgaze.models.bundle import Models
from holdgaze.models.generator import Skill
from holdgaze.store import Store
from holdgaze.tools.evidence import Evidence

_MOST_PASSAGES = 2000  # the set's corpus is embedded again by each run
_UNANSWERABLE = 0.2
_TRIES = 4  # sentences for each question that is wanted
_LONGEST_ANSWER = 10  # words
_ASK = "Generate a question about the following passage.\n\n{}"
_ASK_AN_LLM = (
    "{}\n\nWrite one question that this answers in a few words, in its language. The question "
    "must name its subject, and make sense without the text. Reply with the question alone."
)
_ABOUT_THE_TEXT = re.compile(r"\b(passage|text|article|sentence|author|following|this)\b", re.I)


def write_questions(
    out: Path, settings: Settings, count: int, progress: Progress
) -> dict[str, Any]:
    """Write the set in the folder `out`, and return what it holds."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} is there already. Give --out a new or empty folder.")
    store = Store(settings.index)
    store.required_manifest()
    passages = _sample(store)
    held_out = passages[: round(_UNANSWERABLE * min(count, len(passages)))]
    corpus = passages[len(held_out) :]
    settings = override(settings, style="phrase")

    rows: dict[str, dict[str, Any]] = {}
    models = set()
    for sources, wanted in ((held_out, round(_UNANSWERABLE * count)), (corpus, count)):
        for _, (passage, sentence) in zip(
            range(_TRIES * wanted), _sentences(sources), strict=False
        ):
            if len(rows) >= wanted:
                break
            progress("Writing questions", len(rows), count)
            if not (labelled := _label(passage, sentence, settings)):
                continue
            question, answer, model = labelled
            row = {"question": question, "answers": [answer], "gold": [passage.id]}
            if sources is held_out:
                if any(contains(other.text, [answer]) for other in corpus):
                    continue
                row = {"question": question, "answers": []}
            rows.setdefault(question.lower(), row)
            models.add(model)
    if not rows:
        raise HoldgazeError(
            "No question that the model wrote could be answered from its passage. "
            "Index more prose, or choose a larger --model."
        )

    questions = list(rows.values())
    random.Random(0).shuffle(questions)  # so that --limit takes both kinds
    items = (
        {"id": each.id, "title": each.title, "text": _body(each), "path": each.path}
        for each in corpus
    )
    about = {"metric": "f1", "labels": "model-labelled", "models": sorted(models)}
    out.mkdir(parents=True, exist_ok=True)
    _write(out / "corpus.jsonl", list(items))
    _write(out / "questions.jsonl", [{"id": str(n)} | row for n, row in enumerate(questions, 1)])
    _write(out / "dataset.json", [about])
    unanswerable = sum(not row["answers"] for row in questions)
    return about | {"questions": len(rows), "unanswerable": unanswerable, "passages": len(corpus)}


def _sample(store: Store) -> list[Passage]:
    """In a seeded shuffle."""
    seeded = random.Random(0)
    paths = [path for path, record in store.files().items() if record.passages]
    contents = store.contents(seeded.sample(paths, min(len(paths), _MOST_PASSAGES)))
    passages = [entry.passage for _, own in contents for entry in own if entry.passage.text]
    passages.sort(key=lambda passage: passage.text)
    return seeded.sample(passages, min(len(passages), _MOST_PASSAGES))


def _sentences(passages: Sequence[Passage]) -> Iterator[tuple[Passage, str]]:
    """One of each passage, then a second of each, and so on."""
    seeded = random.Random(0)
    each_own = []
    for passage in passages:
        usable = [each for each in sentences(_body(passage)) if 6 <= len(terms(each)) <= 80]
        each_own.append([(passage, each) for each in seeded.sample(usable, len(usable))])
    return (pair for one_of_each in zip_longest(*each_own) for pair in one_of_each if pair)


def _label(passage: Passage, sentence: str, settings: Settings) -> tuple[str, str, str] | None:
    """A question, its answer and their model, if the passage verifiably gives that answer."""
    text = f"{passage.title}\n{sentence}".strip()
    models = Models(settings)
    asking = _ASK_AN_LLM if models.llm.skill is Skill.INSTRUCTIONS else _ASK
    prompt = [Segment(Kind.INSTRUCTION, asking.format(text))]
    question = models.llm.reading(settings.picture_size).whole_reply(prompt, 48).strip('"“”')
    # One that shares no word with its source, or speaks of "the text", can't be searched for.
    if not re.fullmatch(r".+[?？؟]", question) or not stems(question) & stems(text):
        return None
    if _ABOUT_THE_TEXT.search(question):
        return None

    swap, hits = METHODS["swap"], [Hit(**values_of(passage), score=0.0)]
    generation = Generation(Plan.as_asked(question), hits, [swap], models, is_fixed=True)
    response = Response(
        generation.plan, Evidence(hits), [MethodDraft(generation, swap)], models, DEFAULT_THRESHOLD
    )
    answer = "".join(response.pieces()).rstrip(".")
    if len(terms(answer)) > _LONGEST_ANSWER or contains(question, [answer]):
        return None
    return (question, answer, generation.generator.name) if response.passes else None


def _body(passage: Passage) -> str:
    return passage.text.removeprefix(passage.title).strip()


def _write(file: Path, rows: Sequence[Any]) -> None:
    file.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")
