"""Rich Text Format."""

import re
from collections.abc import Iterator
from pathlib import Path

from holdgaze.core.errors import InputError
from holdgaze.core.records import Block, Document
from holdgaze.readers.blocks import END_OF_SECTIONS, comment
from holdgaze.readers.office.tree import Tree

_RAISED_NUMBER = re.compile(rb"(\\super(?:\s*\\[a-z]+-?\d*+){0,20}+\s+)(?=-?\d)")
_HIDDEN = re.compile(rb"(?<!\\)\{(?:\s*\\(?!v\b)[a-z]+-?\d*+|\{\\\*[^{}]*\})*+\s*\\v\b")
_HEADING_STYLE = re.compile(rb"\{(\\s\d+)\b[^{};]*?[Hh]eading (\d);")
_ASIDE = re.compile(rb"\{(?:\\\*)?\\(header|footer|annotation)[lrf]?\b")
_BRACE = re.compile(rb"\\.|[{}]", re.DOTALL)
_FONTS = re.compile(rb"\{\\fonttbl")


def read(path: Path) -> Document:
    source = path.read_bytes().lstrip()
    if not source.startswith(rb"{\rtf"):
        raise InputError("It is not RTF, whatever its name says. Save it again.")
    source = _with_outline_levels(_RAISED_NUMBER.sub(rb"\1^", source))
    asides = dict.fromkeys(_asides(source))
    return Document([*Tree().blocks(b"".join(_shown(source)), "rtf"), END_OF_SECTIONS, *asides])


def _with_outline_levels(source: bytes) -> bytes:
    """anydoc tells a heading by its outline level, and LibreOffice writes only its style."""
    levels = {style: int(level) - 1 for style, level in _HEADING_STYLE.findall(source)}

    def with_level(style: re.Match[bytes]) -> bytes:
        return style[0] + (rb"\outlinelevel%d" % levels[style[0]] if style[0] in levels else b"")

    return re.sub(rb"(?<!\\)\\s\d+\b", with_level, source)


def _shown(source: bytes) -> Iterator[bytes]:
    """All but the groups of hidden text."""
    at = 0
    while found := _HIDDEN.search(source, at):
        yield source[at : found.start()]
        at = _end_of_group(source, found.start())
    yield source[at:]


def _asides(source: bytes) -> Iterator[Block]:
    """Headers, footers and comments, which anydoc drops. Each is read as a document of its own."""
    fonts = _FONTS.search(source)
    start = source[: _end_of_group(source, fonts.start())] if fonts else rb"{\rtf1"
    at = 0
    while found := _ASIDE.search(source, at):
        at = _end_of_group(source, found.start())
        blocks = Tree().blocks(start + source[found.end() : at], "rtf")
        text = " ".join(block.text for block in blocks)
        yield comment(text) if found[1] == b"annotation" else Block(text)


def _end_of_group(source: bytes, start: int) -> int:
    depth = 0
    for brace in _BRACE.finditer(source, start):
        if not (depth := depth + {b"{": 1, b"}": -1}.get(brace[0], 0)):
            return brace.end()
    return len(source)
