"""Hybrid search over 100,000 and 1,000,000 made-up passages, by the product's store and ranking.

A passage belongs to one of 5,000 topics. Its vector is its topic's plus as much noise, in 64
directions of 384, and its 40 words follow Zipf's law, ten of them its topic's own. Embedding the
query, the reranker and the graph are left out: the first two cost the same at any size.
"""

import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from shared import interval, peak_gb
from timing import bytes_under, cells, row, seconds

from holdgaze.search.ranking import DEPTH, fuse
from holdgaze.search.signals import Probe, unscored_hits
from holdgaze.store import Manifest, Store, layout

SIZES, QUERIES = (100_000, 1_000_000), 100
WIDTH, DIRECTIONS, TOPICS, VOCABULARY, BATCH = 384, 64, 5000, 50_000, 10_000
MANIFEST = Manifest("made-up", "made-up", "none", WIDTH, 0)


def made_up(seed: int, count: int, length: int) -> tuple[np.ndarray, list[str]]:
    fixed, random = np.random.default_rng(0), np.random.default_rng(seed)
    centres = fixed.standard_normal((TOPICS, DIRECTIONS), np.float32)
    topics = random.integers(TOPICS, size=count)
    points = centres[topics] + random.standard_normal((count, DIRECTIONS), np.float32)
    vectors = points @ fixed.standard_normal((DIRECTIONS, WIDTH), np.float32)
    ranks = (VOCABULARY ** random.random((count, length))).astype(int)
    ranks[:, : length // 4] += topics[:, None] * 10
    texts = [" ".join(f"w{rank}" for rank in each) for each in ranks.tolist()]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), texts


def build(folder: Path, size: int) -> list[list[str]]:
    """It gives each query's exactly nearest passages, in order."""
    schema, queries = layout.schema(MANIFEST), made_up(1, QUERIES, 8)[0]
    cosines = np.empty((QUERIES, size), np.float32)

    def batches(first: int, end: int) -> Iterator[pa.RecordBatch]:
        for start in range(first, end, BATCH):
            vectors, texts = made_up(2 + start, BATCH, 40)
            cosines[:, start : start + BATCH] = queries @ vectors.T
            ids = [f"{each:07}" for each in range(start, start + BATCH)]
            own = {"id": ids, "file_id": ids, "path": ids, "text": texts, "keywords": texts}
            own |= dict.fromkeys(("title", "note", "subject", "entities"), [""] * BATCH)
            own["regions"] = [[]] * BATCH
            own["text_vector"] = pa.FixedSizeListArray.from_arrays(vectors.ravel(), WIDTH)
            columns = [own.get(each.name, pa.nulls(BATCH, each.type)) for each in schema]
            yield pa.record_batch(columns, schema=schema)

    store = Store(folder)
    store.create(MANIFEST)
    for span in pairwise((0, size // 5, size * 9 // 10, size)):  # it grows, as a real one does
        rows = pa.RecordBatchReader.from_batches(schema, batches(*span))
        store._table.add(rows, on_bad_vectors="null")
        store.compact()
    return [[f"{at:07}" for at in np.argsort(-each)[:DEPTH]] for each in cosines]


def measure(folder: Path, exact: list[list[str]]) -> dict[str, Any]:
    store = Store(folder)

    def best(vector: np.ndarray, text: str, nearest: list[str] | None = None) -> set[str]:
        matches = store.match(text, DEPTH)
        entries = store.entries({*matches, *(nearest or store.nearest("text", vector, DEPTH))})
        hits = unscored_hits(entries, {"dense": Probe("text", vector[None])}, {"keyword": matches})
        return {hit.id for hit in fuse(hits)[:10]}

    for warm_up in zip(*made_up(0, QUERIES, 8), strict=True):
        best(*warm_up)
    queries = list(zip(*made_up(1, QUERIES, 8), strict=True))
    times = [1000 * seconds(best, *each) for each in queries]
    fused, dense = [], []
    for (vector, text), nearest in zip(queries, exact, strict=True):
        fused.append(len(best(vector, text) & best(vector, text, nearest)) / 10)
        dense.append(len({*store.nearest("text", vector, DEPTH)} & {*nearest[:10]}) / 10)
    return {"times": times, "fused": fused, "dense": dense, "peak": peak_gb()}


def apart(work: Any, *arguments: Any) -> Any:
    """In a process of its own, whose peak memory is then this work's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def at_size(size: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        exact: list[list[str]] = []
        building = seconds(lambda: exact.extend(apart(build, Path(scratch), size)))
        disk = bytes_under(Path(scratch)) / 1e9
        print(f"{size:,} passages: built in {building:.0f} s, {disk:.2f} GB", file=sys.stderr)
        return apart(measure, Path(scratch), exact)


if __name__ == "__main__":
    small, large = map(at_size, SIZES)
    row(
        "search of 1,000,000 made-up passages against 100,000", large["times"], small["times"], "ms"
    )
    for name, figure in ("fused", "its recall@10 of exact search"), ("dense", "by vectors alone"):
        cells(f"{figure}, %", QUERIES, *(interval(each[name]) for each in (large, small)), "")
    cells(
        "its peak memory, with no model",
        1,
        *(f"{each['peak']:.1f} GB" for each in (large, small)),
        "",
    )
