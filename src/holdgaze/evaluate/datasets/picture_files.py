"""Finding the picture that a question names, however the download was unpacked."""

import os
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath

from holdgaze.core.errors import InputError
from holdgaze.evaluate.datasets.rows import json_file
from holdgaze.evaluate.datasets.types import Row

SUFFIXES = {
    ".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif", ".heic", ".heif",
}  # fmt: skip
_COCO_PREFIX = re.compile(r"^coco_[a-z]+\d{4}_")


class _Listed(Row):
    id: str
    file_name: str


class _Listing(Row):
    images: list[_Listed]


class PictureFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find(self, written: str, place: str) -> Path:
        """`written` is a path from the folder, or else a name or id anywhere below it."""
        name = PurePosixPath(written.replace("\\", "/"))
        if (direct := self._folder / Path(name).expanduser()).is_file():
            return direct
        found = self._by_stem.get(_stem(name)) or self._by_stem.get(self._listed.get(written, ""))
        if len(name.parts) > 1 and found:
            # ScienceQA calls every picture image.png. DocVQA's folder is often left out.
            same_folder = [file for file in found if file.parent.name == name.parent.name]
            found = same_folder if name.parent.name.isdecimal() else same_folder or found
        if not found:
            raise InputError(
                f"{place}: there is no picture at {direct}, or of that name below "
                f"{self._folder}. Check it, or give the pictures' folder with --images."
            )
        if len({file.stat().st_size for file in found}) > 1:  # COCO's years hold the same photos
            raise InputError(
                f"{place}: {written} could be {found[0]} or {found[1]}. Give its path."
            )
        return found[0]

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        seen = set()
        for folder, below, names in os.walk(self._folder, followlinks=True):
            if (real := Path(folder).resolve()) in seen:  # a link that loops
                below.clear()
                continue
            seen.add(real)
            for file in (Path(folder, name) for name in sorted(names)):
                if file.suffix.lower() in SUFFIXES:
                    files[_stem(PurePosixPath(file.name))].append(file)
        return files

    @cached_property
    def _listed(self) -> dict[str, str]:
        """iNaturalist's files have random names, which its own annotations tie to ids."""
        listings = (self._folder / f"{split}.json" for split in ("train", "train_mini", "val"))
        return {
            image.id: _stem(PurePosixPath(image.file_name))
            for listing in listings
            if listing.is_file() and listing.with_suffix("").is_dir()
            for image in json_file(listing, _Listing).images
        }


def _stem(name: PurePosixPath) -> str:
    return _COCO_PREFIX.sub(
        "", (name.stem if name.suffix.lower() in SUFFIXES else name.name).lower()
    )
