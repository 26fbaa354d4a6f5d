"""Word documents, as they read with their tracked changes accepted."""

import re
from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from holdgaze.core.records import Block, Document
from holdgaze.readers.blocks import END_OF_SECTIONS, comment
from holdgaze.readers.marks import RAISED, STRUCK, marked, resolved, tick_box
from holdgaze.readers.office import drawing
from holdgaze.readers.office.package import (
    SCRIPTS,
    Element,
    Package,
    attribute,
    count_pages,
    is_on,
    opened,
    tag,
    without_fallbacks,
)
from holdgaze.readers.office.tree import PLACEHOLDER, TITLE, Tree
from holdgaze.readers.symbols import as_drawn

__all__ = ["count_pages", "read"]

_RAISED_BY = 6  # half points. Less only adjusts the baseline
_WORD = re.compile(r"\w+")


def read(path: Path) -> Document:
    with opened(path) as package:
        tree, main = Tree(), package.main_part()
        styles = {
            attribute(each.getparent(), "styleId"): each
            for part in package.linked(main, "styles")
            for each in package.xml(part).iterfind("{*}style/{*}rPr")
        }
        comments = {
            attribute(each, "id"): tree.placeholder(
                [comment(" ".join(_paragraphs(each)), attribute(each, "author"))]
            )
            for part in package.linked(main, "comments")
            for each in package.xml(part)
        }
        parts = {
            name: package.xml(name)
            for name in (main, *package.linked(main, "footnotes", "endnotes"))
        }
        for name, root in parts.items():
            _drop_deleted(root)
            _mark_runs(root, styles)
            _write_form_fields(root)
            _place_linked_parts(root, name, package, tree)
            for reference in root.iter("{*}commentReference"):
                _become_text(reference, comments.get(attribute(reference, "id"), ""))
        _mark_title(parts[main], package, main)
        blocks = tree.blocks(package.with_parts(parts), "docx")
        margins = [
            text
            for part in package.linked(main, "header", "footer")
            for text in _paragraphs(_mark_runs(without_fallbacks(package.xml(part)), styles))
        ]
    missed = _missed(parts[main], blocks)
    return Document([*blocks, END_OF_SECTIONS, *map(Block, dict.fromkeys([*missed, *margins]))])


def _drop_deleted(root: Element) -> None:
    """Drop the rows and paragraphs that a change deletes, or they would keep their numbers."""
    for mark in [*root.iter("{*}del", "{*}moveFrom")]:
        holder = next(mark.iterancestors("{*}p", "{*}tr"), None)
        if (
            holder is None
            or holder.getparent() is None
            or tag(mark.getparent()) not in ("rPr", "trPr")
        ):
            continue
        kept = (text for text in holder.iter("{*}t") if not [*text.iterancestors("{*}moveFrom")])
        if tag(holder) == "tr" or next(kept, None) is None:
            holder.getparent().remove(holder)


def _mark_runs(root: Element, styles: dict[str, Element]) -> Element:
    """`styles` are the run properties of each style. A run's own come first."""
    for each in root.iter("{*}sym", "{*}noBreakHyphen"):
        sign = chr(int(attribute(each, "char") or "2D", 16))
        _become_text(each, as_drawn(sign, attribute(each, "font")))
    for own in root.iterfind(".//{*}r/{*}rPr"):
        style = styles.get(attribute(own.find("{*}rStyle"), "val"), ())
        settings = {tag(each): each for each in (*style, *own)}
        on = {name for name, each in settings.items() if is_on(each)}
        rise = attribute(settings.get("position"), "val").rstrip("pt")
        script = SCRIPTS.get(attribute(settings.get("vertAlign"), "val"), "")
        script = script or (RAISED if rise.isdecimal() and int(rise) >= _RAISED_BY else "")
        for text in own.getparent().iterfind("{*}t"):
            shown = as_drawn(text.text or "", attribute(settings.get("rFonts"), "ascii"))
            shown = marked(marked(shown, script), STRUCK if on & {"strike", "dstrike"} else "")
            text.text = "" if "vanish" in on else shown
    return root


def _write_form_fields(root: Element) -> None:
    """The older tick boxes and drop-downs keep their value in no text."""
    for field in root.findall(".//{*}fldChar/{*}ffData"):
        if (box := field.find("{*}checkBox")) is not None:
            states = [*box.iterfind("{*}checked"), *box.iterfind("{*}default")]
            value = tick_box(bool(states) and is_on(states[0]))
        elif entries := field.findall("{*}ddList/{*}listEntry"):
            chosen = [*field.iter("{*}result"), *field.iter("{*}default"), None]
            value = attribute(entries[int(attribute(chosen[0], "val") or 0) % len(entries)], "val")
        else:
            continue
        field.getparent().getparent().addprevious(_run(root, value))


def _place_linked_parts(root: Element, name: str, package: Package, tree: Tree) -> None:
    links = package.links(name)
    for each in [*root.iter("{*}chart", "{*}relIds", "{*}OLEObject", "{*}altChunk")]:
        if not (link := links.get(attribute(each, "id") or attribute(each, "dm"))):
            continue
        placeholder = tree.placeholder(drawing.linked_contents(link, package))
        if tag(each) == "altChunk":
            each.clear()
            each.tag = _named(root, "p")
            each.append(_run(root, placeholder))
        elif (run := next(each.iterancestors("{*}r"), None)) is not None:
            run.addnext(_run(root, placeholder))
            # With the picture that stands in for it.
            etree.strip_elements(run, "{*}AlternateContent", "{*}drawing", "{*}object")


def _mark_title(root: Element, package: Package, main: str) -> None:
    """A style's id is in the writer's language, and its name in English."""
    ids = {
        attribute(name.getparent(), "styleId")
        for part in package.linked(main, "styles")
        for name in package.xml(part).iterfind("{*}style/{*}name")
        if attribute(name, "val").lower() == "title"
    }
    for style in root.findall("{*}body/{*}p/{*}pPr/{*}pStyle"):
        if attribute(style, "val") in ids:
            style.getparent().getparent().append(_run(root, TITLE))


def _missed(root: Element, blocks: list[Block]) -> Iterator[str]:
    """Paragraphs in some place that anydoc doesn't look, so that none is lost unnoticed."""
    held = {word for block in blocks for word in _WORD.findall(block.text)}
    etree.strip_elements(without_fallbacks(root), "{*}moveFrom", "{*}del", "{*}rt", "{*}oMath")
    for text in _paragraphs(root):
        words = _WORD.findall(text)
        if len(words) > 1 and 2 * sum(word in held for word in words) < len(words):
            yield text


def _paragraphs(root: Element) -> Iterator[str]:
    for paragraph in root.iter("{*}p"):
        pieces = (
            each.text or "" if tag(each) == "t" else " "
            for each in paragraph.iter("{*}t", "{*}tab", "{*}ptab", "{*}br")
            if next(each.iterancestors("{*}p")) is paragraph  # and not a text box's
        )
        text = PLACEHOLDER.sub("", resolved("".join(pieces))).replace(TITLE, "")
        yield from filter(None, [" ".join(text.split())])
    yield from (attribute(watermark, "string") for watermark in root.iter("{*}textpath"))


def _run(root: Element, text: str) -> Element:
    run = etree.Element(_named(root, "r"))
    _become_text(etree.SubElement(run, _named(root, "t")), text)
    return run


def _become_text(element: Element, text: str) -> None:
    element.clear()
    element.tag, element.text = _named(element, "t"), text
    element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")


def _named(like: Element, name: str) -> str:
    return str(etree.QName(etree.QName(like).namespace, name))
