"""Verifiers on WiCE: does a web page wholly support a claim that cites it?

    uv run python benchmarks/verifier.py DATA/wice MODEL...

Each reads the four sentences of the page that share most words with the claim.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from holdgaze.answer.verify import SUPPORTED
from holdgaze.core.words import stems
from holdgaze.evaluate.intervals import estimate
from holdgaze.models import catalogue

EACH = 100  # supported claims, and as many others


def evidence(row) -> str:
    """Each sentence is chosen for the claim's words that those before it lack."""
    page = [sentence[:300] for sentence in row["evidence"]]
    words = [stems(sentence) for sentence in page]
    wanted, chosen = stems(row["claim"]), set()
    for _ in range(4):
        chosen.add(best := max(range(len(page)), key=lambda at: len(words[at] & wanted)))
        wanted -= words[best]
    return " ".join(page[at] for at in sorted(chosen))


if __name__ == "__main__":
    lines = (Path(sys.argv[1]) / "claims.jsonl").read_text().splitlines()
    rows = [json.loads(line) for line in lines]
    rows = [
        row for kind in (True, False) for row in [r for r in rows if r["supported"] == kind][:EACH]
    ]
    pairs = [(evidence(row), row["claim"]) for row in rows]
    labels = np.array([row["supported"] for row in rows])
    for name in sys.argv[2:]:
        verifier = catalogue.verifier(name)
        started = time.process_time()
        support = np.array([verifier.infer(*pair)[0] for pair in pairs])
        seconds = (time.process_time() - started) / len(pairs)
        accuracy = "{mean:.1f} [{low:.1f}, {high:.1f}]".format(
            **estimate((support >= SUPPORTED) == labels)
        )
        kept = np.mean(support[labels] >= SUPPORTED)
        print(
            f"{name}: accuracy {accuracy}, AUC {roc_auc_score(labels, support):.2f}, "
            f"{kept:.0%} of the supported pass, {seconds:.2f} CPU seconds a claim",
            flush=True,
        )
