"""Documents that are no files: a string or bytes under an id, which no folder's sync touches.

The index keeps their content, so that a rebuild can read them again.
"""

import hashlib
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from tempfile import TemporaryDirectory, gettempdir

from holdgaze import readers
from holdgaze.core.errors import InputError
from holdgaze.core.filters import Metadata, checked_metadata
from holdgaze.core.paths import places_of
from holdgaze.core.records import FileReport
from holdgaze.core.settings import Settings
from holdgaze.core.words import valid_unicode
from holdgaze.core.writing import writing_to
from holdgaze.indexing.preparing import content_of, prepare
from holdgaze.indexing.recipe import Recipes
from holdgaze.indexing.reconcile import Reconciler, report
from holdgaze.indexing.writer import writing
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
        given_keys=[*metadata],
        added_as=_suffix(id, type, own, is_text=isinstance(content, str)),
    )
    with writing(store, settings) as (store, manifest):
        before = store.file(id)
        known = _with_members(store, before) if before else []
        run = Reconciler(store, manifest, settings, own, known, in_one_commit=True)
        with (
            closing(run.workers),
            _read(record, source, before, manifest, settings, own, run) as (file, read),
        ):
            if not (read.entries or read.record.members is not None):
                raise InputError(f"{id} was not added. {read.record.reason}")
            if before and report(read.record, before).status == "unchanged":
                read = read._replace(record=replace(read.record, modified=before.modified))
            run.add(file, read)
        if reason := run.stale.get(id):
            raise InputError(f"{id} was not added. {reason}")
        run.note_stale()
        run.writer.finish_one()
        return next(each for each in run.reports if each.path == id)


def add_each(
    store: Store, documents: Sequence[tuple[FileRecord, Path]], settings: Settings, own: OwnReaders
) -> list[FileReport]:
    """Add these files' content, in the caller's turn to write. What can't be read is reported."""
    manifest, unread = store.required_manifest(), []
    known = {each.path: each for each in store.files_at([record.path for record, _ in documents])}
    run = Reconciler(store, manifest, settings, own, [*known.values()])
    with closing(run.workers):
        for record, content in documents:
            record, before = replace(record, added_as=content.suffix), known.get(record.path)
            source = content.read_bytes()
            with _read(record, source, before, manifest, settings, own, run) as (file, read):
                if read.entries:
                    run.add(file, read)
                elif before:
                    unread.append(report(before, before, stale=read.record.reason))
                else:
                    unread.append(report(read.record, None))
    run.writer.commit()
    return run.reports + unread


def read_again(
    store: Store, documents: Iterable[Content], settings: Settings, own: OwnReaders
) -> list[FileReport]:
    """For a rebuild, from the content that the old index kept."""
    manifest = store.required_manifest()
    run = Reconciler(store, manifest, settings, own, known=())
    with closing(run.workers):
        for before, *_, source in documents:
            record = replace(before, status="added", reason=None, passages=0, members=None)
            with _read(record, source or b"", before, manifest, settings, own, run) as (file, read):
                run.add(file, read)
    run.writer.finish()
    return [
        replace(each, status="updated") if each.status == "added" else each for each in run.reports
    ]


def _with_members(store: Store, record: FileRecord) -> list[FileRecord]:
    others = store.files().values() if record.members else ()
    return [
        record,
        *(each for each in others if each.inside and record.path in places_of(each.path)),
    ]


@contextmanager
def _read(
    record: FileRecord,
    source: bytes,
    before: FileRecord | None,
    manifest: Manifest,
    settings: Settings,
    own: OwnReaders,
    run: Reconciler,
) -> Iterator[tuple[Path, Content]]:
    with ExitStack() as stack:
        with writing_to(gettempdir()):
            folder = stack.enter_context(TemporaryDirectory(prefix="holdgaze-"))
            (file := Path(folder, f"document{record.added_as}")).write_bytes(source)
        recipe = Recipes(settings, (), manifest, own).for_file(file, "", before, is_foreign=True)
        record = replace(record, recipe=recipe)
        if reason := None if recipe["reader"] == "own" else readers.refusal(file):
            yield file, Content(replace(record, status="skipped", reason=reason), source=source)
            return
        readers_here = {**_IN_PROCESS, **own}
        (prepared,) = prepare([(file, record)], settings, manifest, run.workers, readers_here)
        yield file, content_of(prepared)._replace(source=source)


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
