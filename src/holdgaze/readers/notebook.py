"""Jupyter notebooks: prose, code, and what the code printed and drew."""

from base64 import b64decode
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import nbformat

from holdgaze.core.errors import InputError
from holdgaze.core.records import Block, BlockKind, Document
from holdgaze.readers import markdown
from holdgaze.readers.blocks import numbered
from holdgaze.readers.embedded import figure
from holdgaze.readers.html_tree import html_blocks
from holdgaze.readers.text import decode

_CELL_LEVEL = 7  # under any of Markdown's headings


def read(path: Path) -> Document:
    try:
        notebook = nbformat.convert(nbformat.reader.reads(decode(path).text), 4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise InputError("It is damaged, or not a notebook. Save it again.") from error
    blocks: list[Block] = []
    linked: list[str] = []
    for number, cell in enumerate(notebook.cells, 1):
        if cell.cell_type == "markdown":
            prose = markdown.parse(cell.source, path.parent, confined=True)
            blocks += [replace(block, offset=None) for block in prose.blocks]
            linked += prose.attachments
        elif cell.source.strip():
            blocks += [
                Block(f"Cell {number}", BlockKind.HEADING, _CELL_LEVEL),
                numbered(cell.source, 1),
            ]
            blocks += [block for output in cell.get("outputs", ()) for block in _shown(output)]
            blocks.append(Block("", BlockKind.HEADING, _CELL_LEVEL))
    return Document(blocks, attachments=tuple(dict.fromkeys(linked)))


def _shown(output: Any) -> Iterator[Block]:
    data = output.get("data", {})
    if picture := data.get("image/png") or data.get("image/jpeg"):
        yield from figure(b64decode(picture))
    elif page := data.get("text/html"):
        yield from (each for each in html_blocks(page, lambda _: None) if not each.level)
    elif output.output_type == "error":
        yield Block(f"{output.ename}: {output.evalue}")
    else:
        yield Block(output.get("text") or data.get("text/markdown") or data.get("text/plain", ""))
