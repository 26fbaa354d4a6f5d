"""Preparing and embedding files on Dask's workers. Only the caller writes to the index."""

import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from importlib.metadata import version
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

from holdgaze.core.errors import HoldgazeError, InputError, first_line, how_to_add
from holdgaze.core.records import Unread
from holdgaze.core.settings import Settings
from holdgaze.indexing.embedding import embed_each
from holdgaze.indexing.preparing import Prepared, prepare
from holdgaze.indexing.reading import Workers
from holdgaze.indexing.worker import VANISHED
from holdgaze.readers import is_all_text
from holdgaze.store import FileRecord, Manifest

Files: TypeAlias = Sequence[tuple[Path, FileRecord]]
_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60
_POLL_SECONDS = 0.2
# A task starts its own readers, so it should take seconds at least.
_TASK_FILES, _TASK_TEXT_BYTES = 256, 2**20
_TEXT_SHARE = 1 / 32  # a rough one, of the bytes of a photo, a PDF or an Office file
_TASKS_A_THREAD = 3  # under way at once, which bounds the results that wait for the writer


def prepare_on_cluster(
    files: Files, settings: Settings, manifest: Manifest
) -> Generator[Prepared, None, None]:
    """As `prepare`, but embedded, and in any order. Dask runs a lost worker's tasks again."""
    if not find_spec("distributed"):
        raise InputError(f"A cluster needs the extra holdgaze[cluster]. {how_to_add('cluster')}")
    import distributed

    writes_notes = any(record.recipe.get("contextual") for _, record in files)
    keys = {"api_key": None, "remote_key": settings.remote_key if writes_notes else None}
    shared = settings.model_copy(update=keys), manifest, version("holdgaze")
    with closing(_connect(str(settings.cluster))) as client:
        _await_a_worker(client)

        def room() -> int:
            return _TASKS_A_THREAD * max(sum(client.nthreads().values()), 1)

        batches = _batches(files, min(_TASK_FILES, -(-len(files) // room())))
        sent: dict[Any, Files] = {}

        def submit(batch: Files) -> Any:
            task = client.submit(_task, batch, *shared, pure=False)
            sent[task.key] = batch
            return task

        tasks = map(submit, batches)
        try:
            running = distributed.as_completed(islice(tasks, room()), loop=client.loop)
            while not running.is_empty():
                while not running.has_ready():  # with no worker left, Dask would wait for ever
                    _await_a_worker(client)
                    time.sleep(_POLL_SECONDS)
                finished = next(running)
                running.update(list(islice(tasks, max(room() - running.count(), 0))))
                prepared, unseen = finished.result()
                del sent[finished.key]
                yield from prepared
                yield from _deleted(unseen)
        except distributed.KilledWorker as error:
            (first, _), *others = sent[error.task]
            raise HoldgazeError(
                f"Every worker died that took {first} and the {len(others)} files after it. "
                "Give the workers more memory, or index those without --cluster."
            ) from error
        except (CancelledError, OSError) as error:
            raise HoldgazeError(
                f"The cluster failed ({first_line(error)[:200]}). Run it again to go on."
            ) from error


def _connect(address: str) -> Any:
    from distributed import Client

    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Give its address, as in tcp://HOST:8786."
        ) from error


def _await_a_worker(client: Any) -> None:
    try:
        client.wait_for_workers(1, _WORKER_SECONDS)
    except TimeoutError as error:
        address = client.scheduler.address
        raise InputError(f"The cluster has no workers. Run: dask worker {address}") from error


def _batches(files: Files, most: int) -> Iterator[Files]:
    start, size = 0, 0.0
    for end, (file, _) in enumerate(files, 1):
        with suppress(OSError):  # its reader will say what is wrong
            size += file.stat().st_size * (1 if is_all_text(file) else _TEXT_SHARE)
        if size >= _TASK_TEXT_BYTES or end - start == most or end == len(files):
            yield files[start:end]
            start, size = end, 0


def _deleted(unseen: Files) -> Iterator[Prepared]:
    for file, record in unseen:
        if file.exists():  # called unreadable, it would lose its stored passages
            raise InputError(f"A worker can't see {file}. Mount the files there, at the same path.")
        yield Prepared(file, record, Unread("failed", VANISHED))


def _task(
    files: Files, settings: Settings, manifest: Manifest, release: str
) -> tuple[list[Prepared], Files]:
    """The files that this worker can see, prepared, and the others."""
    if (own := version("holdgaze")) != release:
        raise InputError(f"A worker has holdgaze {own}. Install {release} on it.")
    unseen = {file: record for file, record in files if not file.exists()}
    seen = [each for each in files if each[0] not in unseen]
    with closing(Workers()) as workers:
        prepared = list(prepare(seen, settings, manifest, workers))
    entries = [each.entries for each in prepared]
    embedded = embed_each(manifest, entries, with_titles=bool(settings.picture_embedder))
    done = [each._replace(entries=own) for each, own in zip(prepared, embedded, strict=True)]
    return done, list(unseen.items())
