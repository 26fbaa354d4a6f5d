"""Gathering candidates, and each one's raw score on every signal.

keyword    BM25 of the question
dense      cosine of the question and the text
title      cosine of the photo and the passage's headings, in the picture-text space
picture    cosine of the photo and the passage's own picture
read       BM25 of the text in the photo, in units of one rare word
described  cosine of the question and the passage's own picture, when there is no photo
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from holdgaze.models import catalogue, ocr
from holdgaze.pictures import Picture
from holdgaze.records import Hit, values_of
from holdgaze.settings import OFF
from holdgaze.store import Store, Vector, VectorKind

# Enough for a label or a display that the photo is of; small print costs too much time.
_OCR_SIDE = 640


def gather(
    store: Store,
    query: str,
    pictures: Sequence[Picture],
    depth: int,
    under: Sequence[str],
) -> list[Hit]:
    """The best `depth` passages by each signal, in no order and not yet scored."""
    probes = _probes(store, query, pictures)
    matches = {"keyword": store.match(query, depth, under)}
    if words := " ".join(
        line.text for each in pictures for line in ocr.read_lines(each, _OCR_SIDE)[0]
    ):
        rare_word = math.log(1 + store.count())
        matches["read"] = {
            id: score / rare_word for id, score in store.match(words, depth, under).items()
        }

    ids = {id for scores in matches.values() for id in scores}
    for kind, vectors in probes.values():
        for vector in vectors:
            ids.update(store.nearest(kind, vector, depth, under))

    hits = []
    for entry in store.entries(ids):
        passage = entry.passage
        signals = {
            name: scores[passage.id] for name, scores in matches.items() if passage.id in scores
        }
        for name, (kind, vectors) in probes.items():
            if kind in entry.vectors:
                signals[name] = float(np.max(vectors @ entry.vectors[kind]))
        if not passage.text:  # a picture with no words goes by its name
            passage = replace(passage, text=PurePosixPath(passage.path).stem.replace("_", " "))
        hits.append(Hit(**values_of(passage), score=0.0, signals=signals))
    return hits


def _probes(
    store: Store, query: str, pictures: Sequence[Picture]
) -> dict[str, tuple[VectorKind, Vector]]:
    """For each signal: the stored vectors it looks at, and its own, of shape (n, width)."""
    probes: dict[str, tuple[VectorKind, Vector]] = {}
    manifest = store.required_manifest()
    if query:
        probes["dense"] = "text", catalogue.text_embedder(manifest.query_encoder).query(query)[None]
    if manifest.picture_embedder == OFF:
        return probes
    if pictures:
        vectors = catalogue.picture_embedder(manifest.picture_embedder).pictures(pictures)
        probes |= {"title": ("title", vectors), "picture": ("picture", vectors)}
    elif store.count("picture"):
        probes["described"] = (
            "picture",
            catalogue.picture_embedder(manifest.picture_embedder).texts([query]),
        )
    return probes
