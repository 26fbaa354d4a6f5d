"""What is drawn on a page besides its text: figures, or a scan."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import pypdfium2 as pdfium

from holdgaze.core.pictures import Picture
from holdgaze.core.records import Block, BlockKind, Region
from holdgaze.core.tracks import Box
from holdgaze.readers.blocks import STORED_SIDE, stored_picture
from holdgaze.readers.layout import Run, area_of, holds, union
from holdgaze.readers.pdf.text_layer import TextLayer, box_of

_CAPTION = re.compile(
    r"(fig(ure|ura)?|abb(ildung)?|illustration|рис(унок)?|图|図|그림)\.?\s*\d[\d.–-]*(?!\d)(?!,|\s[a-z])",
    re.IGNORECASE,
)
_SMALLEST_FIGURE = 24  # points; below this it is a bullet or an ornament
_THICKEST_LINE = 4
_PROSE_LINE = 45  # characters; a label inside a figure is shorter
_OUTLINED_TEXT = 100  # paths; text that was turned into outlines has one for each letter
_MAY_HOLD_TEXT = 0.15  # of the page
_PRECISION = 10  # PDFium maps points to whole pixels


class Drawing:
    """Boxes are those of the text layer: in points, with the text upright."""

    def __init__(self, page: Any, layer: TextLayer) -> None:
        self._page = page
        self._number = layer.number
        self._frame = layer.frame
        self.whole: Box = (0, 0, layer.frame.width, layer.frame.height)
        device = (round(value * _PRECISION) for value in self.whole)
        self._upright = pdfium.PdfPosConv(page, (*device, -layer.frame.turns % 4))

    def may_be_scan(self) -> bool:
        covered = sum(map(area_of, self._images))
        return covered > _MAY_HOLD_TEXT * area_of(self.whole) or len(self._objects) > _OUTLINED_TEXT

    def is_one_image(self) -> bool:
        return any(area_of(image) > 0.9 * area_of(self.whole) for image in self._images)

    def untyped_images(self, lines: Sequence[Run]) -> list[Box]:
        """Images large enough to be a pasted table or scan, with no typed text over them."""
        large = (
            image for image in self._images if area_of(image) > _MAY_HOLD_TEXT * area_of(self.whole)
        )
        return [image for image in large if not any(holds(image, line.box) for line in lines)]

    def strokes(self) -> list[Box]:
        """List the straight lines, across and down."""
        paths = (box for is_image, box in self._objects if not is_image)
        return [box for box in paths if min(box[2] - box[0], box[3] - box[1]) < _THICKEST_LINE]

    def struck_out(self, layer: TextLayer) -> Iterator[Run]:
        """Yield the words that a line, or a reviewer's mark, runs through from end to end."""
        strokes = [box for box in self.strokes() if box[3] - box[1] < _THICKEST_LINE]
        for mark in layer.parsed.annotations or ():
            if mark.subtype.lower() == "strikeout":
                strokes += map(box_of, mark.quadpoint_rects or [mark.rect])
        words = sorted(layer.words, key=lambda word: word.middle)
        middles = [word.middle for word in words]
        for left, top, right, bottom in strokes:
            level = (top + bottom) / 2
            near = words[bisect_left(middles, level - 6) : bisect_left(middles, level + 6)]
            crossed = [
                word
                for word in sorted(near, key=lambda word: word.box[0])
                # An underline lies a third of the height below the middle.
                if -0.1 < (level - word.middle) / word.size < 0.2
                and min(right, word.box[2]) - max(left, word.box[0])
                > 0.6 * (word.box[2] - word.box[0])
            ]
            # A chart's grid line runs through its labels, and far beyond them.
            if crossed and sum(w.box[2] - w.box[0] + w.size for w in crossed) > right - left:
                for item in layer.runs:
                    if own := [word for word in crossed if holds(item.box, word.box)]:
                        text = " ".join(word.text for word in own).rstrip(".,;")
                        yield Run(text, union(word.box for word in own), 1.0)

    def render(self, box: Box, longest_side: int) -> Picture:
        left, top, right, bottom = box
        bitmap = self._page.render(
            scale=longest_side / max(right - left, bottom - top),
            rotation=-self._frame.turns % 4 * 90,
            crop=(left, self._frame.height - bottom, self._frame.width - right, top),
        )
        picture: Picture = bitmap.to_pil().convert("RGB")
        return picture

    def in_frame(self, bounds: tuple[float, float, float, float]) -> Box:
        """From PDFium's page space, which is unrotated, uncropped and measured from the bottom."""
        across, down = zip(
            self._upright.to_bitmap(*bounds[:2]), self._upright.to_bitmap(*bounds[2:]), strict=True
        )
        left, right = (min(max(x / _PRECISION, 0), self._frame.width) for x in sorted(across))
        top, bottom = (min(max(y / _PRECISION, 0), self._frame.height) for y in sorted(down))
        return left, top, right, bottom

    def figure(self, box: Box) -> Run:
        block = Block(
            "",
            BlockKind.FIGURE,
            page=self._number,
            regions=(Region(0, 0, self._frame.fractions(box)),),
            picture=stored_picture(self.render(box, STORED_SIDE)),
        )
        return Run("", box, 1.0, block=block)

    def with_figures(self, lines: Sequence[Run], seen: set[bytes]) -> list[Run]:
        """Put each figure before its caption, or the nearest text. A logo counts only once."""
        places: dict[int, list[Box]] = {}
        for at, line in enumerate(lines):
            if _CAPTION.match(line.text) and (box := self._drawn_above(line, lines)):
                places[at] = [box]
        captioned = [boxes[0] for boxes in places.values()]
        for image in self._images:
            is_background = self.is_one_image() and sum(len(line.text) for line in lines) > 1000
            if (
                _is_sizeable(image)
                and not is_background
                and not any(holds(box, image) for box in captioned)
            ):
                places.setdefault(_nearest_line(image, lines), []).append(image)

        ordered = []
        for at in range(len(lines) + 1):
            for figure in map(self.figure, places.get(at, ())):
                if figure.block and figure.block.picture and figure.block.picture not in seen:
                    seen.add(figure.block.picture)
                    ordered.append(figure)
            ordered += lines[at : at + 1]
        return ordered

    def _drawn_above(self, caption: Run, lines: Sequence[Run]) -> Box | None:
        """All that is drawn between a caption and the prose above it. Most diagrams are paths."""

        def over(box: Box) -> bool:
            return box[0] < caption.box[2] and box[2] > caption.box[0] and box[3] <= caption.middle

        prose = [
            line.box for line in lines if len(line.text) > _PROSE_LINE and " | " not in line.text
        ]
        captions = [line.box for line in lines if _CAPTION.match(line.text)]
        ceiling = max((box[1] for box in prose + captions if over(box)), default=0)
        between = [
            box for _, box in self._objects if box[1] >= ceiling and box[3] <= caption.middle
        ]
        if not (parts := [box for box in between if over(box)]):
            return None
        # A short caption is under only part of its figure, so the parts that touch those join in.
        left, _, right, _ = union(parts)
        left, top, right, bottom = union(
            box for box in between if box[0] <= right and box[2] >= left
        )
        # Bounds ignore clipping, and can reach into the next column.
        beside = [box for box in prose if top < box[1] < bottom]
        left = max([left, *(box[2] for box in beside if box[2] < caption.box[0])])
        right = min([right, *(box[0] for box in beside if box[0] > caption.box[2])])
        return (left, top, right, bottom) if _is_sizeable((left, top, right, bottom)) else None

    @cached_property
    def _images(self) -> list[Box]:
        return [box for is_image, box in self._objects if is_image]

    @cached_property
    def _objects(self) -> list[tuple[bool, Box]]:
        """(whether it is an image, its box) for each image and path on the page."""
        return list(self._find_objects())

    def _find_objects(self) -> Iterator[tuple[bool, Box]]:
        kinds = pdfium.raw.FPDF_PAGEOBJ_IMAGE, pdfium.raw.FPDF_PAGEOBJ_PATH
        for drawn in self._page.get_objects(filter=kinds):
            bounds, form = drawn.get_bounds(), drawn.container
            while form:  # inside a form, bounds are in the form's own space
                bounds, form = form.get_matrix().on_rect(*bounds), form.container
            yield drawn.type == kinds[0], self.in_frame(bounds)


def _is_sizeable(box: Box) -> bool:
    return min(box[2] - box[0], box[3] - box[1]) >= _SMALLEST_FIGURE


def _nearest_line(image: Box, lines: Sequence[Run]) -> int:
    """Where in `lines` an image with no caption goes: next to the text that is nearest."""

    def distance(at: int) -> float:
        left, top, right, bottom = lines[at].box
        return max(left - image[2], image[0] - right, 0) + max(top - image[3], image[1] - bottom, 0)

    if not lines:
        return 0
    nearest = min(range(len(lines)), key=distance)
    return nearest + 1 if lines[nearest].middle < image[1] else nearest
