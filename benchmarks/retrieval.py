"""Each text signal alone, their fusion, and each later stage of the default search, on a data set.

    uv run python benchmarks/retrieval.py DATASET RUN

RUN is the --out folder of `holdgaze eval DATASET --retrieval-only`, whose index serves here.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from shared import interval

from holdgaze import Settings
from holdgaze.evaluate import metrics
from holdgaze.evaluate.datasets import load_dataset
from holdgaze.models.bundle import Models
from holdgaze.search.ranking import DEPTH, fuse, rerank, with_linked
from holdgaze.search.signals import gather
from holdgaze.store import Store

if __name__ == "__main__":
    dataset, run = load_dataset(Path(sys.argv[1])), Path(sys.argv[2])
    store = Store(run / "index")
    rankings: dict[str, list[list[str]]] = defaultdict(list)
    for question in dataset.questions:
        hits = gather(store, question.question, (), DEPTH)
        for signal in ("keyword", "dense"):
            scored = sorted(
                (-hit.signals[signal], hit.path) for hit in hits if signal in hit.signals
            )
            rankings[signal].append([path for _, path in scored])
        stages = {"fused": fuse(hits)}
        stages["reranked"] = rerank(stages["fused"], question.question, Models(Settings()).reranker)
        stages["graph"] = with_linked(store, question.question, stages["reranked"])
        for name, own in stages.items():
            rankings[name].append([hit.path for hit in own])

    print(f"{dataset.name}, n = {len(dataset.questions)}: recall@1 | recall@5 | nDCG@10")
    scores = {}
    for name, own in rankings.items():
        pairs = [
            (list(dict.fromkeys(ids)), dict.fromkeys(each.gold, 1))
            for ids, each in zip(own, dataset.questions, strict=True)
        ]
        scores[name] = [
            [metric(ids, gold, k) for ids, gold in pairs]
            for metric, k in ((metrics.recall, 1), (metrics.recall, 5), (metrics.ndcg, 10))
        ]
    scores["its gain"] = np.subtract(scores["graph"], scores["reranked"])
    for name, own in scores.items():
        print(f"{name:8}", *map(interval, own), sep=" | ")
