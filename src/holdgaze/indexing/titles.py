"""Headings in the picture-text space, where a photo is compared with them.

One costs more to embed than its whole passage, and most indexes are never searched by photo. So
they are left until the first such search, unless the settings name a picture embedder.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from threading import Lock

from holdgaze.core.errors import HoldgazeError
from holdgaze.core.records import TITLE_SEPARATOR, Passage
from holdgaze.core.settings import OFF
from holdgaze.core.stopping import stop_if_asked
from holdgaze.models import catalogue, hardware
from holdgaze.store import Store, Vector, titles

_log = logging.getLogger(__name__)
_PASSAGES_A_COMMIT = 1024
_BATCH = 16  # labels, between checks for a stop
_WARN_ABOVE = 100  # labels
# By embedder and label, for an index that can't take them now.
_unstored: dict[tuple[str, str], Vector] = {}
_one_at_a_time = Lock()


def label(passage: Passage) -> str:
    """Its headings or, in a file with none, its opening words."""
    opens_file = passage.span is not None and passage.span[0] == 0
    return passage.title.replace(TITLE_SEPARATOR, ", ") or (
        passage.text[:300] if opens_file else ""
    )


def embed_labels(embedder: str, labels: Sequence[str]) -> dict[str, Vector]:
    distinct = [*dict.fromkeys(filter(None, labels))]
    vectors: dict[str, Vector] = {}
    for start in range(0, len(distinct), _BATCH):
        stop_if_asked()
        own = distinct[start : start + _BATCH]
        model = catalogue.picture_embedder(embedder, in_bulk=True)
        vectors |= zip(own, model.texts(own), strict=True)
    return vectors


def catch_up(store: Store) -> dict[str, Vector]:
    """Store those that it lacks. Any that it could not take are returned, by passage id."""
    embedder = store.required_manifest().picture_embedder
    if embedder == OFF or not titles.lacking(store):
        return {}
    unstored: dict[str, Vector] = {}
    with hardware.device_lock(), _one_at_a_time:
        lacking = titles.lacking(store)
        count = sum((embedder, each) not in _unstored for each in {*map(label, lacking)})
        if count > _WARN_ABOVE:
            _log.warning("Embedding %d headings, which search by photo needs once.", count)
        for start in range(0, len(lacking), _PASSAGES_A_COMMIT):
            vectors = _vectors(embedder, lacking[start : start + _PASSAGES_A_COMMIT])
            try:
                titles.add(store, vectors)
            except HoldgazeError:
                _unstored.update({(embedder, label(each)): own for each, own in vectors})
                unstored |= {each.id: own for each, own in vectors}
        if not unstored:
            for each in lacking:
                _unstored.pop((embedder, label(each)), None)
        if len(unstored) < len(lacking):
            with suppress(HoldgazeError), store.location.turn(wait=False):
                store.compact()
    return unstored


def _vectors(embedder: str, passages: Sequence[Passage]) -> list[tuple[Passage, Vector]]:
    labels = [*map(label, passages)]
    known = {each: _unstored[embedder, each] for each in labels if (embedder, each) in _unstored}
    known |= embed_labels(embedder, [each for each in labels if each not in known])
    return [(passage, known[each]) for passage, each in zip(passages, labels, strict=True)]
