"""The logistic fit in methods/auto.py: is this passage the gold one?

    uv run python benchmarks/fit_auto.py DATA

It uses questions that benchmarks/methods.py does not, and no generator.
"""

import sys
from pathlib import Path

from sklearn.linear_model import LogisticRegression

from holdgaze import Settings
from holdgaze.core.pictures import load_pictures
from holdgaze.core.settings import DEFAULT_PICTURE_EMBEDDER
from holdgaze.evaluate.corpus import GivenPassages
from holdgaze.evaluate.datasets import load_dataset
from holdgaze.models.bundle import Models
from holdgaze.search.signals import appraise

FIRST = {"aokvqa": 100, "entities": 167}
SIGNALS = ("the greater of depicted_z and title_z", "asked_z", "reranker")

if __name__ == "__main__":
    signals, labels = [], []
    models = DEFAULT_PICTURE_EMBEDDER, Models(Settings()).reranker
    for name, first in FIRST.items():
        dataset = load_dataset(Path(sys.argv[1]) / name)
        given = GivenPassages(dataset, Settings())
        for question in dataset.questions[first:]:
            asked = question.question, load_pictures(question.image)
            for hit in appraise(given.scored(question.given("mixed"), *asked), *asked, *models):
                own = hit.signals
                depicted = max(own["depicted_z"], own.get("title_z", own["depicted_z"]))
                signals.append([depicted, own["asked_z"], own["reranker"]])
                labels.append(hit.id in question.gold)
    fit = LogisticRegression(C=100).fit(signals, labels)
    print(f"{len(labels)} passages; constant {fit.intercept_[0]:.2f}")
    for signal, weight in zip(SIGNALS, fit.coef_[0], strict=True):
        print(f"{signal}: {weight:.2f}")
