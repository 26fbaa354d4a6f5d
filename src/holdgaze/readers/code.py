"""Source code, YAML and TOML, as written, cut at their definitions and placed by line."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from tree_sitter import Language, Node, Parser

from holdgaze.core.records import Block, BlockKind, Document
from holdgaze.readers.blocks import numbered
from holdgaze.readers.formats import GRAMMARS
from holdgaze.readers.text import decode

_WHOLE = 700  # bytes: a definition that fits a passage isn't cut at the ones inside it
_DEEPEST = 12  # of the syntax tree's levels, where definitions are looked for
_NAME_CHARACTERS = 60
_SECTIONS = ("table", "table_array_element", "block_mapping_pair", "block_sequence_item")
_NAMED_BY = ("name", "declarator", "key", "type")
_NAMED_VALUES = ("variable_declarator", "type_spec", "pair", "public_field_definition")


def read(path: Path) -> Document:
    text, remark = decode(path)
    lines = text.split("\n")
    cuts: dict[int, Block] = {}  # by the row that each heading stands before
    if grammar := GRAMMARS.get(path.suffix.lower()):
        package, _, dialect = grammar.partition(" ")
        language = getattr(import_module(f"tree_sitter_{package}"), dialect or "language")
        cuts = dict(_cuts(Parser(Language(language())).parse(text.encode()).root_node, 1, 0))
    blocks, starts = [], sorted({0, *cuts})
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        if (body := "\n".join(lines[start:end]).rstrip()) and any(map(str.isalnum, body)):
            blocks += [cuts[start]] if start in cuts else []
            blocks.append(numbered(body, start + 1))
    return Document(blocks, remark=remark)


def _cuts(parent: Node, level: int, depth: int) -> Iterator[tuple[int, Block]]:
    """A heading where each definition starts, and an empty one after it."""
    lead = reach = None  # the first and the last row of the comments above
    for node in parent.named_children if depth < _DEEPEST else ():
        first, last = node.start_point.row, node.end_point.row - (node.end_point.column == 0)
        start = lead if lead is not None and reach == first - 1 else first
        if "comment" in node.type or node.type in ("decorator", "attribute_item"):
            is_trailing = (before := node.prev_sibling) and before.end_point.row == first
            lead, reach = (None, None) if is_trailing and node.start_point.column else (start, last)
            continue
        lead = None
        if first == last:
            continue
        if (name := _name(node)) is None:
            inner = [*_cuts(node, level, depth + 1)]
            # The comments above `export` or a decorator are the definition's.
            yield from ((start if row == first else row, heading) for row, heading in inner)
            continue
        yield start, Block(name, BlockKind.HEADING, level)
        if node.end_byte - node.start_byte > _WHOLE:
            yield from (cut for cut in _cuts(node, level + 1, depth + 1) if cut[0] > first)
        yield last + 1, Block("", BlockKind.HEADING, level)


def _name(node: Node) -> str | None:
    """None if it defines nothing. The grammars agree in calling these parts a name and a body."""
    if not (node.child_by_field_name("body") or node.type in _SECTIONS + _NAMED_VALUES):
        return None
    if node.type == "block_sequence_item":
        return ""
    named = node.named_children[0] if node.type.startswith("table") else None
    while inner := next(filter(None, map((named or node).child_by_field_name, _NAMED_BY)), None):
        named = inner
    if named is None or node.type.endswith(("_statement", "_expression", "_clause")):
        return None
    return " ".join((named.text or b"").decode().split())[:_NAME_CHARACTERS]
