"""Whether a filter that keeps 1% of 100,000 passages ranks as an index of that 1% alone does.

It also times a user's search, in scopes of several sizes, against one of the whole index.

    uv run python benchmarks/filters.py

The passages and their vectors are made up, on topics and with words that follow Zipf's law.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from holdgaze import Index, Settings
from holdgaze.core.records import Passage
from holdgaze.core.rights import Rights
from holdgaze.evaluate.intervals import interval, resampled
from holdgaze.indexing.embedding import new_manifest
from holdgaze.store import Content, Entry, FileRecord

DOCUMENTS, PASSAGES, CUSTOMERS, QUERIES = 10_000, 10, 100, 100
SCOPES = 1, 10, 19, 30, 60, 99  # percent
WIDTH, VOCABULARY, TOPICS = 384, 20_000, 500


class MadeUp:
    """A text's vector is the sum of its words'."""

    name, width, window = "made-up", WIDTH, 512
    words = np.random.default_rng(0).standard_normal((VOCABULARY + 10 * TOPICS, WIDTH), np.float32)

    def count_tokens(self, text):
        return len(text.split())

    def query(self, text):
        vector = self.words[[int(word[1:]) for word in text.split()]].sum(0)
        return vector / np.linalg.norm(vector)

    def passages(self, texts):
        return np.array([*map(self.query, texts)])


def made_up(random, length):
    """The rarest words are capitalised, so that the graph has names to follow."""
    ranks = (VOCABULARY ** random.random(length)).astype(int)
    ranks[: length // 4] += 10 * random.integers(TOPICS)
    return " ".join(f"{'W' if rank > VOCABULARY / 4 else 'w'}{rank}" for rank in ranks)


def built(folder, contents):
    index = Index(
        folder, settings=Settings(picture_embedder="none", reranker=None), embedder=MadeUp()
    )
    index._store.create(new_manifest(index.settings))
    for start in range(0, len(contents), 1000):
        index._store.commit(contents[start : start + 1000])
    index._store.compact()
    return index


def timed(index, query):
    started = time.perf_counter()
    index.search(query, k=10)
    return time.perf_counter() - started


def time_scopes(whole, queries):
    for percent in SCOPES:
        folders = tuple(f"/{n}" for n in range(CUSTOMERS * percent // 100))
        first = timed(user := whole._with_rights(Rights(folders)), queries[0])
        ours, theirs = zip(*((timed(user, q), timed(whole, q)) for q in queries), strict=True)
        ratio = interval(resampled(ours) / resampled(theirs), scale=1)
        print(
            f"a scope of {percent}%: {first:.2f} s, and then {np.mean(ours):.3f} s against "
            f"{np.mean(theirs):.3f} s:",
            "{mean:.2f} [{low:.2f}, {high:.2f}]".format(**ratio),
            flush=True,
        )


def main():
    random, contents = np.random.default_rng(1), []
    for n in range(DOCUMENTS):
        texts = [made_up(random, random.integers(20, 60)) for _ in range(PASSAGES)]
        record = FileRecord(
            f"/{n % CUSTOMERS}/d{n}", "", passages=PASSAGES, metadata={"customer": n % CUSTOMERS}
        )
        entries = [Entry(Passage(text=each), {"text": MadeUp().query(each)}) for each in texts]
        contents.append(Content(record, entries))
    with TemporaryDirectory() as scratch:
        whole = built(Path(scratch, "whole"), contents)
        alone = built(Path(scratch, "alone"), contents[::CUSTOMERS])
        same, seconds = 0, []
        for query in (made_up(random, 6) for _ in range(QUERIES)):
            started = time.perf_counter()
            filtered = whole.search(query, k=10, where={"customer": 0})
            seconds.append(time.perf_counter() - started)
            same += [hit.id for hit in filtered] == [hit.id for hit in alone.search(query, k=10)]
        time_scopes(whole, [made_up(random, 6) for _ in range(QUERIES // 4)])
    print(f"the same ten, in the same order: {same} of {QUERIES}")
    print(f"the first search took {seconds[0]:.2f} s, and the median {np.median(seconds):.2f} s")


if __name__ == "__main__":
    main()
