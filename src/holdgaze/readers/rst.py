"""reStructuredText. A directive that only Sphinx knows stays as it is written."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from docutils import frontend, nodes, utils
from docutils.parsers.rst import Parser

from holdgaze.core.records import Block, BlockKind, Document
from holdgaze.readers.blocks import numbered, table_blocks
from holdgaze.readers.marks import LOWERED, RAISED, list_number, marked, resolved
from holdgaze.readers.text import decode

# It includes no other file, and prints nothing.
_SETTINGS = {"file_insertion_enabled": False, "raw_enabled": False, "syntax_highlight": "none"}
_QUIET = {"report_level": 5, "halt_level": 5, "line_length_limit": 10**9}
_NUMBER_STYLES = {"loweralpha": "a", "upperalpha": "A", "lowerroman": "i", "upperroman": "I"}
_SCRIPTS = {"superscript": RAISED, "subscript": LOWERED}


def read(path: Path) -> Document:
    text, remark = decode(path)
    settings = frontend.get_default_settings(Parser)
    vars(settings).update(_SETTINGS | _QUIET)
    Parser().parse(text, tree := utils.new_document("", settings))
    return Document([*_blocks(tree, 0)], remark=remark)


def _blocks(parent: Any, level: int) -> Iterator[Block]:
    for node in parent.children:
        match node.tagname:
            case "title" if parent.tagname == "section":
                yield Block(_text(node), BlockKind.HEADING, level)
            case "table":
                yield from (Block(_text(title)) for title in node.findall(nodes.title))
                yield from table_blocks([*map(_text, row)] for row in node.findall(nodes.row))
            case "bullet_list" | "enumerated_list":
                yield from _items(node, level)
            case "field" | "definition_list_item":
                yield numbered(": ".join(map(_text, node.children)), _line(node))
            case "system_message":  # which quotes what it could not parse
                for source in node.findall(nodes.literal_block):
                    yield numbered(source.astext(), node.get("line") or 0)
            case "comment" | "target" | "substitution_definition":
                pass
            case _ if isinstance(node, nodes.TextElement):
                yield numbered(_text(node), _line(node))
            case _:
                if (kind := node.tagname) != "admonition" and isinstance(node, nodes.Admonition):
                    yield Block(f"{kind.capitalize()}:")
                yield from _blocks(node, level + (node.tagname == "section"))


def _items(items: Any, level: int) -> Iterator[Block]:
    for number, item in enumerate(items.children, items.get("start", 1)):
        style = _NUMBER_STYLES.get(items.get("enumtype"), "1")
        marker = "-" if items.tagname == "bullet_list" else f"{list_number(number, style)}."
        for at, block in enumerate(_blocks(item, level)):
            is_led = at == 0 and block.kind is BlockKind.TEXT
            yield Block(f"{marker} {block.text}", lines=block.lines) if is_led else block


def _text(node: Any) -> str:
    def pieces(each: Any) -> str:
        if isinstance(each, nodes.Text):
            return each.astext()
        if each.tagname == "substitution_reference":
            defined = node.document.substitution_defs.get(each["refname"])
            return str((defined or each).astext())
        if each.tagname == "footnote_reference":
            return f"[{each.astext()}]"
        between = "" if isinstance(each, nodes.TextElement) else " "
        return marked(between.join(map(pieces, each.children)), _SCRIPTS.get(each.tagname, ""))

    return resolved(pieces(node))


def _line(node: Any) -> int:
    return next((each.line for each in node.findall() if each.line), 0)
