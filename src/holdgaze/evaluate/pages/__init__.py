"""Self-contained HTML pages: no outside asset, and users' text stays text."""

import math
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray
from PIL import Image, ImageFilter, ImageOps

from holdgaze.core.pictures import Picture, shrink


def render(template: str, **values: Any) -> str:
    pages = Environment(
        loader=PackageLoader("holdgaze.evaluate", "pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.globals["ticks"] = ticks
    pages.filters["file_name"] = lambda path: PurePosixPath(path).name
    return pages.get_template(template).render(values)


def ticks(top: float) -> Sequence[float]:
    """Round values for an axis from 0 to at least `top`."""
    rough = (top or 1) / 4
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * each for each in (1, 2, 2.5, 5, 10) if power * each >= rough)
    return [step * n for n in range(math.ceil((top or 1) / step) + 1)]


def heat_map(picture: Picture, heat: NDArray[np.float64], longest_side: int) -> Picture:
    """The picture in dim grey, lit where `heat`, a grid from 0 to 1, is high."""
    grey = shrink(picture, longest_side).convert("L").point(lambda level: 0.6 * level)
    levels = Image.fromarray((255 * heat).astype(np.uint8)).resize(grey.size)
    levels = levels.filter(ImageFilter.GaussianBlur(max(grey.size) / 50))
    colours = ImageOps.colorize(levels, black="#5b21b6", mid="#f0503c", white="#ffe66b")
    opacity = levels.point(lambda level: min(1.6 * level, 200))
    return Image.composite(colours, grey.convert("RGB"), opacity)
