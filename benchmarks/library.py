"""The library tool's own time, on made-up libraries of 1,000 and 10,000 files.

    uv run python benchmarks/library.py [SIZE ...]

Each file has five passages. The first call after a change reads every file's record and name, so it
is timed apart from the median of five later ones.
"""

import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from shared import hardware

from holdgaze import Settings
from holdgaze.core.records import Passage
from holdgaze.models.bundle import Models
from holdgaze.store import Content, Entry, FileRecord, Manifest, Store
from holdgaze.tools.evidence import Scope
from holdgaze.tools.library import ListDocuments
from holdgaze.tools.library.matching import Description, matching
from holdgaze.tools.library.periods import read_period

CALLS = {
    "count by folder and year": (Description("minutes", read_period("2023").conditions), None),
    "list a rare word": (Description(mention="w4000"), None),
    "list two common words": (Description(mention="w3 w5"), None),
    "group by year": (Description(), "year"),
    "overview": (Description(), "overview"),
}


def files(count):
    chance = random.Random(0)
    words = [f"w{rank}" for rank in range(1, 5000)]
    weights = [1 / rank for rank in range(1, 5000)]
    for number in range(count):
        folder = chance.choice(["minutes", "contracts", "reports"])
        path = f"/library/{folder}/note {chance.randint(2015, 2024)}-03-05 {number}.md"
        texts = (" ".join(chance.choices(words, weights, k=60)) for _ in range(5))
        entries = [Entry(Passage(text=text), {}) for text in texts]
        yield Content(
            FileRecord(path, "/library", recipe={"reader": "markdown"}, passages=5), entries
        )


def seconds(store, description, grouping):
    started = time.perf_counter()
    ListDocuments(matching(store, description), grouping).run(Scope(store, Models(Settings())))
    return time.perf_counter() - started


def main():
    print(hardware())
    for size in map(int, sys.argv[1:] or (1000, 10_000)):
        with tempfile.TemporaryDirectory() as folder:
            (store := Store(Path(folder))).create(Manifest("none", "none", "none", 1, 0))
            store.commit([*files(size)])
            store.compact()
            for name, call in CALLS.items():
                fresh = Store(Path(folder))
                first, *later = (seconds(fresh, *call) for _ in range(6))
                print(f"{size:,} files, {name}: {first:.2f} s, then {statistics.median(later):.2f}")


if __name__ == "__main__":
    main()
