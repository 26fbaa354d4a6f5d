"""What many small changes cost, on disk and in memory, in one long-lived process.

    uv run python benchmarks/upkeep.py [edits|adds|log ...]

The embedder is a hash as wide as the default's vectors. A search follows each change. The
clean-up's waits are not sat through: once the changes are made, the grace is set to nothing.
"""

import random
import statistics
import sys
import time
from datetime import timedelta
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psutil
from kills import HashEmbedder
from shared import hardware

import holdgaze
from holdgaze.models.pool import return_freed_memory
from holdgaze.store import generations
from holdgaze.store.lance import lancedb

SECRET, ADDS = "Xylographer", 1000


class WideEmbedder(HashEmbedder):
    name, width = "wide hash", 384


@cache
def vocabulary():
    chance = random.Random(0)
    return ["".join(chance.choices("abcdefghilmnoprstu", k=n % 7 + 3)) for n in range(20_000)]


def words(seed, count=120):
    return " ".join(random.Random(seed).choices(vocabulary(), k=count)) + "."


def size(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def opened(folder):
    settings = holdgaze.Settings(picture_embedder="none", reranker="none")
    return holdgaze.Index(folder, settings=settings, embedder=WideEmbedder())


def sections(name, count):
    return "".join(f"# {name} {n}\n\n{words(f'{name} {n}')}\n\n" for n in range(count))


def edits(index, docs):
    """200 edits of a line, in 200 files of 25 passages."""
    for n in range(200):
        (docs / f"{n}.md").write_text(sections(n, 25))
    index.sync(docs)
    yield
    for n in range(200):
        (docs / f"{n}.md").write_text(f"{sections(n, 25).strip()} Edited.")
        yield index.sync()


def adds(index, docs):
    """Documents of a passage each."""
    index.sync(docs)
    yield
    for n in range(ADDS):
        yield index.add(f"ticket-{n}", words(n))


def log(index, docs):
    """200 entries, appended to a file of 2,000 passages among 22,000."""
    for n in range(200):
        (docs / f"{n}.md").write_text(sections(n, 100))
    (docs / "log.md").write_text(sections("Entry", 2000))
    index.sync(docs)
    yield
    for n in range(200):
        (docs / "log.md").write_text(sections("Entry", 2001 + n))
        yield index.sync()


def measure(scenario, place):
    (docs := place / "docs").mkdir()
    (docs / "secret.md").write_text(f"The {SECRET} is leaving.")
    index, memory, seconds = opened(place / "kb"), [], []
    changes = scenario(index, docs)
    next(changes)
    before, started = size(place / "kb"), time.perf_counter()
    for _ in changes:
        seconds.append(time.perf_counter() - started)
        index.search(words(len(memory), 4))
        return_freed_memory()  # as a server does after each job
        memory.append(psutil.Process().memory_info().rss / 1e6)
        started = time.perf_counter()
    after = size(place / "kb")
    (docs / "secret.md").unlink()
    index.sync()
    was_there = holds_the_secret(place / "kb")
    with patch.object(generations, "GRACE", timedelta(0)):
        index.sync()
        cleaned, is_there = size(place / "kb"), holds_the_secret(place / "kb")
        index.sync(rebuild=True)
    fresh = size(max((place / "kb").glob("passages-*")))
    fifth = len(memory) // 5
    fifths = [round(statistics.median(memory[n * fifth :][:fifth])) for n in range(5)]
    print(
        f"{scenario.__name__}: {before / 1e6:.1f} MB, then {after / 1e6:.1f} "
        f"({(after - before) / len(memory) / 1e3:.0f} kB and {statistics.median(seconds):.2f} s a "
        f"change), cleaned {cleaned / 1e6:.1f}, or {cleaned / fresh:.2f} times a fresh build. "
        f"Memory by fifths: {fifths} MB. "
        f"Removed text is on disk before the clean-up: {was_there}; after it: {is_there}",
        flush=True,
    )


def holds_the_secret(folder):
    """Text is compressed, so also ask each version for the row, and for rows that it only hides."""
    table = lancedb().connect(folder).open_table("passages")
    for version in table.list_versions():
        table.checkout(version["version"])
        if table.stats()["num_deleted_rows"] or table.count_rows(f"text LIKE '%{SECRET}%'"):
            return True
    return any(SECRET.encode() in e.read_bytes() for e in folder.rglob("*") if e.is_file())


if __name__ == "__main__":
    print(hardware())
    scenarios = {each.__name__: each for each in (edits, adds, log)}
    for name in sys.argv[1:] or scenarios:
        with TemporaryDirectory() as scratch:
            measure(scenarios[name], Path(scratch).resolve())
