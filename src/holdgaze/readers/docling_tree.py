"""From docling's document tree to blocks, for Word, PowerPoint, HTML and EPUB."""

from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from docling.datamodel.base_models import InputFormat
from docling.datamodel.document import InputDocument

from holdgaze.core.errors import InputError
from holdgaze.core.pictures import load_picture
from holdgaze.core.records import Block, BlockKind, Region
from holdgaze.readers import limits
from holdgaze.readers.blocks import stored_picture, table_block
from holdgaze.readers.scan import scanned_text

_SMALLEST_FIGURE = 48  # pixels; below this it is an icon or a spacer
_MAY_HOLD_TEXT = 600  # pixels; a pasted scan or screenshot


def count_pages(path: Path) -> int:
    """For the deadline, each picture in the archive is a page that may need OCR."""
    limits.require_sound_archive(path)
    with ZipFile(path) as archive:
        pictures = sum(
            name.lower().endswith((".png", ".jpg", ".jpeg")) for name in archive.namelist()
        )
    return min(pictures, limits.PAGES)


def convert(
    source: Path | BytesIO, format: InputFormat, backend: Any, options: Any = None
) -> list[Block]:
    # The backend alone: docling's converter would bring its layout models' pipeline with it.
    opened: Any = InputDocument(source, format, backend, options, filename=f"file.{format.value}")
    if not opened.valid:
        raise InputError(f"It is damaged, or not a {format.value} file. Get a new copy.")
    tree = opened._backend.convert()
    return list(_Walk(tree).blocks(tree.body))


class _Walk:
    def __init__(self, tree: Any) -> None:
        self._tree = tree

    def blocks(self, node: Any) -> Iterator[Block]:
        label = node.label.value
        children = self._children(node)
        if label in ("title", "section_header"):
            text, children = self._text(node)
            level = 1 if label == "title" else node.level + 1
            yield self._placed(Block(" ".join(text.split()), BlockKind.HEADING, level), node)
        elif label == "table":
            yield self._placed(_table(node.data), node)
            # The children repeat the cells, apart from pictures, inner tables and the caption.
            children = [
                each
                for each in self._descendants(node)
                if each.label.value in ("picture", "caption", "table")
            ]
        elif label == "picture":
            yield from self._picture(node)
        elif label == "inline" or hasattr(node, "text"):
            text, children = self._text(node)
            marker = f"{node.marker or '-'} " if label == "list_item" and text.strip() else ""
            yield self._placed(Block(marker + text.strip()), node)
        for child in children:
            yield from self.blocks(child)

    def _text(self, node: Any) -> tuple[str, list[Any]]:
        """A paragraph's text, which styles split among its children, and its other children."""
        text = _marked(node)
        rest: list[Any] = []
        for child in self._children(node):
            is_part = node.label.value == "inline" and hasattr(child, "text")
            if is_part or (child.label.value == "inline" and not text and not rest):
                part, others = self._text(child)
                text, rest = text + part, rest + others
            else:
                rest.append(child)
        return text, rest

    def _picture(self, node: Any) -> Iterator[Block]:
        if node.meta and node.meta.tabular_chart:
            yield self._placed(_table(node.meta.tabular_chart.chart_data), node)
        elif (
            node.image
            and (picture := node.image.pil_image)
            and min(picture.size) >= _SMALLEST_FIGURE
        ):
            picture = load_picture(picture)
            yield self._placed(Block("", BlockKind.FIGURE, picture=stored_picture(picture)), node)
            if max(picture.size) >= _MAY_HOLD_TEXT:
                yield self._placed(Block(scanned_text(picture)), node)

    def _placed(self, block: Block, node: Any) -> Block:
        """Only slides have pages and boxes. Speaker notes have a page and no box."""
        source = next(
            (each for each in (node, *self._children(node)) if getattr(each, "prov", None)), None
        )
        if source is None or source.prov[0].page_no not in self._tree.pages:
            return block
        page = source.prov[0].page_no
        size = self._tree.pages[page].size
        box = source.prov[0].bbox.to_top_left_origin(size.height).normalized(size)
        left, top, right, bottom = (min(max(value, 0.0), 1.0) for value in box.as_tuple())
        region = Region(0, len(block.text), (left, top, right, bottom))
        return replace(block, page=page, regions=(region,) if box.area() else ())

    def _children(self, node: Any) -> list[Any]:
        return [child.resolve(self._tree) for child in node.children]

    def _descendants(self, node: Any) -> Iterator[Any]:
        for child in self._children(node):
            yield child
            if child.label.value not in ("picture", "table"):
                yield from self._descendants(child)


def _marked(node: Any) -> str:
    """Plain text would turn 10³ into 103, and a struck-out price into the current one."""
    text: str = getattr(node, "text", "")
    if not (style := getattr(node, "formatting", None)) or not text.strip():
        return text
    if style.strikethrough:
        return f"~~{text}~~"
    return f"^{text}" if style.script.value == "super" and text.lstrip("-−").isdigit() else text


def _table(data: Any) -> Block:
    return table_block([cell.text for cell in row] for row in data.grid)
