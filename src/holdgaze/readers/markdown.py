"""Markdown: headings, tables, and the local pictures that it shows."""

import re
from collections.abc import Iterator
from dataclasses import replace
from html import escape
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode

from holdgaze.core.front_matter import front_matter
from holdgaze.core.records import Block, BlockKind, Document
from holdgaze.readers.blocks import LinkedPictures, table_blocks
from holdgaze.readers.html_tree import KNOWN_TAGS, html_blocks
from holdgaze.readers.marks import RAISED, STRUCK, marked, resolved
from holdgaze.readers.text import decode


def _star_in_a_word(state: StateInline, is_silent: bool) -> bool:
    """Keep it as text: as emphasis, 12*6*4 would read 1264."""
    if not (state.pos and _STAR_IN_A_WORD.match(state.src, state.pos - 1)):
        return False
    state.pending += "" if is_silent else "*"
    state.pos += 1
    return True


_PARSER = MarkdownIt("commonmark", {"breaks": True}).enable(["table", "strikethrough"])
_PARSER.inline.ruler.before("emphasis", "star_in_a_word", _star_in_a_word)
_PARSER.add_render_rule("image", lambda _, tokens, at, *__: escape(tokens[at].content))
_STAR_IN_A_WORD = re.compile(r"[A-Za-z0-9]\*[A-Za-z0-9]")
_MARKUP = ("html_block", "html_inline", "link", "strong", "em")
_HIDES_WHAT_FOLLOWS = re.compile(r"(?i)</?(?:del|s|strike)>|<[^>]*display: *none[^>]*>")
# A site generator's tag, outside code. Its quoted arguments may be a link's target, or text.
_TEMPLATE_TAG = re.compile(r"(`+)[^`]*\1|\{%([^%{]*)%\}|\{\{<([^{}]*)>\}\}")
_SHOWN_AS = {"<sup>": RAISED[0], "</sup>": RAISED[1], "<s>": STRUCK[0], "</s>": STRUCK[1]}
_SHOWN_AS |= {"<del>": STRUCK[0], "</del>": STRUCK[1], "<br>": " ", "<br/>": " ", "<br />": " "}
_TAG = re.compile(r"</?([a-zA-Z][\w-]*)")
_FOOTNOTE = re.compile(r"(?m)(^\[\^\w+\]):")  # CommonMark would take it for a link's definition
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
    links: dict[str, Any] = {}  # that are defined once, and used by name
    tree = SyntaxTreeNode(_PARSER.parse(_FOOTNOTE.sub(r"\1 ", source[start:]), links))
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
            blocks.extend(table_blocks(_rows(node, source, line_starts)))
        elif images and node.type == "paragraph":  # a caption
            blocks.append(Block(_plain(node), offset=offset, end=offset + len(written)))
        elif node.type not in ("heading", "hr"):
            blocks += _without_markup(node, Block(written, offset=offset), links)
    return Document(blocks, attachments=pictures.names, metadata=metadata)


def _without_markup(node: SyntaxTreeNode, written: Block, links: dict[str, Any]) -> list[Block]:
    """Read it as it is shown, if it has tags, links or emphasis."""
    source = _without_template_tags(written.text)
    has_markup = source != written.text or any(each.type in _MARKUP for each in node.walk())
    if (
        node.type in ("fence", "code_block")
        or not has_markup
        or _HIDES_WHAT_FOLLOWS.fullmatch(source)
    ):
        return [written]
    page = _TAG.sub(
        lambda tag: tag[0] if _is_markup(tag[1], node, source) else f"&lt;{tag[0][1:]}",
        _PARSER.render(source, links),
    )
    place: Any = {"offset": written.offset, "end": (written.offset or 0) + len(written.text)}
    blocks: list[Block] = []
    for is_text, run in groupby(
        html_blocks(page, lambda _: None), lambda b: b.kind is BlockKind.TEXT
    ):
        own = [*run]
        blocks += [Block("\n".join(b.text for b in own).strip(), **place)] if is_text else own
    return blocks


def _without_template_tags(text: str) -> str:
    def arguments(tag: re.Match[str]) -> str:
        return tag[0] if tag[1] else " ".join(re.findall(r'"([^"]*)"', tag[2] or tag[3] or ""))

    return _TEMPLATE_TAG.sub(arguments, text)


def _is_markup(tag: str, node: SyntaxTreeNode, source: str) -> bool:
    """Tell a tag from text such as <first_name>, List<String> or "the <script> tag"."""
    is_closed = f"</{tag}" in source or (node.type == "html_block" and tag.istitle())
    return is_closed or tag.lower() in KNOWN_TAGS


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
    """Drop the markup. A picture leaves its description, and a line break a space."""

    def text_of(part: SyntaxTreeNode) -> str:
        if part.type == "html_inline":
            tag, source = (
                _TAG.match(part.content),
                "".join(n.content for n in node.walk() if n.token),
            )
            is_text = tag and not _is_markup(tag[1], node, source)
            return part.content if is_text else _SHOWN_AS.get(part.content.lower(), "")
        if part.type == "text":
            return _without_template_tags(part.content)
        if part.type in ("code_inline", "softbreak", "hardbreak"):
            return part.content or " " * part.type.endswith("break")
        text = "".join(map(text_of, part.children))
        return marked(text, STRUCK) if part.type == "s" else text

    return resolved(text_of(node)).strip()
