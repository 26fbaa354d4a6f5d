"""Which document a hit is from. A contract's clause rarely names its parties; its file does."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import PurePosixPath
from textwrap import shorten

from holdgaze.core import entities
from holdgaze.core.front_matter import FRONT_MATTER_AT
from holdgaze.core.records import TITLE_SEPARATOR, Hit, Origin, Passage, values_of
from holdgaze.core.sentences import is_row, sentences
from holdgaze.core.words import terms
from holdgaze.search.names import name_terms
from holdgaze.store import FileRecord, Store, file_id

_SUBJECT_CHARACTERS = 200


def with_origins(store: Store, hits: Sequence[Hit]) -> list[Hit]:
    """A data set's items are no files, and have no origin but their titles."""
    paths = {hit.path for hit in hits if not hit.origin.name}
    records = [record for record in store.files_at(paths) if record.is_document]
    firsts = store.entries(f"{file_id(each.path)}-0" for each in records) if records else []
    openings = {entry.passage.path: entry.passage for entry in firsts}
    origins = {each.path: _origin(each, openings.get(each.path)) for each in records}
    metadata = {each.path: each.metadata for each in records}
    return [
        replace(hit, origin=origins[hit.path], metadata=deepcopy(metadata[hit.path]))
        if hit.path in origins
        else hit
        for hit in hits
    ]


def hits_at(store: Store, ids: Sequence[str]) -> list[Hit]:
    """Load the passages that have these ids, each with its origin."""
    entries = store.entries(ids) if ids else []
    return with_origins(store, [Hit(**values_of(entry.passage), score=1) for entry in entries])


def _origin(record: FileRecord, opening: Passage | None) -> Origin:
    file, subject = PurePosixPath(record.path), _subject(record, opening)
    named = terms(" ".join(map(entities.key, entities.names(subject))).replace("_", " "))
    words = name_terms(record.path, record.root).union(named)
    telling = frozenset(word for word in words if len(word.encode()) > 2)  # not "a" or "of"
    stamp = record.stamp.partition(" ")[0]  # without its attachments'
    title, date = record.shown_title, record.date
    return Origin(file.name, opening, subject, title, date, telling, stamp, record.digest)


def _subject(record: FileRecord, opening: Passage | None) -> str:
    """Give its front matter's title, or the first of two sentences that names anything."""
    if not opening or TITLE_SEPARATOR in opening.title:  # under a sub-heading it is about less
        return ""
    body = opening.text.removeprefix(opening.title)
    if record.metadata and opening.span and opening.span[0] == FRONT_MATTER_AT:
        if title := str(record.metadata.get("title", "")):
            return shorten(title, _SUBJECT_CHARACTERS, placeholder="…")
        body = opening.text.partition("\n\n")[2]
    first = sentences(body)[:2]
    naming = (each for each in first if not is_row(each) and any(entities.names(each)))
    return shorten(next(naming, ""), _SUBJECT_CHARACTERS, placeholder="…")
