"""What any picture-text embedder offers."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from holdgaze.core.pictures import Picture, fingerprint
from holdgaze.models.hub import assets, stamp
from holdgaze.models.picture_scale import UNRELATED_TEXTS, PictureScale, Vectors, unrelated_pictures


class PictureEmbedder(ABC):
    """Unit vectors for pictures and short texts, in one space."""

    def __init__(self, folder: Path, width: int) -> None:
        self._folder, self.width = folder, width
        self._scale: PictureScale | None = None
        self._last_photos: tuple[list[bytes], Vectors] | None = None

    @abstractmethod
    def pictures(self, pictures: Sequence[Picture]) -> Vectors: ...

    @abstractmethod
    def texts(self, texts: Sequence[str]) -> Vectors: ...

    def photos(self, pictures: Sequence[Picture]) -> Vectors:
        """As `pictures`, for a question's own. The last are remembered for search's next stage."""
        key = [fingerprint(each) for each in pictures]
        last = self._last_photos
        if last is None or last[0] != key:
            last = self._last_photos = key, self.pictures(pictures)
        return last[1]

    @property
    def scale(self) -> PictureScale:
        self._scale = self._scale or self._measured_scale()
        return self._scale

    def _measured_scale(self) -> PictureScale:
        """It is kept on disk beside the models, as it takes seconds to measure."""
        references = zlib.crc32("".join(UNRELATED_TEXTS).encode())
        file = assets() / "scales" / f"{stamp(self._folder)}-{references}.npz"
        with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(file) as kept:
            return PictureScale(**kept)
        scale = PictureScale(self.texts(UNRELATED_TEXTS), self.pictures([*unrelated_pictures()]))
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            np.savez(file, **vars(scale))
        return scale
