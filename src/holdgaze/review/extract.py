"""A table from many documents: a row for each, and a column for each question."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from holdgaze.answer.records import Budget
from holdgaze.answer.select import select
from holdgaze.core.errors import HoldgazeError, InputError
from holdgaze.core.progress import Progress
from holdgaze.core.quotes import Quote
from holdgaze.core.records import Citation
from holdgaze.core.stopping import stop_if_asked
from holdgaze.core.words import valid_unicode
from holdgaze.models import hardware
from holdgaze.models.chat.protocol import ChatModel
from holdgaze.review.cells import written_cell
from holdgaze.review.records import Cell, Row
from holdgaze.search.origins import hits_at
from holdgaze.store import FileRecord, Store, cells, file_id, sources
from holdgaze.tools.evidence import Evidence, Scope, combined
from holdgaze.tools.search import Search

MAX_COLUMNS, MAX_QUESTION_CHARACTERS = 50, 1000
COLUMNS_A_PREFILL = 4  # more would leave each too small a share of the budget
_NAMED = 5
_VERSION = 2  # raise it when a cell is found another way, so that kept ones are found again


def checked_columns(columns: Mapping[str, str]) -> dict[str, str]:
    if not (isinstance(columns, Mapping) and 0 < len(columns) <= MAX_COLUMNS):
        raise InputError(f"Give 1 to {MAX_COLUMNS} columns, each a name and its question.")
    for name, question in columns.items():
        if not all(isinstance(each, str) and each.strip() for each in (name, question)):
            raise InputError(f"The column {name!r:.60} needs both a name and a question.")
        if len(name + question) > MAX_QUESTION_CHARACTERS:
            raise InputError(
                f"The column {name:.60} is over {MAX_QUESTION_CHARACTERS:,} characters."
            )
    return {valid_unicode(name): valid_unicode(asked).strip() for name, asked in columns.items()}


def extracted_rows(
    whole: Store, scope: Scope, columns: Mapping[str, str], progress: Progress, notes: list[str]
) -> Iterator[Row]:
    """Yield each document's row. Cells are kept in `whole`, until their document changes."""
    if not (llm := scope.models.chat):
        raise InputError("extract needs an LLM that follows instructions. Choose another --model.")
    keys = {question: _key(question, llm, scope) for question in columns.values()}
    records = [record for record in scope.store.files().values() if record.passages]
    for done, record in enumerate(records):
        progress("Extracting", done, len(records))
        stop_if_asked()
        kept = cells.read(whole, record.path)
        found = {asked: _restored(whole, kept[key]) for asked, key in keys.items() if key in kept}
        lacking = [question for question in keys if question not in found]
        for start in range(0, len(lacking), COLUMNS_A_PREFILL):
            with hardware.device_lock():
                new = _cells(whole, scope, record, lacking[start : start + COLUMNS_A_PREFILL], llm)
            try:
                cells.keep(
                    whole, record, {keys[asked]: _stored(cell) for asked, cell in new.items()}
                )
            except HoldgazeError as error:
                notes.append(f"Some cells were not kept, so a later run finds them again. {error}")
            found |= new
        yield Row(record.path, {name: _marked(whole, found[q]) for name, q in columns.items()})


def notes_on(store: Store) -> list[str]:
    """Name the files that have no row."""
    unread = [
        record.path.rpartition("/")[2]
        for record in store.files().values()
        if record.status in ("skipped", "failed")
    ]
    more = f" and {len(unread) - _NAMED:,} more" if len(unread) > _NAMED else ""
    if unread:
        return [
            f"These could not be read, so they have no row: {', '.join(unread[:_NAMED])}{more}."
        ]
    return [] if store.count() else ["No document passes the filter."]


def _cells(
    whole: Store, scope: Scope, record: FileRecord, questions: Sequence[str], llm: ChatModel
) -> dict[str, Cell]:
    """Put the best passages for all the questions in one prompt, which the engine reads once."""
    own = Scope(whole, scope.models)
    results = [Search(question, [record.path]).run(own) for question in questions]
    opening = Evidence(hits_at(whole, [f"{file_id(record.path)}-0"]))  # with its parties and date
    room = llm.profile.evidence_tokens(scope.models.settings.context_tokens)
    (selection,) = select(whole, combined([*results, opening]), Budget(room, llm.count_tokens))
    passages = [hit for hit in selection.passages if hit.text]
    return {question: written_cell(question, passages, llm, scope.models) for question in questions}


def _key(question: str, llm: ChatModel, scope: Scope) -> str:
    settings = scope.models.settings
    chosen = settings.model_dump(include={"context_tokens", "instructions", "reranker", "verifier"})
    recipe = _VERSION, question, llm.name, sorted(chosen.items())
    return hashlib.sha256(ascii(recipe).encode()).hexdigest()[:20]


def _stored(cell: Cell) -> dict[str, Any]:
    quotes = [(each.id, each.quote, each.support) for each in cell.citations]
    return {"value": cell.value, "quotes": quotes}


def _restored(store: Store, stored: Mapping[str, Any]) -> Cell:
    hits = {hit.id: hit for hit in hits_at(store, [id for id, _, _ in stored["quotes"]])}
    citations = [
        Quote(hit, start := hit.text.find(quote), start + len(quote)).citation(0, support)
        for id, quote, support in stored["quotes"]
        if (hit := hits.get(id))
    ]
    return Cell(stored["value"], citations)


def _marked(store: Store, cell: Cell) -> Cell:
    """Number its citations from 1, and leave out what depends on the search that found them."""
    citations: list[Citation] = [
        replace(each, n=n, score=1, signals={}, chain=())
        for n, each in enumerate(cell.citations, 1)
    ]
    return Cell(cell.value, sources.marked_stale(store, citations))
