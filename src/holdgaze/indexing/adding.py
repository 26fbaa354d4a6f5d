"""Documents that are no files: a string or bytes under an id, which no folder's sync touches.

The index keeps their content, so that a rebuild can read them again.
"""

import hashlib
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from tempfile import TemporaryDirectory

from holdgaze import readers
from holdgaze.core.errors import InputError
from holdgaze.core.filters import Metadata, checked_metadata
from holdgaze.core.records import FileReport
from holdgaze.core.settings import Settings
from holdgaze.core.words import valid_unicode
from holdgaze.indexing.embedding import new_manifest, require_same_embedders
from holdgaze.indexing.preparing import content_of, prepare
from holdgaze.indexing.recipe import Recipes
from holdgaze.indexing.reconcile import report
from holdgaze.indexing.writer import Writer
from holdgaze.readers.own import OwnReaders
from holdgaze.store import Content, FileRecord, Manifest, Store

_ID_CHARACTERS = 1000
# A worker process takes longer to start than these take to read.
_IN_PROCESS: OwnReaders = {".txt": readers.read, ".md": partial(readers.read, confined=True)}


def add(
    store: Store,
    id: str,
    content: str | bytes,
    metadata: Metadata,
    type: str | None,
    settings: Settings,
    own: OwnReaders,
) -> FileReport:
    """What can't be read raises, and leaves any earlier document of that id as it was."""
    _require_id(id)
    if not isinstance(content, str | bytes):
        raise InputError(f"The content of {id} is neither a string nor bytes. Give one of them.")
    metadata = checked_metadata(metadata)
    if taken := [key for key in metadata if key.lower() in ("modified", "path")]:
        raise InputError(
            f"Filters know `{taken[0]}` as the document's own. Name that key otherwise."
        )
    source = valid_unicode(content).encode() if isinstance(content, str) else content
    record = FileRecord(
        id,
        root="",
        digest=hashlib.sha256(source).hexdigest(),
        modified=time.time(),
        metadata=metadata,
        added_as=_suffix(id, type, own, is_text=isinstance(content, str)),
    )
    manifest = store.manifest() or new_manifest(settings)
    with store.writing():
        if store.manifest() is None:
            store.create(manifest, afresh=False)
        manifest = store.manifest() or manifest  # another writer may have come first
        require_same_embedders(manifest, settings)
        before = store.file(id)
        read = _read(record, source, before, manifest, settings, own)
        if not read.entries:
            raise InputError(f"{id} was not added. {read.record.reason}")
        if (change := report(read.record, before)).status != "unchanged":
            writer = Writer(store, manifest)
            writer.add(read, replacing=before)
            writer.finish_one()
        return change


def read_again(
    store: Store, records: Iterable[FileRecord], settings: Settings, own: OwnReaders
) -> list[FileReport]:
    """After a rebuild, from the content that the index kept."""
    manifest, reports = store.manifest(), []
    assert manifest
    writer = Writer(store, manifest)
    for record in records:
        afresh = replace(record, status="added", reason=None)
        read = _read(afresh, store.source(record.path), record, manifest, settings, own)
        writer.add(
            read if read.entries else read._replace(record=replace(read.record, status="failed"))
        )
        reports.append(report(read.record, record))
    writer.finish()
    return reports


def _read(
    record: FileRecord,
    source: bytes,
    before: FileRecord | None,
    manifest: Manifest,
    settings: Settings,
    own: OwnReaders,
) -> Content:
    with TemporaryDirectory(prefix="holdgaze-") as folder:
        file = Path(folder, f"document{record.added_as}")
        file.write_bytes(source)
        recipe = Recipes(settings, (), manifest, own).for_file(file, "", before, is_foreign=True)
        record = replace(record, recipe=recipe)
        if reason := None if recipe["reader"] == "own" else readers.refusal(file):
            return Content(replace(record, status="skipped", reason=reason), source=source)
        (prepared,) = prepare([(file, record)], settings, manifest, {**_IN_PROCESS, **own})
    return content_of(prepared)._replace(source=source)


def _require_id(id: str) -> None:
    if not (isinstance(id, str) and id.strip() and id.isprintable() and len(id) <= _ID_CHARACTERS):
        raise InputError(
            f"{id!r:.60} is no id. Give one line of up to {_ID_CHARACTERS:,} characters."
        )
    if id.startswith("/") or PureWindowsPath(id).is_absolute():
        raise InputError(f"The id {id} could be a file's path. Give one that isn't absolute.")


def _suffix(id: str, type: str | None, own: OwnReaders, *, is_text: bool) -> str:
    """A string under the id `report.pdf` is that file's text, not the file."""
    suffix = f".{str(type).lstrip('.')}".lower() if type else PurePosixPath(id).suffix.lower()
    file = Path(f"document{suffix}")
    if is_text and not type and not (readers.is_all_text(file) or suffix in own):
        return ".txt"
    if not (suffix in own or (suffix[1:].isalnum() and readers.reader_for(file))):
        raise InputError(
            f"There is no reader for {type or id}. Say what it holds, as in type='pdf'."
        )
    return suffix
