"""Puts any picture-text embedder's cosines on one scale.

A cosine of 0.11 is a sure match for SigLIP, and none at all for CLIP. So a picture is also compared
with fixed texts and pictures that have nothing to do with it, and a match is measured against those
(Z-norm, Auckenthaler et al. 2000).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from holdgaze.core.pictures import Picture

Vectors = NDArray[np.float32]

# As unlike as headings and captions are, so that a picture can match one or two at most.
UNRELATED_TEXTS = (
    "accordion", "Annual report, Revenue by region", "a harbour at night", "tulip",
    "The valve must be closed before the pump is started.", "walrus", "Terms of payment",
    "a child on a swing", "espresso machine", "Floor plan of the second storey", "glacier",
    "They were waiting for the train because the road was closed.", "lentil soup", "dragonfly",
    "Installation, Connecting the cables", "a crowd at a concert", "wheelbarrow", "chess",
    "sonnet: a poem of fourteen lines with a fixed scheme of rhymes", "leather boots",
    "X-ray of a wrist", "a cargo aircraft", "Minutes of the meeting", "coral reef",
    "The goalkeeper has caught the ball.", "cathedral", "a tidy bedroom", "Safety warnings",
    "granite: a hard, coarse rock that is used in building", "pineapple", "heron", "telescope",
)  # fmt: skip
_GRIDS, _SIDE = (2, 4, 12, 48), 224


def unrelated_pictures() -> Iterator[Picture]:
    """Patches of random colours, from coarse to fine."""
    seeded = np.random.default_rng(0)
    for cells in _GRIDS:
        colours = seeded.integers(0, 256, (cells, cells, 3), np.uint8)
        yield Image.fromarray(colours).resize((_SIDE, _SIDE))


@dataclass(frozen=True)
class PictureScale:
    texts: Vectors  # of `UNRELATED_TEXTS`, (texts, width)
    pictures: Vectors  # of `unrelated_pictures`, (pictures, width)

    def z_score(self, pictures: Vectors, texts: Vectors) -> float:
        """Of the best pair: how many standard deviations its cosine is above unrelated texts'."""
        unrelated = pictures @ self.texts.T  # (pictures, unrelated texts)
        mean, deviation = unrelated.mean(1, keepdims=True), unrelated.std(1, keepdims=True)
        return float(np.max((pictures @ texts.T - mean) / deviation))

    def likeness(self, photos: Vectors, picture: Vectors) -> float:
        """From 0, for as like a photo as unrelated pictures are, to 1 for a copy of it."""
        unrelated = (photos @ self.pictures.T).mean(1)
        return float(np.max((photos @ picture - unrelated) / (1 - unrelated)))
