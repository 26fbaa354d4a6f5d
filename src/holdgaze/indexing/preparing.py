"""From files to passages: the work that a cluster's workers take over."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from holdgaze.core.records import Document, Unread
from holdgaze.core.settings import Settings
from holdgaze.indexing import semantic
from holdgaze.indexing.chunking import PASSAGE_TOKENS, Chunker
from holdgaze.indexing.context_notes import NOTE_TOKENS, context_notes
from holdgaze.indexing.reading import read_all
from holdgaze.models import catalogue
from holdgaze.store import Entry, FileRecord, Manifest


class Prepared(NamedTuple):
    file: Path
    record: FileRecord
    document: Document | Unread  # without its blocks
    entries: Sequence[Entry] = ()


def prepare(
    files: Sequence[tuple[Path, FileRecord]], settings: Settings, manifest: Manifest
) -> Generator[Prepared, None, None]:
    """Each file read and cut by its record's recipe, and not yet embedded."""
    jobs = [(file, record.recipe.get("options", {})) for file, record in files]
    with closing(read_all(jobs, settings.read_timeout)) as documents:
        for (file, record), document in zip(files, documents, strict=True):
            if isinstance(document, Unread):
                yield Prepared(file, record, document)
            else:
                entries = _cut(document, record.recipe, settings, manifest.passage_encoder)
                yield Prepared(file, record, replace(document, blocks=[]), entries)


def _cut(document: Document, recipe: dict[str, Any], settings: Settings, model: str) -> list[Entry]:
    embedder = catalogue.text_embedder(model)
    window = embedder.window - (NOTE_TOKENS if recipe["contextual"] else 0)
    shifts = partial(semantic.shifts, embedder=model) if recipe["chunking"] == "semantic" else None
    chunker = Chunker(embedder.count_tokens, min(PASSAGE_TOKENS, window), shifts)
    passages = list(chunker.passages(document))
    notes = context_notes(passages, settings) if recipe["contextual"] else [""] * len(passages)
    return [Entry(passage, {}, note) for passage, note in zip(passages, notes, strict=True)]
