"""Kill each kind of write at a random moment, or fill the disk, and check that nothing is lost.

python benchmarks/kills.py [KILLS [FULL_DISKS]]

The embedder is a hash, so that the time goes to reading and writing, where a kill can do harm.
The disk that fills is a tmpfs, which only root can mount.
"""

import io
import multiprocessing
import os
import random
import shutil
import subprocess
import sys
import tarfile
import time
import zipfile
import zlib
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

import holdgaze
from holdgaze.indexing import writer
from holdgaze.server.library import Library
from holdgaze.store import Store, generations
from holdgaze.store.lance import lancedb

RELEASED_INDEX = Path(__file__).parent.parent / "tests/data/format-2-tables.tar.gz"
FILES, DISK = 12, "24m"
PATIENCE = 300  # seconds
# LanceDB itself can't be forked, but most of its import is these.
PRELOADED = ["holdgaze.server.library", "holdgaze.indexing.sync", "lance_namespace", "pandas"]


class HashEmbedder:
    name, width, window = "hash", 8, 256

    def count_tokens(self, text):
        return len(text.split())

    def query(self, text):
        vector = np.random.default_rng(zlib.crc32(text.encode())).normal(size=self.width)
        return (vector / np.linalg.norm(vector)).astype(np.float32)

    def passages(self, texts):
        return np.stack([self.query(text) for text in texts])


def opened(place):
    settings = holdgaze.Settings(picture_embedder="none", reranker="none")
    return holdgaze.Index(place / "kb", settings=settings, embedder=HashEmbedder())


def held(index):
    """Each document's passages, from an index that has passed its own check."""
    files = [each.path for each in index.status().files]
    contents = index._store.contents(files)
    return {record.path: [each.passage.text for each in own] for record, own in contents if own}


def text(name, version):
    return "".join(f"# {name} {n}\n\nVersion {version}.\n\n" for n in range(1 + version))


def write_files(place, version):
    (place / "docs").mkdir(exist_ok=True)
    for n in range(FILES):
        (place / "docs" / f"{n}.md").write_text(text(n, version))
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as written:
        for name in ("same", f"only-{version}"):
            written.writestr(f"{name}.md", text(name, version))
    (place / "docs" / "all.zip").write_bytes(archive.getvalue())


def upload(place, version):
    library = Library(opened(place))
    with library.uploads.draft("upload.md") as draft:
        draft.write_text(text("upload", version))
        library.add(draft, replace=True)


def erase(place):
    """Make an edit whose clean-up is due at once."""
    with patch.object(generations, "GRACE", timedelta(0)):
        opened(place).add("note", "Given again.")


OPERATIONS = {
    "index": lambda place: opened(place).sync(),
    "rebuild": lambda place: opened(place).sync(rebuild=True),
    "remove": lambda place: opened(place).remove(place / "docs" / f"{n}.md" for n in range(6)),
    "upload": lambda place: upload(place, 2),
    "erasure": erase,
    "migration": lambda place: opened(place).status(),
}


def work(name, place, ready, is_late, messages):
    """`is_late` starts the clock at the first commit, since starting the readers takes longest."""
    writer._BATCH_PASSAGES = 8  # so that a run has many commits
    lancedb()
    commit = Store.commit
    Store.commit = lambda *arguments: ready.set() or commit(*arguments)
    if not is_late or name == "migration":
        ready.set()
    try:
        OPERATIONS[name](place)
    except holdgaze.HoldgazeError as error:
        messages.put(str(error))


def run(name, place, seconds, is_late, harm):
    """Call `harm` with the process after so many seconds. Give its status, message and time."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    ready, messages = context.Event(), context.SimpleQueue()
    (process := context.Process(target=work, args=(name, place, ready, is_late, messages))).start()
    assert ready.wait(PATIENCE)
    started = time.monotonic()
    process.join(seconds)
    harm(process)
    process.join(PATIENCE)
    assert process.exitcode <= 0, "it failed by itself"
    message = None if messages.empty() else messages.get()
    return process.exitcode, message, time.monotonic() - started


def prepare(name, place):
    if name == "migration":
        with tarfile.open(RELEASED_INDEX) as archive:
            archive.extractall(place, filter="data")
        (place / "format-2-tables").rename(place / "kb")
        return
    write_files(place, 1)
    opened(place).sync(place / "docs")
    opened(place).add("note", "Given by a program.")
    upload(place, 1)
    if name in ("index", "rebuild"):
        write_files(place, 2)


def check(name, place, before, after):
    """Each document is whole, in its old state or its new, and running again ends in the new."""
    now = held(opened(place))
    for path in {*before, *after, *now}:
        assert now.get(path) in (before.get(path), after.get(path)), path
    if name in ("rebuild", "remove", "migration"):
        assert now in (before, after)
    if name == "upload":
        assert (place / "kb-uploads/upload.md").read_text() in (text("upload", n) for n in (1, 2))
    if name != "migration":
        assert opened(place).search("Version")
    if name != "remove" or now == before:
        OPERATIONS[name](place)
    assert held(opened(place)) == after
    return "old" if now == before != after else "new" if now == after else "between"


@contextmanager
def trials(name, place, seed):
    """Yield a function that runs the operation afresh, and its states before and after."""
    chance = random.Random(seed)
    with TemporaryDirectory() as start:
        place.mkdir()
        prepare(name, place)
        shutil.copytree(place, start, dirs_exist_ok=True)
        before = held(opened(place))

        def afresh(seconds, is_late, harm):
            shutil.rmtree(place)
            shutil.copytree(start, place)
            return run(name, place, seconds, is_late, harm)

        def trial(harm):
            is_late = chance.random() < 0.75
            return afresh(chance.uniform(0, lengths[is_late]), is_late, harm)[:2]

        lengths = {e: afresh(PATIENCE, e, lambda _: None)[2] for e in (False, True)}
        yield trial, before, held(opened(place))
        shutil.rmtree(place)


def kill(name, kills, seed=0):
    """Count the states that the kills left. It raises at the first that lost anything."""
    states = Counter()
    with TemporaryDirectory() as scratch:
        place = Path(scratch).resolve() / "work"
        with trials(name, place, seed) as (trial, before, after):
            while states.total() < kills:
                status, message = trial(lambda process: process.kill())
                assert not message
                if status:
                    states[check(name, place, before, after)] += 1
    return states


def fill(name, runs, disk, seed=0):
    """Count the states and outcomes of runs whose disk filled. Each outcome must be true."""
    states, place, filler = Counter(), disk / "work", disk / "filler"
    chance = random.Random(seed)

    def take_the_room(process):
        if process.is_alive():
            with filler.open("wb") as file, suppress(OSError):
                left = chance.choice([0, chance.randrange(200_000)])
                os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(disk).free - left)

    with trials(name, place, seed) as (trial, before, after):
        while states.total() < runs:
            _, message = trial(take_the_room)
            was_filled = filler.exists() and filler.stat().st_size
            now = held(opened(place))  # on the disk that is still full
            filler.unlink(missing_ok=True)
            if not was_filled:
                continue
            if not message:
                assert now == after
            else:
                assert str(disk) in message, message
                assert name == "index" or now == before, message  # which commits file by file
            if name == "upload":
                on_disk = (place / "kb-uploads/upload.md").read_text()
                assert on_disk == text("upload", 1 if message else 2)
            assert len([*place.glob("kb/*.lance")]) == 1 + (name == "rebuild" and not message)
            states[check(name, place, before, after), "refused" if message else "done"] += 1
    return states


def shares(total):
    return {name: len(range(n, total, len(OPERATIONS))) for n, name in enumerate(OPERATIONS)}


def fill_disks(fills):
    with TemporaryDirectory() as disk:
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK}", "small", disk], check=True)
        try:
            for name, count in shares(fills).items():
                states = dict(fill(name, count, Path(disk).resolve()))
                print(f"{name}: nothing lost on {count} full disks: {states}", flush=True)
        finally:
            subprocess.run(["umount", "--lazy", disk], check=True)


if __name__ == "__main__":
    kills, fills = (*map(int, sys.argv[1:]), *(200, 50)[len(sys.argv) - 1 :])
    for name, count in shares(kills).items():
        print(f"{name}: nothing lost in {count} kills: {dict(kill(name, count))}", flush=True)
    if fills:
        fill_disks(fills)
