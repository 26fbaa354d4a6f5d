"""Kill each kind of write at a random moment, and check that nothing is lost.

python benchmarks/kills.py [KILLS]

The embedder is a hash, so that the time goes to reading and writing, where a kill can do harm.
"""

import io
import multiprocessing
import random
import shutil
import sys
import tarfile
import time
import zipfile
import zlib
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import holdgaze
from holdgaze.indexing import writer
from holdgaze.server.library import Library
from holdgaze.store import Store
from holdgaze.store.lance import lancedb

RELEASED_INDEX = Path(__file__).parent.parent / "tests/data/format-2-tables.tar.gz"
FILES = 12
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
    with library.draft("upload.md") as draft:
        draft.write_text(text("upload", version))
        library.add(draft, replace=True)


OPERATIONS = {
    "index": lambda place: opened(place).sync(),
    "rebuild": lambda place: opened(place).sync(rebuild=True),
    "remove": lambda place: opened(place).remove(place / "docs" / f"{n}.md" for n in range(6)),
    "upload": lambda place: upload(place, 2),
    "migration": lambda place: opened(place).status(),
}


def work(name, place, ready, is_late):
    """`is_late` starts the clock at the first commit, since starting the readers takes longest."""
    writer._BATCH_PASSAGES = 8  # so that a run has many commits
    lancedb()
    commit = Store.commit
    Store.commit = lambda *arguments: ready.set() or commit(*arguments)
    if not is_late or name == "migration":
        ready.set()
    OPERATIONS[name](place)


def run(name, place, seconds, is_late):
    """Whether it was killed, and how long it ran."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    process = context.Process(target=work, args=(name, place, ready := context.Event(), is_late))
    process.start()
    assert ready.wait(PATIENCE)
    started = time.monotonic()
    process.join(seconds)
    process.kill()
    process.join()
    assert process.exitcode <= 0, "it failed by itself"
    return process.exitcode < 0, time.monotonic() - started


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
    if name != "remove":
        write_files(place, 2 if name != "upload" else 1)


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


def kill(name, kills, seed=0):
    """Count the states that the kills left. It raises at the first that lost anything."""
    chance, states = random.Random(seed), Counter()
    with TemporaryDirectory() as scratch:
        place, start = Path(scratch).resolve() / "work", Path(scratch) / "start"
        place.mkdir()
        prepare(name, place)
        shutil.copytree(place, start)
        before = held(opened(place))

        def reset():
            shutil.rmtree(place)
            shutil.copytree(start, place)

        lengths = {}
        for is_late in (False, True):
            reset()
            _, lengths[is_late] = run(name, place, PATIENCE, is_late)
        after = held(opened(place))
        while states.total() < kills:
            reset()
            is_late = states.total() % 4 != 3
            if run(name, place, chance.uniform(0, lengths[is_late]), is_late)[0]:
                states[check(name, place, before, after)] += 1
    return states


if __name__ == "__main__":
    each = int(sys.argv[1]) // len(OPERATIONS) if len(sys.argv) > 1 else 40
    for operation in OPERATIONS:
        print(
            f"{operation}: nothing lost in {each} kills, which left {dict(kill(operation, each))}",
            flush=True,
        )
