"""Each text signal alone, their fusion, and the default search, on a data set.

    uv run python benchmarks/retrieval.py DATASET RUN

RUN is the --out folder of `holdgaze eval DATASET --retrieval-only`. Its rankings are the default
search's, and its index serves the others.
"""

import json
import sys
from pathlib import Path

from shared import interval

from holdgaze.evaluate import metrics
from holdgaze.evaluate.datasets import load_dataset
from holdgaze.search.ranking import DEPTH, fuse
from holdgaze.search.signals import gather
from holdgaze.store import Store

if __name__ == "__main__":
    dataset, run = load_dataset(Path(sys.argv[1])), Path(sys.argv[2])
    rows = map(json.loads, (run / "retrieved.jsonl").read_text().splitlines())
    default = {row["id"]: row["passages"] for row in rows}
    store = Store(run / "index")
    rankings: dict[str, list[list[str]]] = {"keyword": [], "dense": [], "fused": [], "default": []}
    for question in dataset.questions:
        hits = gather(store, question.question, (), DEPTH, ())
        for signal in ("keyword", "dense"):
            scored = sorted(
                (-hit.signals[signal], hit.path) for hit in hits if signal in hit.signals
            )
            rankings[signal].append([path for _, path in scored])
        rankings["fused"].append([hit.path for hit in fuse(hits)])
        rankings["default"].append(default[question.id])

    print(f"{dataset.name}, n = {len(dataset.questions)}: recall@1 | recall@5 | nDCG@10")
    for name, own in rankings.items():
        pairs = [
            (list(dict.fromkeys(ids)), dict.fromkeys(each.gold, 1))
            for ids, each in zip(own, dataset.questions, strict=True)
        ]
        scores = [
            interval([metric(ids, gold, k) for ids, gold in pairs])
            for metric, k in ((metrics.recall, 1), (metrics.recall, 5), (metrics.ndcg, 10))
        ]
        print(f"{name:8}", *scores, sep=" | ")
