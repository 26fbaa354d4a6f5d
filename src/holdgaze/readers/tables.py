"""From a document's blocks to its typed tables, for every reader."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from holdgaze.core.records import TITLE_SEPARATOR, Block, BlockKind, Document
from holdgaze.core.tables import Cells, table_row, typed_tables
from holdgaze.core.words import LONE_SURROGATE, valid_unicode
from holdgaze.readers import limits

_CAPTION_CHARACTERS = 120
_PAGE_FURNITURE = 80  # characters of a running head or a page's number


def with_tables(document: Document) -> Document:
    written = list(_whole_tables(document.blocks))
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
        blocks=[replace(block, cells=None) if block.cells else block for block in document.blocks],
        tables=tables,
        remark=" ".join(filter(None, [document.remark, *doubts])) or None,
    )


def _whole_tables(blocks: Sequence[Block]) -> Iterator[Cells]:
    """Each under its caption. One that goes on over the next page is one table."""
    headings: list[Block] = []
    between: list[Block] = []
    table, page = None, None
    for block in blocks:
        if block.kind is BlockKind.HEADING:
            headings = [*(each for each in headings if each.level < block.level), block]
        if not (cells := block.cells) or not cells.rows:
            between.append(block)
            continue
        if "\ufffd" in block.text and any(map(LONE_SURROGATE.search, map("".join, cells.rows))):
            cells = replace(cells, rows=[[*map(valid_unicode, row)] for row in cells.rows])
        if table and cells.goes_on:
            table = replace(
                table,
                rows=[*table.rows, *cells.rows[1:]],
                numbers=[*table.numbers, *cells.numbers[1:]],
                sections={**table.sections, cells.numbers[1]: cells.caption},
            )
        elif table and page and block.page == page + 1 and _goes_on(table, cells, between):
            table = replace(table, rows=[*table.rows, *cells.rows[1:]])
        else:
            yield from [table] if table else []
            table = replace(cells, caption=_caption(cells, headings, between))
        between, page = [], block.page
    yield from [table] if table else []


def _goes_on(table: Cells, cells: Cells, between: Sequence[Block]) -> bool:
    is_furniture = all(not each.level and len(each.text) < _PAGE_FURNITURE for each in between)
    return is_furniture and table_row(table.rows[0]) == table_row(cells.rows[0])


def _caption(cells: Cells, headings: Sequence[Block], before: Sequence[Block]) -> str:
    """A sheet's own title; else the headings above it, and a short line that leads into it."""
    if cells.numbers:
        return " ".join(cells.caption.split())
    lead_in = [
        each for each in before[-1:] if not each.level and len(each.text) < _CAPTION_CHARACTERS
    ]
    parts = (" ".join(each.text.split()) for each in (*headings, *lead_in))
    return TITLE_SEPARATOR.join(filter(None, parts))
