"""How far 8 bits move each encoder's results from float32's.

uv run python benchmarks/rounding.py DATA
"""

import sys
from pathlib import Path

import numpy as np
from shared import interval

from holdgaze.core import settings
from holdgaze.core.pictures import load_picture
from holdgaze.core.sentences import sentences
from holdgaze.evaluate.datasets import load_dataset
from holdgaze.models.hub import fetch
from holdgaze.models.onnx import siglip, text
from holdgaze.models.onnx.checkpoint import Checkpoint

COUNT = 60


def both(kind, name, work):
    """In float32, then in 8 bits."""
    weights = Checkpoint(fetch(name), name)
    return [np.array(work(kind(weights, in_8_bits=each))) for each in (False, True)]


def cosines(what, exact, rounded):
    own = (exact * rounded).sum(1)
    print(f"{what}, n = {len(own)}: cosine {own.mean():.4f} on average, at least {own.min():.4f}")


def differences(what, exact, rounded):
    own = abs(exact - rounded)
    print(f"{what}, n = {len(own)}: off by {own.mean():.3f} on average, at most {own.max():.3f}")


if __name__ == "__main__":
    xquad, entities = (load_dataset(Path(sys.argv[1], each)) for each in ("xquad-en", "entities"))
    questions = xquad.questions[:: len(xquad.questions) // COUNT][:COUNT]
    golds = [xquad.corpus[each.gold[0]].text for each in questions]
    cosines(
        "passages", *both(text.TextEmbedder, settings.DEFAULT_EMBEDDER, lambda m: m.passages(golds))
    )

    def log_odds(model):
        return [model.log_odds(q.question, [g])[0] for q, g in zip(questions, golds, strict=True)]

    differences(
        "the reranker's log odds", *both(text.Reranker, settings.DEFAULT_RERANKER, log_odds)
    )

    def entailment(model):
        return [
            model.infer(" ".join(sentences(gold)[:3]), f"{each.question} {each.answers[0]}.")[0]
            for each, gold in zip(questions, golds, strict=True)
        ]

    exact, rounded = both(text.Verifier, settings.DEFAULT_VERIFIER, entailment)
    differences("the probability of entailment", exact, rounded)
    print("  on the other side of a half:", sum((exact > 0.5) != (rounded > 0.5)))

    asked = entities.questions[:COUNT]
    titles = [*dict.fromkeys(entities.corpus[id].title for e in asked for id in e.given("mixed"))]
    photos = [load_picture(each.image) for each in asked]
    vectors = both(
        siglip.Siglip,
        settings.DEFAULT_PICTURE_EMBEDDER,
        lambda model: [*model.pictures(photos), *model.texts(titles)],
    )
    cosines("photos", *(each[:COUNT] for each in vectors))
    cosines("headings", *(each[COUNT:] for each in vectors))
    gold = [titles.index(entities.corpus[each.gold[0]].title) for each in asked]
    exact, rounded = (1.0 * ((e[:COUNT] @ e[COUNT:].T).argmax(1) == gold) for e in vectors)
    print(f"the right heading is nearest, of {len(titles)}:", *map(interval, (exact, rounded)))
    print("  8 bits minus float32:", interval(rounded - exact))
