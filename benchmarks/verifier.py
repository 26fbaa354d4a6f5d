"""Fit the verifier's decision, and report it cross-validated by source document.

    uv run python benchmarks/verifier.py DATA

The weights that it prints are those of `answer/support.py`. They are fitted on RAGTruth's sentences
and on the first 150 claims of WiCE, each with the 25 sentences of its page that are most like it.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.special import expit
from shared import interval
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold

from holdgaze import Hit, Settings
from holdgaze.answer.records import Plan
from holdgaze.answer.support import SUPPORTED, Signals, premise_of, signals
from holdgaze.answer.verify import Checker
from holdgaze.core.words import stems
from holdgaze.models.bundle import Models

PASSAGE_CHARACTERS = 1100
KEPT = 0.85  # of RAGTruth's supported sentences, for which the bias is set


def claims(data: Path):
    for line in (data / "ragtruth/claims.jsonl").read_text().splitlines():
        yield json.loads(line) | {"set": "RAGTruth"}
    for row in map(json.loads, (data / "wice/claims.jsonl").read_text().splitlines()[:150]):
        page, words = [sentence[:300] for sentence in row["evidence"]], stems(row["claim"])
        nearest = sorted(range(len(page)), key=lambda at: -len(stems(page[at]) & words))[:25]
        document = "\n".join(page[at] for at in sorted(nearest))
        yield row | {"set": "WiCE", "document": document, "question": "Summarise it."}


def passages(document: str) -> list[Hit]:
    texts = [""]
    for line in document.split("\n"):
        if texts[-1] and len(texts[-1]) + len(line) > PASSAGE_CHARACTERS:
            texts.append("")
        texts[-1] = f"{texts[-1]}\n{line}".strip()
    return [Hit(id=str(at), path="d", text=text, score=1) for at, text in enumerate(texts) if text]


def attempts(row, models: Models):
    """Give the signals of each set of quotes that `ask` tries, and whether a rule allows it."""
    checker = Checker(Plan.as_asked(row["question"]), passages(row["document"]), models)
    claim = row["claim"]
    for quotes in checker.attempts(claim):
        yield (
            *signals(claim, premise_of(quotes), models.verifier),
            checker.is_grounded(claim, quotes),
        )


def main() -> None:
    rows, models = [*claims(Path(sys.argv[1]))], Models(Settings())
    table = np.array([[*attempts(row, models)] for row in rows], float)
    features, is_allowed = table[..., :-1], table[..., -1]  # (claims, attempts, signals)
    labels = np.array([row["supported"] for row in rows])

    is_ragtruth = np.array([row["set"] == "RAGTruth" for row in rows])

    def support_of(among, weights, bias):
        fitted = np.minimum(expit(features[among] @ weights + bias), expit(-features[among, :, 1]))
        return (fitted * is_allowed[among]).max(1)

    def fit(among):
        model = LogisticRegression(C=10, class_weight="balanced")
        weights = model.fit(features[among, -1], labels[among]).coef_[0]
        true = among[is_ragtruth[among] & labels[among]]
        biases = np.arange(-3, 3, 0.01)
        kept = [np.mean(support_of(true, weights, bias) >= SUPPORTED) for bias in biases]
        return weights, biases[np.argmax(np.array(kept) >= KEPT)]

    support = np.zeros(len(rows))
    for train, test in GroupKFold(5).split(rows, labels, [row["document"] for row in rows]):
        support[test] = support_of(test, *fit(train))
    for name in ("RAGTruth", "WiCE"):
        own = np.array([row["set"] == name for row in rows])
        kept, caught = support[own & labels] >= SUPPORTED, support[own & ~labels] < SUPPORTED
        print(
            f"{name}: kept {interval(kept)} of {len(kept)}, caught {interval(caught)} of "
            f"{len(caught)}, AUC {roc_auc_score(labels[own], support[own]):.2f}"
        )
    weights, bias = fit(np.arange(len(rows)))
    print(Signals(*weights.round(2).tolist()), f"{bias:.2f}")


if __name__ == "__main__":
    main()
