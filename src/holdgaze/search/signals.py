"""Gathering candidates, and each one's raw score on every signal.

keyword    BM25 of the question
dense      cosine of the question and the text
title      cosine of the photo and the passage's headings, in the picture-text space
picture    cosine of the photo and the passage's own picture
read       BM25 of the text in the photo, in units of one rare word
described  cosine of the question and the passage's own picture, when there is no photo

`auto` has two more, which cost too much for any but the few passages that it is offered:

depicted   cosine of the photo and the passage's opening words, in the picture-text space
asked      the same for the question, which a passage must beat to tell more of the photo

The cosines of pictures differ from one embedder to the next, so scores are made from their
calibrated forms: `likeness` for `picture`, and `title_z` and so on for the others.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest
from pathlib import PurePosixPath
from threading import Lock
from typing import TypeAlias

import numpy as np
from cachetools import LRUCache, cached

from holdgaze.core.pictures import Picture, fingerprint
from holdgaze.core.records import Hit, Passage, values_of
from holdgaze.core.settings import OFF
from holdgaze.core.words import terms
from holdgaze.indexing.titles import catch_up
from holdgaze.models import catalogue, ocr
from holdgaze.models.protocols import Reranker
from holdgaze.store import Entry, Manifest, Store, Vector, VectorKind

# Enough for a label or a display that the photo is of; small print costs too much time.
_OCR_SIDE = 640
_TWO_WORDS, _ORDINARY = 1.3, 0.25  # in `read`, and a factor on it
_IN_NAMED_FILES = 10
_KEPT_READINGS = 16  # for the next question about the same photo


@dataclass(frozen=True)
class Probe:
    kind: VectorKind  # of the stored vectors that it looks at
    vectors: Vector  # its own, (n, width)
    calibrated: Callable[[Vector], dict[str, float]] = lambda _: {}  # from a stored vector


Probes: TypeAlias = dict[str, Probe]  # by signal
Matches: TypeAlias = dict[str, dict[str, float]]  # for each signal, BM25 by passage id


def gather(
    store: Store, query: str, pictures: Sequence[Picture], depth: int, named: Sequence[str] = ()
) -> list[Hit]:
    """Find the best `depth` passages by each signal, and the best few in the `named` files."""
    described = not pictures and store.count("picture") > 0
    probes = make_probes(store.required_manifest(), query, pictures, described=described)
    unstored = catch_up(store) if "title" in probes else {}
    matches = word_matches(lambda words: store.match(words, depth), store.count(), query, pictures)
    if named:
        matches["keyword"] |= store.match(query, _IN_NAMED_FILES, named)
    ids = {id for scores in matches.values() for id in scores}
    for probe in probes.values():
        for vector in probe.vectors:
            ids.update(store.nearest(probe.kind, vector, depth))
    if unstored:
        photos = probes["title"].vectors
        ids.update(nlargest(depth, unstored, key=lambda id: np.max(photos @ unstored[id])))
    entries = (
        replace(each, vectors={**each.vectors, "title": unstored[each.passage.id]})
        if each.passage.id in unstored
        else each
        for each in store.entries(ids)
    )
    return unscored_hits(entries, probes, matches, pictures)


def make_probes(
    manifest: Manifest, query: str, pictures: Sequence[Picture], *, described: bool
) -> Probes:
    probes: Probes = {}
    if query:
        encoder = catalogue.text_embedder(manifest.query_encoder)
        probes["dense"] = Probe("text", encoder.query(query)[None])
    if manifest.picture_embedder == OFF or not (pictures or described):
        return probes
    model = catalogue.picture_embedder(manifest.picture_embedder)
    scale = model.scale
    if pictures:
        photos = model.photos(pictures)
        return probes | {
            "title": Probe(
                "title", photos, lambda own: {"title_z": scale.z_score(photos, own[None])}
            ),
            "picture": Probe(
                "picture", photos, lambda own: {"likeness": scale.likeness(photos, own)}
            ),
        }
    asked = model.texts([query])
    probes["described"] = Probe(
        "picture", asked, lambda own: {"described_z": scale.z_score(own[None], asked)}
    )
    return probes


def word_matches(
    match: Callable[[str], Mapping[str, float]],
    passages: int,
    query: str,
    pictures: Sequence[Picture],
) -> Matches:
    """`match` gives BM25 scores in a collection of so many `passages`."""
    matches = {"keyword": dict(match(query))}
    if words := " ".join(map(_text_in, pictures)).strip():
        rare_word = math.log(1 + passages)
        matches["read"] = {id: score / rare_word for id, score in match(words).items()}
    return matches


@cached(LRUCache(_KEPT_READINGS), key=fingerprint, lock=Lock())
def _text_in(picture: Picture) -> str:
    return " ".join(line.text for line in ocr.read_lines(picture, _OCR_SIDE)[0])


def _is_named_in(pictures: Sequence[Picture], passage: Passage) -> bool:
    """By a code, or by a word of its headings. The word on a button, such as Start, is neither."""
    shown = {word for picture in pictures for word in terms(_text_in(picture))}
    codes = (word for word in terms(passage.text) if not word.isalpha())
    return not shown.isdisjoint([*codes, *terms(passage.title or PurePosixPath(passage.path).stem)])


def unscored_hits(
    entries: Iterable[Entry], probes: Probes, matches: Matches, pictures: Sequence[Picture] = ()
) -> list[Hit]:
    hits = []
    for entry in entries:
        passage = entry.passage
        signals = {
            name: scores[passage.id] for name, scores in matches.items() if passage.id in scores
        }
        if 0 < signals.get("read", 0) < _TWO_WORDS and not _is_named_in(pictures, passage):
            signals["read"] *= _ORDINARY
        for name, probe in probes.items():
            if (own := entry.vectors.get(probe.kind)) is not None:
                signals |= {name: float(np.max(probe.vectors @ own)), **probe.calibrated(own)}
        if not passage.text:  # a picture with no words goes by its name
            passage = replace(passage, text=PurePosixPath(passage.path).stem.replace("_", " "))
        hits.append(Hit(**values_of(passage), score=0.0, signals=signals))
    return hits


def appraise(
    hits: Sequence[Hit],
    query: str,
    pictures: Sequence[Picture],
    embedder: str,
    reranker: Reranker | None,
) -> list[Hit]:
    """The hits with `depicted`, `asked` and `reranker` among their signals. Their scores stay."""
    if not (hits and pictures) or embedder == OFF:
        return list(hits)
    model = catalogue.picture_embedder(embedder)
    photos = model.photos(pictures)
    asked, *texts = model.texts([query, *(hit.text for hit in hits)])

    def signals(name: str, text: Vector) -> dict[str, float]:
        return {
            name: float(np.max(photos @ text)),
            f"{name}_z": model.scale.z_score(photos, text[None]),
        }

    return [
        replace(hit, signals={**hit.signals, **signals("depicted", own), **signals("asked", asked)})
        for hit, own in zip(with_reranker_odds(hits, query, reranker), texts, strict=True)
    ]


def with_reranker_odds(hits: Sequence[Hit], query: str, reranker: Reranker | None) -> list[Hit]:
    """For those that search did not rerank."""
    texts = [hit.with_origin for hit in hits if "reranker" not in hit.signals]
    if not (texts and reranker):
        return list(hits)
    odds = iter(reranker.log_odds(query, texts))
    return [
        hit
        if "reranker" in hit.signals
        else replace(hit, signals={**hit.signals, "reranker": next(odds)})
        for hit in hits
    ]
