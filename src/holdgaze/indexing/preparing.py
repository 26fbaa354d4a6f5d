"""From files to passages: the work that a cluster's workers take over."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from holdgaze.core.dating import title_and_date
from holdgaze.core.records import Document, Unread
from holdgaze.core.settings import Settings
from holdgaze.indexing import semantic
from holdgaze.indexing.chunking import PASSAGE_TOKENS, Chunker
from holdgaze.indexing.context_notes import NOTE_TOKENS, context_notes
from holdgaze.indexing.reading import Workers
from holdgaze.models import catalogue, tesseract
from holdgaze.readers.own import OwnReaders
from holdgaze.readers.scan import ILLEGIBLE
from holdgaze.store import Content, Entry, FileRecord, Manifest


class Prepared(NamedTuple):
    file: Path
    record: FileRecord
    document: Document | Unread  # without its blocks
    entries: Sequence[Entry] = ()


def prepare(
    files: Sequence[tuple[Path, FileRecord]],
    settings: Settings,
    manifest: Manifest,
    workers: Workers,
    own: OwnReaders | None = None,
) -> Generator[Prepared, None, None]:
    """Each file read and cut by its record's recipe, and not yet embedded."""
    jobs = [(file, record.recipe.get("options", {})) for file, record in files]
    documents = workers.read_all(jobs, settings.read_timeout, own or {})
    for (file, record), document in zip(files, documents, strict=True):
        if isinstance(document, Unread):
            yield Prepared(file, record, document)
        else:
            entries = _cut(document, record.recipe, settings, manifest.passage_encoder)
            yield Prepared(file, record, replace(document, blocks=[]), entries)


def content_of(prepared: Prepared) -> Content:
    """As it is stored, with a record that says how the reading went."""
    _, record, document, entries = prepared
    if isinstance(document, Unread):
        return Content(replace(record, status=document.status, reason=document.reason))
    if ILLEGIBLE in (document.unread or ""):
        record = replace(record, ocr_languages=tesseract.installed())
    if not (entries or document.holds_files):
        reason = document.unread or "It holds no text."
        return Content(
            replace(record, status="skipped", reason=reason, recording=document.recording),
            tracks=document.tracks,
        )
    title, stated_date = title_and_date([e.passage for e in entries], record.recipe.get("reader"))
    record = replace(
        record,
        title=title or document.title,
        stated_date=stated_date,
        saved_date=document.saved_date,
        status="partial" if document.unread else "added",
        reason=document.unread or document.remark,
        passages=len(entries),
        recording=document.recording,
        metadata={**record.metadata, **document.metadata}
        if record.inside  # a message's sender is its own, and not that of the one it came with
        else {**document.metadata, **record.metadata},
        members=0 if document.holds_files else None,
    )
    return Content(record, entries, document.tracks, document.stored_tables)


def _cut(document: Document, recipe: dict[str, Any], settings: Settings, model: str) -> list[Entry]:
    embedder = catalogue.text_embedder(model)
    window = embedder.window - (NOTE_TOKENS if recipe["contextual"] else 0)
    shifts = partial(semantic.shifts, embedder=model) if recipe["chunking"] == "semantic" else None
    longest = min(recipe.get("chunk_tokens", PASSAGE_TOKENS), window)
    pieces = list(Chunker(embedder.count_tokens, longest, shifts).pieces(document))
    worth = [passage for passage, is_worth in pieces if is_worth]
    notes = iter(context_notes(worth, settings) if recipe["contextual"] else ())
    return [
        Entry(passage, {}, next(notes, "") if is_worth else "", is_embedded=not is_worth)
        for passage, is_worth in pieces
    ]
