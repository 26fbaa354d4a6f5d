"""PowerPoint decks, with speaker notes, comments and the data behind charts. A slide is a page."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from holdgaze.core.records import Block, BlockKind, Document, Region
from holdgaze.core.tracks import Box
from holdgaze.readers.blocks import comment
from holdgaze.readers.office import drawing
from holdgaze.readers.office.package import (
    Element,
    Package,
    attribute,
    count_pages,
    opened,
    tag,
    without_fallbacks,
)

__all__ = ["count_pages", "read"]

_SHAPES = ("{*}sp", "{*}pic", "{*}graphicFrame", "{*}cxnSp")
_TITLES = ("title", "ctrTitle")


def read(path: Path) -> Document:
    with opened(path) as package:
        return Document(list(_Deck(package).blocks()))


class _Deck:
    def __init__(self, package: Package) -> None:
        self._package, self._main = package, package.main_part()
        self._root = package.xml(self._main)
        self._template = cache(package.xml)
        self._authors = {
            each.get("id"): each.get("name", "")
            for part in package.linked(self._main, "commentAuthors", "authors")
            for each in package.xml(part)
        }
        self._seen: set[str] = set()  # of the texts on layouts, and the footers

    def blocks(self) -> Iterator[Block]:
        links = self._package.links(self._main)
        for page, each in enumerate(self._root.iterfind("{*}sldIdLst/{*}sldId"), 1):
            own = [*self._slide(part := links[attribute(each, "id")].part)]
            # A title heads its whole slide, wherever it is among the shapes, and no other slide.
            own.sort(key=lambda block: block.level != 1)
            if not own or own[0].level != 1:
                own.insert(0, Block("", BlockKind.HEADING, level=1))
            if self._package.xml(part).get("show") in ("0", "false"):
                own[0] = replace(own[0], text=f"{own[0].text} (hidden slide)".lstrip())
            yield from (replace(block, page=page) for block in own)

    def _slide(self, part: str) -> Iterator[Block]:
        package, links = self._package, self._package.links(part)
        layouts = package.linked(part, "slideLayout")
        masters = [master for each in layouts for master in package.linked(each, "slideMaster")]
        templates = [*map(self._template, layouts + masters)]
        for shape in without_fallbacks(package.xml(part)).iter(*_SHAPES):
            role, box = _role(shape), self._box(shape, templates)
            for block in drawing.contents(shape, package, links):
                if role in _TITLES and block.kind is BlockKind.TEXT:
                    block = Block(" ".join(block.text.split()), BlockKind.HEADING, level=1)
                if role != "sldNum" and (role not in ("ftr", "dt") or self._is_new(block.text)):
                    yield replace(block, regions=(Region(0, len(block.text), box),) if box else ())
        for shape in (each for template in templates for each in template.iter("{*}sp")):
            if not _role(shape) and self._is_new(text := drawing.text_of(shape)):
                yield Block(text)
        for notes in package.linked(part, "notesSlide"):
            for shape in without_fallbacks(package.xml(notes)).iter("{*}sp"):
                yield Block("" if _role(shape) == "sldNum" else drawing.text_of(shape))
        for comments in package.linked(part, "comments"):
            for each in package.xml(comments).iter("{*}cm", "{*}reply"):
                bodies = map(drawing.text_of, each.iterfind("{*}txBody"))
                text = each.findtext("{*}text") or " ".join(bodies)
                yield comment(text, self._authors.get(each.get("authorId"), ""))

    def _is_new(self, text: str) -> bool:
        is_new = text not in self._seen
        self._seen.add(text)
        return is_new

    def _box(self, shape: Element, templates: list[Element]) -> Box | None:
        """A placeholder that was never moved has the place of its twin in the layout or master."""
        twins = (each for template in templates for each in _twins(shape, template))
        places = (_place(each) for group in ([shape], twins) for each in group)
        if not (place := next(filter(None, places), None)):
            return None
        left, top, width, height = place
        for group in shape.iterancestors("{*}grpSp"):  # which has coordinates of its own
            outer, inner = _place(group), _place(group, "chOff", "chExt")
            if outer and inner and inner[2] and inner[3]:
                across, down = outer[2] / inner[2], outer[3] / inner[3]
                left, top = (
                    outer[0] + (left - inner[0]) * across,
                    outer[1] + (top - inner[1]) * down,
                )
                width, height = width * across, height * down
        size = [float(attribute(self._root.find("{*}sldSz"), each) or 1) for each in ("cx", "cy")]
        left, top, right, bottom = (
            min(max(value / extent, 0.0), 1.0)
            for value, extent in zip((left, top, left + width, top + height), size * 2, strict=True)
        )
        return (left, top, right, bottom) if left < right and top < bottom else None


def _role(shape: Element) -> str:
    """Empty for a shape that is no placeholder."""
    placeholder = shape.find("*/{*}nvPr/{*}ph")
    return "" if placeholder is None else str(placeholder.get("type", "body"))


def _twins(shape: Element, template: Element) -> Iterator[Element]:
    def key(each: Element) -> str:
        by_index = tag(template) == "sldLayout"
        return attribute(each.find("*/{*}nvPr/{*}ph"), "idx") if by_index else _role(each)

    for each in template.iter("{*}sp") if _role(shape) else ():
        if _role(each) and key(each) == key(shape):
            yield each


def _place(shape: Element, corner: str = "off", size: str = "ext") -> Box | None:
    """Its left, top, width and height."""
    for frame in (*shape.iterfind("{*}xfrm"), *shape.iterfind("*/{*}xfrm")):
        at, extent = frame.find(f"{{*}}{corner}"), frame.find(f"{{*}}{size}")
        if at is not None and extent is not None:
            return int(at.get("x")), int(at.get("y")), int(extent.get("cx")), int(extent.get("cy"))
    return None
