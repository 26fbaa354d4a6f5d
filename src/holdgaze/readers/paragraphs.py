"""From the ordered lines of pages to headings and paragraphs that know where each line is drawn."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import regex

from holdgaze.core.records import Block, BlockKind, Region
from holdgaze.readers.blocks import END_OF_SECTIONS
from holdgaze.readers.headers import UNIT_NOTE
from holdgaze.readers.hyphens import WORD, Hyphens
from holdgaze.readers.layout import Frame, Run

_LIST_ITEM = re.compile(r"[•◦▪●■☒☐*–-]\s|\(?\d{1,2}[.)]\s")
_LONGEST_HEADING = 100
_PAGE_LABEL = regex.compile(
    r"(?i)\b(?:pages?|p\.|seite|p[aá]g(?:ina|\.)|стр\.?) ?(?P<number>\d{1,5})(?: ?(?:/|\w+) ?\d+)?"
    r"|(?:^|\| )[-– ]*(?P<number>\d{1,5})(?: ?(?:/|of) ?\d{1,3})?[-– ]*(?: \||$)"
)
_MOST_FRONT_PAGES = 50  # that are not numbered
_NEARLY_ALL = 0.7
_MARGIN = 0.09  # of the page's height, where running heads stand


@dataclass(frozen=True)
class Page:
    number: int | None
    lines: Sequence[Run]
    frame: Frame
    scanned: bool = False
    is_legible: bool = True  # False if OCR saw lines that it could not read


def blocks(pages: Sequence[Page]) -> Iterator[Block]:
    typed = [line for page in pages if not page.scanned for line in page.lines]
    body = _body_style(typed)
    hyphens = Hyphens([line.text for page in pages for line in page.lines])
    heads, margins = _running_heads(pages), dict[str, Block]()
    repeats = Counter(text for own in heads for text in set(own.values()))
    for page, own in zip(pages, heads, strict=True):
        lines = []
        for line in page.lines:
            if line.block or line not in own:
                lines.append(line)
            elif (text := own[line]) and text not in margins:
                # The first stays if it is the document's title, or says which part begins.
                is_of_a_part = repeats[text] < _NEARLY_ALL * len(pages)
                if is_of_a_part or _is_heading(text, line, body, page.scanned):
                    lines.append(line)
                regions = _joined([replace(line, text=text)], page, hyphens)[1]
                margins[text] = Block(
                    "" if line in lines else text, page=page.number, regions=regions
                )
        lines = lines if page.scanned else _with_footnotes_last(lines)
        for paragraph in _paragraphs(lines, page.scanned):
            if block := paragraph[0].block:
                yield block
                continue
            text, regions = _joined(paragraph, page, hyphens)
            if _is_heading(
                text, paragraph[0], _body_style(page.lines) if page.scanned else body, page.scanned
            ):
                # Only the order of levels matters: the larger the type, the higher the heading.
                level = 1000 - round(paragraph[0].size)
                yield Block(" ".join(text.split()), BlockKind.HEADING, level, page.number, regions)
            elif len(paragraph) > 2 and all(" | " in line.text for line in paragraph):
                yield Block(text, BlockKind.TABLE, page=page.number, regions=regions)
            else:
                yield Block(text, page=page.number, regions=regions)
    # Once, and apart from the text: a footer may be the only place that has an address.
    yield from [END_OF_SECTIONS, *margins.values()] if margins else ()


def _body_style(lines: Sequence[Run]) -> tuple[float, bool]:
    """The size and boldness that most of the text has."""
    styles: Counter[tuple[float, bool]] = Counter()
    for line in lines:
        styles[round(line.size), line.bold] += len(line.text)
    return max(styles, key=styles.__getitem__, default=(0, False))


def _is_heading(text: str, line: Run, body: tuple[float, bool], scanned: bool) -> bool:
    size, bold = body
    # OCR gives only a line's height, which varies with its letters.
    larger = line.size >= size * (1.5 if scanned else 1.15)
    bolder = line.bold and not bold and line.size >= size * 0.95
    is_phrase = (
        len(text) <= _LONGEST_HEADING and " | " not in text and not text.endswith((".", ","))
    )
    return (larger or bolder) and is_phrase and bool(WORD.search(text))


def _running_heads(pages: Sequence[Page]) -> list[dict[Run, str]]:
    """Find the lines that several pages repeat in a margin, each with its text but for the page."""

    def keys(page: Page, line: Run) -> Iterator[tuple[str, int]]:
        if _MARGIN < line.middle / page.frame.height < 1 - _MARGIN or UNIT_NOTE.search(line.text):
            return
        if not (label := _PAGE_LABEL.search(line.text)):
            yield line.text, 0
        elif abs(offset := int(label["number"]) - (page.number or 0)) < _MOST_FRONT_PAGES:
            yield line.text.replace(label[0], " ", 1).strip(" |"), offset  # it keeps step
        else:
            yield line.text, 0

    own = [{line: {*keys(page, line)} for line in page.lines if not line.block} for page in pages]
    repeats = Counter(key for lines in own for key in set().union(*lines.values()))
    least = max(min(len(pages), 3), 2)
    return [
        {line: key[0] for line, keys in lines.items() for key in keys if repeats[key] >= least}
        for lines in own
    ]


def _with_footnotes_last(lines: Sequence[Run]) -> list[Run]:
    """Move small print out of a sentence that runs on into the next column."""
    text: list[Run] = []
    notes: list[Run] = []
    for line in lines:
        start = len(text)
        while start and not text[start - 1].block and text[start - 1].size < 0.9 * line.size:
            start -= 1
        if 0 < start < len(text) and line.middle < text[start - 1].middle < text[start].middle:
            notes += text[start:]
            del text[start:]
        text.append(line)
    return text + notes


def _paragraphs(lines: Sequence[Run], scanned: bool) -> Iterator[list[Run]]:
    paragraph: list[Run] = []
    for line in lines:
        if paragraph and not _continues(paragraph[-1], line, scanned):
            yield paragraph
            paragraph = []
        paragraph.append(line)
    if paragraph:
        yield paragraph


def _continues(above: Run, line: Run, scanned: bool) -> bool:
    if above.block or line.block:
        return False
    same_size = max(above.size, line.size) < min(above.size, line.size) * (1.4 if scanned else 1.12)
    # A line has the style of its first letter, which in "NOTE: keep it dry" is the label's.
    after_label = ": " in above.text
    step = (line.middle - above.middle) / line.size
    if line.text[0].islower() and not above.text.endswith((".", "?", "!")) and step < 2:
        return same_size or after_label  # a sentence runs on, even into the next column
    return 0 < step < 1.7 and (after_label or (same_size and above.bold == line.bold))


def _joined(lines: Sequence[Run], page: Page, hyphens: Hyphens) -> tuple[str, tuple[Region, ...]]:
    widest = max(line.box[2] - line.box[0] for line in lines)
    text = ""
    regions = []
    for above, line in zip([None, *lines], lines, strict=False):
        if above and re.search(r"\w-$", text) and line.text[0].isalnum():
            text = text[:-1] if hyphens.is_broken_word(above.text, line.text) else text
        elif above:
            ends_early = above.box[2] - above.box[0] < 0.6 * widest and not line.text[0].islower()
            text += "\n" if ends_early or " | " in line.text or _LIST_ITEM.match(line.text) else " "
        regions.append(
            Region(len(text), len(text) + len(line.text), page.frame.fractions(line.box))
        )
        text += line.text
    return text, tuple(regions)
