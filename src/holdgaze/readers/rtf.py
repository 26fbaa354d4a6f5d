"""Rich Text Format."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path

from holdgaze.core.errors import InputError
from holdgaze.core.records import Block, Document
from holdgaze.readers.blocks import END_OF_SECTIONS, comment
from holdgaze.readers.office.tree import Tree

_RAISED_NUMBER = re.compile(rb"(\\super(?:\s*\\[a-z]+-?\d*+){0,20}+\s+)(?=-?\d)")
_TOKEN = re.compile(rb"\\([a-zA-Z]+)(-?\d+|) ?|\\'..|\\.|[{}]|[^\\{}]+", re.DOTALL)
_HIDING = (b"v", b"deleted", b"htmlrtf")
_CHARACTERS = b"u par line tab bullet emdash endash lquote rquote ldblquote rdblquote".split()
_HEADING_STYLE = re.compile(rb"\{(\\s\d+)\b[^{};]*?[Hh]eading (\d);")
_ASIDE = re.compile(rb"\{(?:\\\*)?\\(header|footer|annotation)[lrf]?\b")
_BRACE = re.compile(rb"\\.|[{}]", re.DOTALL)
_FONTS = re.compile(rb"\{\\fonttbl")


def read(path: Path) -> Document:
    source = path.read_bytes().removeprefix(BOM_UTF8).lstrip()
    if not source.startswith(rb"{\rtf"):
        raise InputError("It is not RTF, whatever its name says. Save it again.")
    return Document(blocks_of(source))


def blocks_of(source: bytes) -> list[Block]:
    source = _with_outline_levels(_RAISED_NUMBER.sub(rb"\1^", source))
    asides, shown = dict.fromkeys(_asides(source)), b"".join(_shown(source))
    return [*Tree().blocks(shown, "rtf"), *([END_OF_SECTIONS, *asides] if asides else ())]


def html_in(source: bytes) -> str | None:
    """Unwrap the page that Outlook keeps inside RTF [MS-OXRTFEX], if it has one."""
    if rb"\fromhtml" not in source[:200]:
        return None
    page = re.sub(rb"\\\*\\htmltag\d+ ?", rb"\\plain ", b"".join(_shown(source)))
    return "\n".join(block.text for block in Tree().blocks(page, "rtf"))


def _with_outline_levels(source: bytes) -> bytes:
    """anydoc tells a heading by its outline level, and LibreOffice writes only its style."""
    levels = {style: int(level) - 1 for style, level in _HEADING_STYLE.findall(source)}

    def with_level(style: re.Match[bytes]) -> bytes:
        return style[0] + (rb"\outlinelevel%d" % levels[style[0]] if style[0] in levels else b"")

    return re.sub(rb"(?<!\\)\\s\d+\b", with_level, source)


def _shown(source: bytes) -> Iterator[bytes]:
    """Leave out hidden and deleted text, which anydoc would read. A group restores the switches."""
    switches: list[frozenset[bytes]] = [frozenset()]
    last, at = b"", 0
    while token := _TOKEN.match(source, at):
        written, word, at = token[0], token[1], token.end()
        if word == b"bin":
            written = source[token.start() : (at := at + max(int(token[2][:12] or 0), 0))]
        elif written == b"{":
            switches.append(switches[-1])
        elif written == b"}":
            switches[max(len(switches) - 1, 1) :] = []
        elif word in _HIDING:
            switches[-1] = switches[-1] - {word} if token[2] == b"0" else switches[-1] | {word}
        elif word == b"plain":
            switches[-1] &= {b"htmlrtf"}
        is_text = word in _CHARACTERS or not (word or written in (b"{", b"}", rb"\*"))
        # Old OpenOffice puts \* in the middle of a group, where it hides only the next word.
        is_stray = written == rb"\*" and last != b"{"
        if not (is_stray or word in _HIDING or (switches[-1] and is_text)):
            yield written.rstrip(b" ") + b" " if word and word != b"bin" else written
        last = written.strip() or last


def _asides(source: bytes) -> Iterator[Block]:
    """Headers, footers and comments, which anydoc drops. Each is read as a document of its own."""
    fonts = _FONTS.search(source)
    start = source[: _end_of_group(source, fonts.start())] if fonts else rb"{\rtf1"
    at = 0
    while found := _ASIDE.search(source, at):
        at = _end_of_group(source, found.start())
        blocks = Tree().blocks(b"".join(_shown(start + source[found.end() : at])), "rtf")
        text = " ".join(block.text for block in blocks)
        yield comment(text) if found[1] == b"annotation" else Block(text)


def _end_of_group(source: bytes, start: int) -> int:
    depth = 0
    for brace in _BRACE.finditer(source, start):
        if not (depth := depth + {b"{": 1, b"}": -1}.get(brace[0], 0)):
            return brace.end()
    return len(source)
