"""OpenDocument texts and presentations. A slide is a page."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from lxml import etree

from holdgaze.core.records import Block, BlockKind, Document
from holdgaze.readers.blocks import END_OF_SECTIONS
from holdgaze.readers.office import odf
from holdgaze.readers.office.package import Element, Package, attribute, count_pages, opened, tag
from holdgaze.readers.office.tree import TITLE, Tree

__all__ = ["count_pages", "read"]

_DRAW, _TEXT = odf.namespace("drawing"), odf.namespace("text")


def read(path: Path) -> Document:
    with opened(path) as package:
        root, tree = odf.content(package), Tree()
        for annotation in [*root.iter("{*}annotation")]:
            _put(tree.placeholder([odf.comment_of(annotation)]), annotation)
        for link in [*root.iter("{*}object", "{*}object-ole")]:
            _put(tree.placeholder(odf.embedded_object(link, package)), link.getparent())
        _mark_title(root)
        slides = root.findall("{*}body/*/{*}page")
        for page, slide in enumerate(slides, 1):
            # A slide of its own, since anydoc moves a title before all other shapes.
            slide.addprevious(divider := etree.Element(slide.tag))
            divider.append(_frame(tree.placeholder([replace(END_OF_SECTIONS, page=page)])))
        blocks = tree.blocks(package.with_parts({"content.xml": root}), "odp" if slides else "odt")
        if slides:
            return Document([*_paged(blocks)])
        margins = dict.fromkeys(_margins(package))
    return Document([*blocks, END_OF_SECTIONS, *map(Block, margins)])


def _margins(package: Package) -> Iterator[str]:
    if "styles.xml" not in package:
        return
    root = package.xml("styles.xml")
    for styles in root.iterfind("{*}automatic-styles"):
        odf.mark(root, odf.marks_of(styles, package))
    for master in root.iter("{*}master-page"):
        yield from odf.paragraphs(master)


def _put(placeholder: str, element: Element) -> None:
    if next(element.iterancestors("{*}p", "{*}h"), None) is not None:
        odf.replace_with_text(element, placeholder)
    else:
        element.getparent().replace(element, _frame(placeholder))


def _frame(text: str) -> Element:
    frame = etree.Element(f"{_DRAW}frame")
    etree.SubElement(etree.SubElement(frame, f"{_DRAW}text-box"), f"{_TEXT}p").text = text
    return frame


def _mark_title(root: Element) -> None:
    styles = root.iterfind("{*}automatic-styles/{*}style")
    parents = {attribute(each, "name"): attribute(each, "parent-style-name") for each in styles}
    for each in root.iterfind("{*}body/{*}text/*"):
        style = attribute(each, "style-name")
        if tag(each) == "p" and parents.get(style, style) == "Title":
            each.text = TITLE + (each.text or "")


def _paged(blocks: list[Block]) -> Iterator[Block]:
    page = None
    for block, following in zip(blocks, [*blocks[1:], Block("")], strict=True):
        page = block.page or page
        is_titled = following.kind is BlockKind.HEADING and not following.page
        if not (block.page and is_titled):
            yield replace(block, page=page, level=min(block.level, 1))
