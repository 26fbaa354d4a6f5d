"""A track's class. From above, a detector takes one car for a bus, a phone and a hot dog."""

import numpy as np

from holdgaze.core.settings import OFF
from holdgaze.core.tracks import has_moved
from holdgaze.models import catalogue
from holdgaze.readers.recording.tracker import Trail

_MOVERS = ("person", "car", "truck", "bus", "motorcycle", "bicycle")
_UNANIMOUS = 0.9
_SCALE = 100  # from a cosine to SigLIP's own logits


def name(trail: Trail, labels: list[str], picture_embedder: str) -> str:
    """By the frames' votes and, if those leave a doubt, by a second look at its best views."""
    (usual, votes), total = trail.votes.most_common(1)[0], trail.votes.total()
    movers = [each for each in _MOVERS if each in labels and has_moved(trail.sightings)]
    is_plain = votes >= _UNANIMOUS * total and (usual in movers or not movers)
    if is_plain or picture_embedder == OFF:
        return usual
    options = list(dict.fromkeys([*trail.votes, *movers]))
    model = catalogue.picture_embedder(picture_embedder)
    cosines = model.pictures(trail.views) @ model.texts([f"a {each}" for each in options]).T
    prior = np.log([trail.votes[each] / total + 0.05 for each in options])
    return options[int(np.argmax(_SCALE * cosines.mean(axis=0) + prior))]
