"""From a document's blocks to its typed tables, for every reader."""

import re
from collections.abc import Sequence
from dataclasses import replace

from holdgaze.core.records import TITLE_SEPARATOR, Block, BlockKind, Document
from holdgaze.core.tables import Cells, table_row, typed_tables
from holdgaze.core.words import LONE_SURROGATE, valid_unicode
from holdgaze.readers import limits
from holdgaze.readers.headers import UNIT_NOTE

_CAPTION_CHARACTERS, _CAPTION_LINES = 160, 3
_LIST_ITEM, _NO_CAPTION = re.compile(r" *(?:-|\d+\.) "), re.compile(r"[a-z]+ .*[^:]$|Source")
_PAGE_FURNITURE = 80  # characters of a running head or a page's number


def with_tables(document: Document) -> Document:
    blocks, written = _whole_tables(document.blocks)
    narrow = [cells for cells in written if max(map(len, cells.rows)) <= limits.COLUMNS]
    tables = [*document.tables, *typed_tables(narrow)]
    doubts = [
        f'Column "{column.name}": {column.doubt}'
        for data in tables
        for column in data.table.columns
        if column.is_ambiguous
    ][:3]
    if len(narrow) < len(written):
        doubts.append(f"A table of over {limits.COLUMNS:,} columns is searched, but not queried.")
    return replace(
        document,
        blocks=blocks,
        tables=tables,
        remark=" ".join(filter(None, [document.remark, *doubts])) or None,
    )


def _whole_tables(written: Sequence[Block]) -> tuple[list[Block], list[Cells]]:
    """Give each table its caption. One that goes on over the next page is one table."""
    blocks: list[Block] = []
    tables: list[Cells] = []
    headings: list[Block] = []
    between: list[Block] = []
    lead_in, page = list[str](), None
    for block in written:
        if block.kind is BlockKind.HEADING:
            headings = [*(each for each in headings if each.level < block.level), block]
        if not (cells := block.cells) or not cells.rows:
            between.append(block)
            blocks.append(block)
            continue
        if "\ufffd" in block.text and any(map(LONE_SURROGATE.search, map("".join, cells.rows))):
            cells = replace(cells, rows=[[*map(valid_unicode, row)] for row in cells.rows])
        titles = [] if cells.sheet else valid_unicode(cells.caption).splitlines()  # or a heading
        if tables and cells.goes_on:
            tables[-1] = replace(
                last := tables[-1],
                rows=[*last.rows, *cells.rows[1:]],
                numbers=[*last.numbers, *cells.numbers[1:]],
                sections={**last.sections, cells.numbers[1]: cells.caption},
            )
            lead_in = []
        elif page and block.page == page + 1 and _goes_on(tables[-1], cells, between):
            tables[-1] = replace(tables[-1], rows=[*tables[-1].rows, *cells.rows[1:]])
        else:
            caption = [*(lead_in := _lead_in(between)), *titles]
            parts = [cells.caption] if cells.numbers else [*(h.text for h in headings), *caption]
            whole = TITLE_SEPARATOR.join(" ".join(part.split()) for part in parts if part)
            tables.append(replace(cells, caption=whole))
        blocks.append(replace(block, cells=None, lead_in=lead_in, titles=titles))
        lead_in = [*dict.fromkeys([*lead_in, *titles])]  # for the next page
        between, page = [], block.page
    return blocks, tables


def _goes_on(table: Cells, cells: Cells, between: Sequence[Block]) -> bool:
    is_furniture = all(not each.level and len(each.text) < _PAGE_FURNITURE for each in between)
    return is_furniture and table_row(table.rows[0]) == table_row(cells.rows[0])


def _lead_in(before: Sequence[Block]) -> list[str]:
    """Take the short lines above a table, and the end of a paragraph that leads into it."""
    lines: list[str] = []
    for block in reversed([each for each in before if each.text.strip()][-_CAPTION_LINES:]):
        if block.kind is not BlockKind.TEXT or block.is_aside or _LIST_ITEM.match(block.text):
            break
        text = " ".join(block.text.split())
        if len(text) < _CAPTION_CHARACTERS and not (text[-1] in ".!?," or _NO_CAPTION.match(text)):
            lines.insert(0, text)
            continue
        last = re.split(r"(?<=[a-z)]\.) (?=[A-Z])", text)[-1]
        if len(last) < _CAPTION_CHARACTERS and re.search(r"(?i):$|\btable\b", last):
            return [last, *lines]
        return [*UNIT_NOTE.findall(last)[-1:], *lines]
    return lines
