"""Markdown: headings, tables, and the local pictures that it shows."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from holdgaze.core.front_matter import front_matter
from holdgaze.core.records import Block, BlockKind, Document
from holdgaze.readers.blocks import LinkedPictures, table_block
from holdgaze.readers.text import decode

_PARSER = MarkdownIt("commonmark").enable("table")
_FRONT_MATTER = re.compile(r"---\n\w[\w-]*:.*?\n---\n", re.DOTALL)


def read(path: Path, *, confined: bool = False) -> Document:
    source, remark = decode(path)
    return replace(parse(source, path.parent, confined=confined), remark=remark)


def parse(source: str, folder: Path, *, confined: bool) -> Document:
    blocks = []
    start, metadata = 0, {}
    if front := _FRONT_MATTER.match(source):
        # Markdown itself would take its last line for a heading.
        blocks.append(Block(front[0][4:-5], offset=4))
        start, metadata = front.end(), front_matter(blocks[0].text)
    line_starts = list(
        accumulate((len(line) + 1 for line in source[start:].split("\n")), initial=start)
    )
    pictures = LinkedPictures(folder, confined)
    tree = SyntaxTreeNode(_PARSER.parse(source[start:]))
    for node in tree.children:
        first, last = node.map or (0, 0)
        offset = line_starts[first]
        written = source[offset : line_starts[last]].rstrip()
        images = [each for each in node.walk() if each.type == "image"]
        if node.type == "heading":
            blocks.append(Block(_plain(node), BlockKind.HEADING, int(node.tag[1]), offset=offset))
        for image in images:
            blocks.append(
                Block("", BlockKind.FIGURE, picture=pictures.load(str(image.attrs["src"])))
            )
        if node.type == "table":
            blocks.append(table_block(_rows(node, source, line_starts)))
        elif node.type not in ("heading", "hr"):
            is_caption = images and node.type == "paragraph"
            blocks.append(Block(_plain(node) if is_caption else written, offset=offset))
    return Document(blocks, attachments=pictures.names, metadata=metadata)


def _rows(table: SyntaxTreeNode, source: str, line_starts: list[int]) -> Iterator[list[str]]:
    """Markdown drops the cells past the header's. They come of a bar inside one, as in `a | b`."""
    for row in (each for each in table.walk() if each.type == "tr"):
        first, last = row.map or (0, 0)
        written = source[line_starts[first] : line_starts[last]].strip().removeprefix("|")
        cells = re.split(r"(?<!\\)\|", written.removesuffix("|"))
        if not any(map(str.strip, cells[len(row.children) :])):
            yield [_plain(cell) for cell in row.children]
            continue
        joined: list[str] = []
        for cell in cells:
            is_in_code = joined and joined[-1].count("`") % 2
            joined.append(f"{joined.pop()}|{cell}" if is_in_code else cell)
        yield [_plain(SyntaxTreeNode(_PARSER.parseInline(cell.strip()))) for cell in joined]


def _plain(node: SyntaxTreeNode) -> str:
    """Text without Markdown's marks. A picture leaves its description, and a line break a space."""
    kept = ("text", "code_inline", "html_inline", "softbreak", "hardbreak")
    text = "".join(
        each.content or " " * each.type.endswith("break")
        for each in node.walk()
        if each.type in kept
    )
    return re.sub(r"<br\s*/?>", " ", text).strip()
