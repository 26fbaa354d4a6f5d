"""The ways of chunking, on a data set's passages put back together as articles.

    uv run python benchmarks/chunking.py DATASET [ARTICLES]

Passages with the same title become one text file, with no heading. A question counts if a hit from
its article holds an answer. The reranker is off, since it never sees a contextual note.
"""

import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from shared import hardware, interval

import holdgaze
from holdgaze.core.settings import DEFAULT_EMBEDDER
from holdgaze.evaluate.datasets import load_dataset
from holdgaze.models import catalogue

WAYS = {"structure": {}, "semantic": {"chunking": "semantic"}, "contextual": {"contextual": True}}

if __name__ == "__main__":
    dataset = load_dataset(Path(sys.argv[1]))
    articles = defaultdict(list)
    for item in dataset.corpus.values():
        articles[item.title].append(item.text)
    titles = list(articles)[: int(sys.argv[2]) if sys.argv[2:] else None]
    questions = [
        (question, f"{titles.index(title)}.txt")
        for question in dataset.questions
        if (title := dataset.corpus[question.gold[0]].title) in titles
    ]
    print(f"{hardware()}; {len(titles)} articles, {len(questions)} questions")
    print("way | passages | seconds | first hit | top five | first hit, minus structure")
    catalogue.text_embedder(DEFAULT_EMBEDDER)  # loading it is no part of any way's time
    with tempfile.TemporaryDirectory() as scratch:
        for number, title in enumerate(titles):
            Path(scratch, f"{number}.txt").write_text("\n\n".join(articles[title]))
        first = {}
        for way, options in WAYS.items():
            settings = holdgaze.Settings(picture_embedder="none", reranker="none", **options)
            index = holdgaze.Index(Path(scratch, f".{way}"), settings=settings)
            started = time.perf_counter()
            passages = sum(report.passages for report in index.sync(scratch))
            seconds = time.perf_counter() - started
            right = np.array(
                [
                    [
                        Path(hit.path).name == file
                        and any(answer in hit.text for answer in question.answers)
                        for hit in index.search(question.question)
                    ]
                    for question, file in questions
                ],
                float,
            )
            first[way] = right[:, 0]
            scores = map(interval, (first[way], right.max(1), first[way] - first["structure"]))
            print(way, passages, f"{seconds:.0f}", *scores, sep=" | ", flush=True)
