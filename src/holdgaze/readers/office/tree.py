"""From anydoc's document tree to blocks, for Word, OpenDocument and RTF.

anydoc knows numbering, styles, fields and tracked changes. What it passes over, a reader finds
first, and leaves a placeholder for in the text.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import anydoc

from holdgaze.core.errors import InputError, TooLargeError
from holdgaze.core.records import Block, BlockKind
from holdgaze.readers.blocks import table_blocks
from holdgaze.readers.embedded import figure
from holdgaze.readers.marks import STRUCK, list_number, marked, resolved, tick_box
from holdgaze.readers.spans import COVERED

LOCKED = "It is locked with a password. Save a copy without one."
TITLE = "\ufdd8"  # in the document's title, which stands above its first-level headings
PLACEHOLDER = re.compile("\ufdd9(\\d+)\ufdda")
_NUMBER_STYLES = {"lower_alpha": "a", "upper_alpha": "A", "lower_roman": "i", "upper_roman": "I"}


def parsed(data: bytes, format: anydoc.Format) -> anydoc.Document:
    try:
        return anydoc.to_document(data, format)
    except anydoc.EncryptedError as error:
        raise InputError(LOCKED) from error
    except anydoc.ResourceLimitError as error:
        raise TooLargeError(f"It is too large or too deeply nested ({error}). Split it.") from error
    except anydoc.ConvertError as error:
        raise InputError(f"It is damaged ({error}). Get a new copy.") from error


def cell_text(slot: Any) -> str:
    """Of a cell in one of anydoc's sheets."""
    inlines = (
        inline
        for block in (slot.cell.blocks if slot.cell else ())
        for each in (*(block.content or ()), None)
        for inline in (each and each.content) or [each]
    )
    return "".join((each and each.text) or " " for each in inlines).strip()


class Tree:
    def __init__(self) -> None:
        self._inserts: list[list[Block]] = []
        self._due: list[Block] = []  # to follow the paragraph or the table that is being read
        self._notes: dict[str, Any] = {}
        self._assets: list[anydoc.Asset] = []
        self._seen: set[int] = set()

    def placeholder(self, blocks: Iterable[Block]) -> str:
        self._inserts.append(list(blocks))
        return f"\ufdd9{len(self._inserts) - 1}\ufdda"

    def blocks(self, data: bytes, format: anydoc.Format) -> list[Block]:
        document = parsed(data, format)
        self._notes = {note.id: note.blocks for note in document.notes}
        self._assets = document.assets
        found = [*self._flow(document.blocks)]
        while self._notes:  # that nothing refers to
            found += self._flow(self._notes.popitem()[1])
        return found + [block for unplaced in self._inserts for block in unplaced]

    def _flow(self, nodes: Iterable[Any]) -> Iterator[Block]:
        for node in nodes:
            if node.kind == "list":
                yield from self._list(node.list)
            elif node.kind == "block_quote":
                yield from self._flow(node.blocks)
            elif node.kind == "table":
                yield from self._table(node.table)
            else:
                written = node.text or self._text(node.content or ())
                text = resolved(PLACEHOLDER.sub(self._insert, written)).replace(TITLE, "").strip()
                if text and (TITLE in written or node.kind == "heading"):
                    level = 1 if TITLE in written else node.level + 1
                    yield Block(" ".join(text.split()), BlockKind.HEADING, level)
                elif text:
                    yield Block(text)
                due, self._due = self._due, []
                yield from due

    def _insert(self, placeholder: re.Match[str]) -> str:
        self._due += self._inserts[at := int(placeholder[1])]
        self._inserts[at] = []
        return ""

    def _text(self, inlines: Iterable[Any]) -> str:
        return "".join(map(self._inline, inlines))

    def _inline(self, inline: Any) -> str:
        match inline.kind:
            case "text":
                return marked(inline.text, STRUCK if inline.style and inline.style.strike else "")
            case "math":
                return f"${inline.text}$"
            case "link":
                return self._text(inline.content)
            case "line_break":
                return "\n"
            case "checkbox":
                return tick_box(inline.checked)
            case "note_ref":
                return self.placeholder(self._flow(self._notes.pop(inline.note_id, ())))
            case "image" if (id := inline.source.asset_id) is not None and id not in self._seen:
                self._seen.add(id)
                if self._assets[id].media_type.startswith("image/"):
                    return self.placeholder(figure(self._assets[id].data))
        return ""

    def _list(self, items: Any) -> Iterator[Block]:
        style = _NUMBER_STYLES.get(items.marker, "1")
        for number, item in enumerate(items.items, items.start):
            usual = "-" if items.marker == "bullet" else f"{list_number(number, style)}."
            for at, block in enumerate(self._flow(item.blocks)):
                is_led = at == 0 and block.kind in (BlockKind.TEXT, BlockKind.HEADING)
                text = f"{item.marker_label or usual} {block.text}"
                yield replace(block, text=text) if is_led and block.text else block

    def _table(self, table: Any) -> Iterator[Block]:
        grid = table.grid
        if table.kind == "layout" or all(len(row) < 2 for row in grid):
            for slot in (slot for row in grid for slot in row if slot.cell):
                yield from self._flow(slot.cell.blocks)
            return
        rows: list[list[str]] = []
        others: list[Block] = []  # pictures, comments and inner tables
        for row in grid:
            rows.append([])
            for slot in row:
                if not slot.cell:
                    origin = rows[slot.origin_row][slot.origin_col]
                    is_beside = origin and slot.origin_col < len(rows[-1])
                    rows[-1].append(COVERED if is_beside else origin)
                    continue
                own = [*self._flow(slot.cell.blocks)]
                rows[-1].append(" ".join(each.text for each in own if _fits_a_cell(each)))
                others += (each for each in own if not _fits_a_cell(each))
        yield from table_blocks(rows)
        yield from others


def _fits_a_cell(block: Block) -> bool:
    return block.kind in (BlockKind.TEXT, BlockKind.HEADING) and not block.is_aside
