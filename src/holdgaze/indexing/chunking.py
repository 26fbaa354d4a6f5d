"""Cutting a document into passages along its structure.

A passage never crosses a heading or a page. It starts with the headings above it, and a piece of
a table repeats the header row, so that each makes sense alone.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from statistics import median_low

import regex
from semantic_text_splitter import TextSplitter

from holdgaze.core.columns import PROSE_CHARACTERS
from holdgaze.core.records import TITLE_SEPARATOR, Block, BlockKind, Document, Passage, Region
from holdgaze.core.sentences import Span
from holdgaze.core.tables import CELL_SEPARATOR
from holdgaze.indexing.wide_tables import narrowed
from holdgaze.readers.headers import UNIT_NOTE

# Small enough to leave room for the question in a generator with a 512-token window.
PASSAGE_TOKENS = 256
_SLAB = 50_000  # characters
_UNSPACED_SLAB = 2000
_UNSPACED = regex.compile(rf"(?<!\S)\S{{{_UNSPACED_SLAB},}}")
_STOP = regex.compile(r"\p{Sentence_Terminal}")
_LONGEST_TOKEN = 16  # characters, as an average over a passage
# Of a table of figures and codes, so many are embedded. Later rows' vectors would be much alike.
_EMBEDDED_SLABS = 5


class Chunker:
    """`shifts` gives the offsets in a text where it must be cut, besides those that size forces."""

    def __init__(
        self,
        count_tokens: Callable[[str], int],
        limit: int,
        shifts: Callable[[str], list[int]] | None = None,
    ) -> None:
        self._count_tokens = count_tokens
        self._limit = limit
        self._shifts = shifts

    def passages(self, document: Document) -> Iterator[Passage]:
        return (passage for passage, _ in self.pieces(document))

    def pieces(self, document: Document) -> Iterator[tuple[Passage, bool]]:
        """Each passage, and whether it is worth embedding."""
        for headings, blocks in _sections(document.blocks):
            # The headings get a quarter of the room. Those that don't fit are kept as text.
            while self._count(_title(headings)) > self._limit // 4:
                blocks = [replace(headings[-1], kind=BlockKind.TEXT), *blocks]
                headings = headings[:-1]
            for run in _runs(blocks):
                yield from self._of_run(_title(headings), run)

    def _of_run(self, title: str, run: list[Block]) -> Iterator[tuple[Passage, bool]]:
        """Cut it. A table's caption joins its title, or as much as fits, the units first."""
        caption, kept = [*dict.fromkeys([*run[0].lead_in, *run[0].titles])], set[str]()
        for line in reversed(sorted(caption, key=lambda line: bool(UNIT_NOTE.search(line)))):  # noqa: C413
            if self._count(TITLE_SEPARATOR.join([title, *kept, line])) <= self._limit // 3:
                kept.add(line)
        if left_out := [line for line in run[0].titles if line not in kept]:
            yield from self._cut(title, _Body([Block("\n".join(left_out), page=run[0].page)]))
        title = TITLE_SEPARATOR.join(filter(None, [title, *(c for c in caption if c in kept)]))
        if run[0].kind is not BlockKind.TABLE:
            yield from self._cut(title, _Body(run))
            return
        for part in narrowed(run[0], self._count, self._limit - self._count(title) - 1):
            yield from self._cut(title, _Body([part]))

    def _count(self, text: str) -> int:
        """For each piece of a long word, such as base64, the splitter asks about all the rest."""
        too_long = len(text) > self._limit * _LONGEST_TOKEN
        return len(text) if too_long else self._count_tokens(text)

    def _cut(self, title: str, body: "_Body") -> Iterator[tuple[Passage, bool]]:
        lead = f"{title}\n" if title else ""
        header, _, rows = body.text.partition("\n")
        skip = 0
        if body.is_table and rows and self._count(header) <= self._limit // 2:
            lead, skip = f"{lead}{header}\n", len(header) + 1
        room = self._limit - self._count_tokens(lead) - 1
        splitter = TextSplitter.from_callback(self._count, room)
        shifts = self._shifts(body.text) if self._shifts and not body.is_table else []
        shifts += [] if body.is_table else _unspaced_cuts(body.text)
        slabs = list(pairwise(sorted({skip, *shifts, *_slab_ends(body.text, skip)})))
        embedded = _EMBEDDED_SLABS if body.is_table and not _is_prose(rows) else len(slabs)
        pieces = _split(splitter, body.text, slabs[:embedded])
        worth_embedding = len(pieces) or 1
        if slabs[embedded:]:  # by length, since counting their tokens takes minutes
            usual = TextSplitter(median_low(len(piece) for _, piece in pieces))
            pieces += _split(usual, body.text, slabs[embedded:])
        if not pieces and body.figure:
            pieces = [(0, "")]
        # A figure goes with the text that follows it, which is its caption if it has one.
        with_figure = max(bisect_right([at for at, _ in pieces], body.figure_at) - 1, 0)
        for number, (start, piece) in enumerate(pieces):
            figure = body.figure if number == with_figure else None
            end = start + len(piece)
            passage = Passage(
                text=(lead + piece).strip(),
                title=title,
                page=body.page,
                span=body.file_span(start, end),
                regions=(
                    *body.regions(start, end, moved_to=len(lead)),
                    *(figure.regions if figure else ()),
                ),
                line_numbers=body.line_numbers(start, end, below=lead.count("\n")),
                picture=figure.picture if figure else None,
                start_s=body.seconds[0] if body.seconds else None,
                end_s=body.seconds[1] if body.seconds else None,
            )
            yield passage, number < worth_embedding


class _Body:
    """Blocks joined into one text, with the way back from its characters to the file."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.page = blocks[0].page
        self.seconds = blocks[0].seconds
        self.is_table = blocks[0].kind is BlockKind.TABLE
        self.figure: Block | None = None
        self.figure_at = 0
        self._starts: list[int] = []
        self._blocks: list[Block] = []
        length = 0
        for block in blocks:
            if block.kind is BlockKind.FIGURE:
                self.figure, self.figure_at = block, length
            else:
                self._starts.append(length)
                self._blocks.append(block)
                length += len(block.text) + 2
        self.text = "\n\n".join(block.text for block in self._blocks)
        self._line_starts: list[int] = []
        self._lines: list[int] = []  # in the file, of each line of the text
        if any(block.lines for block in self._blocks):
            self._line_starts = [
                *accumulate((len(e) + 1 for e in self.text.split("\n")), initial=0)
            ]
            for block in self._blocks:
                self._lines += [*(block.lines or [0] * (block.text.count("\n") + 1)), 0]

    def line_numbers(self, start: int, end: int, below: int) -> tuple[int, ...]:
        """Of a passage in which `start` to `end` stands `below` so many other lines."""
        first, last = (bisect_right(self._line_starts, at) for at in (start, end - 1))
        return (*[0] * below, *self._lines[first - 1 : last]) if self._lines else ()

    def regions(self, start: int, end: int, moved_to: int) -> Iterator[Region]:
        for at, block in self._between(start, end):
            for region in block.regions:
                first, last = max(at + region.start, start), min(at + region.end, end)
                if first < last:
                    yield Region(first - start + moved_to, last - start + moved_to, region.box)

    def file_span(self, start: int, end: int) -> tuple[int, int] | None:
        places = [
            (offset, block.end) if block.end else (start - at + offset, end - at + offset)
            for at, block in self._between(start, end)
            if (offset := block.offset) is not None
        ]
        return (places[0][0], places[-1][1]) if places else None

    def _between(self, start: int, end: int) -> Iterator[tuple[int, Block]]:
        within = slice(bisect_right(self._starts, start) - 1, bisect_right(self._starts, end - 1))
        return zip(self._starts[within], self._blocks[within], strict=True)


def _split(splitter: TextSplitter, text: str, slabs: Sequence[Span]) -> list[tuple[int, str]]:
    return [
        (start + at, piece)
        for start, end in slabs
        for at, piece in splitter.chunk_indices(text[start:end])
    ]


def _is_prose(rows: str) -> bool:
    """Whether most rows have a long text of their own, as tickets or questions and answers do."""
    longest = [max(row.split(CELL_SEPARATOR), key=len) for row in rows[:_SLAB].split("\n")]
    return sum(len(cell) > PROSE_CHARACTERS for cell in set(longest)) > len(longest) / 2


def _slab_ends(text: str, start: int) -> Iterator[int]:
    """The splitter's time can grow with the square of a text's length, so it gets slabs."""
    while len(text) - start > _SLAB:
        breaks = (
            text.rfind(mark, start + _SLAB // 2, start + _SLAB)
            for mark in ("\n\n", "\n", ". ", " ")
        )
        start = next((at + 1 for at in breaks if at > 0), start + _SLAB)
        yield start
    yield len(text)


def _unspaced_cuts(text: str) -> Iterator[int]:
    """With no spaces, as in Chinese, a slab is too long. A cut follows a stop if one is near."""
    for run in _UNSPACED.finditer(text):
        at, end = run.span()
        while end - at > 2 * _UNSPACED_SLAB:
            stop = _STOP.search(text, at + _UNSPACED_SLAB, at + 2 * _UNSPACED_SLAB)
            yield (at := stop.end() if stop else at + _UNSPACED_SLAB)


def _title(headings: Sequence[Block]) -> str:
    return TITLE_SEPARATOR.join(heading.text for heading in headings if heading.text)


def _sections(blocks: Sequence[Block]) -> Iterator[tuple[list[Block], list[Block]]]:
    """(the headings above, the blocks below) for each stretch between two headings."""
    # An empty heading stays: it ends the reach of the one before.
    blocks = [block for block in blocks if block.text.strip() or block.picture or block.level]
    starts = [at for at, block in enumerate(blocks) if block.kind is BlockKind.HEADING]
    headings: list[Block] = []
    yield [], blocks[: starts[0] if starts else None]
    for start, end in pairwise([*starts, len(blocks)]):
        heading = blocks[start]
        headings = [above for above in headings if above.level < heading.level]
        heads_more = end < len(blocks) and blocks[end].level > heading.level
        if start + 1 == end and heading.text and not heads_more:
            yield headings, [replace(heading, kind=BlockKind.TEXT)]  # or its words would be lost
        else:
            headings = [*headings, heading]
            yield headings, blocks[start + 1 : end]


def _runs(blocks: Sequence[Block]) -> Iterator[list[Block]]:
    """Blocks that may share passages: of one page or time, with one figure at most, no table."""
    run: list[Block] = []
    has_figure = False
    for block in blocks:
        if run and (
            (block.page, block.seconds) != (run[-1].page, run[-1].seconds)
            or BlockKind.TABLE in (block.kind, run[-1].kind)
            or (has_figure and block.kind is BlockKind.FIGURE)
        ):
            yield run
            run, has_figure = [], False
        run.append(block)
        has_figure |= block.kind is BlockKind.FIGURE
    if run:
        yield run
