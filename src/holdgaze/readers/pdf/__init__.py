"""PDF: text in reading order with a box for each line, tables, figures, and scans by OCR.

liteparse finds the text and the tables, and PDFium draws. The reading order is ours, because
liteparse's runs across columns on some pages, and OCR needs one anyway.
"""

import threading
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pypdfium2 as pdfium

from holdgaze.core.errors import InputError, NotFoundError
from holdgaze.core.pictures import Picture
from holdgaze.core.records import Document, Region
from holdgaze.core.tracks import Box
from holdgaze.readers.layout import Run, lines_in_order
from holdgaze.readers.paragraphs import Page, blocks
from holdgaze.readers.pdf.characters import Characters
from holdgaze.readers.pdf.drawing import Drawing
from holdgaze.readers.pdf.filled_in import comments, with_form_values
from holdgaze.readers.pdf.tables import with_continued_headers, with_tables
from holdgaze.readers.pdf.text_layer import TextLayer, text_layers
from holdgaze.readers.scan import ILLEGIBLE, SCAN_SIDE, scanned_page, scanned_text

# Fewer characters than this over a drawing may be a watermark or a stamp on a scan.
_SPARSE = 300
_one_thread = threading.Lock()  # PDFium is not thread-safe; `read` has a process to itself


def count_pages(path: Path) -> int:
    with _one_thread, closing(_open(path)) as pdf:
        return len(pdf)


def draw_page(path: Path, number: int, longest_side: int) -> Picture:
    """The page as displayed, which is what a citation's boxes refer to."""
    with _one_thread, closing(_open(path)) as pdf:
        if number > len(pdf):
            raise NotFoundError(f"It has no page {number}.")
        page = pdf[number - 1]
        picture: Picture = (
            page.render(scale=longest_side / max(page.get_size())).to_pil().convert("RGB")
        )
        return picture


def read(path: Path) -> Document:
    with closing(_open(path)) as pdf:
        pages, unread, broken = [], set(range(1, len(pdf) + 1)), set()
        seen_figures: set[bytes] = set()
        illegible: set[int] = set()
        attached = pdf.count_attachments()
        for layer in text_layers(path, len(pdf)):
            with closing(pdf[layer.number - 1]) as drawn:
                drawing = Drawing(drawn, layer)
                characters = Characters(drawn, drawing.in_frame, drawing.struck_out(layer))
                runs = [*map(characters.mended, characters.in_reading_order(layer.runs))]
                mended = replace(layer, runs=with_form_values(replace(layer, runs=runs)))
                page, is_read = _page(mended, drawing, characters, seen_figures)
                if characters.any_broken():
                    broken.add(layer.number)
            pages.append(replace(page, lines=[*page.lines, *comments(layer)]))
            if not page.is_legible:
                illegible.add(layer.number)
            if is_read:
                unread.remove(layer.number)
    faults = {
        "No text could be read": unread - illegible,
        "Characters that are not valid Unicode were left out": broken,
    }
    reason = " ".join(f"{fault} on page {_ranges(on)}." for fault, on in faults.items() if on)
    if illegible:
        reason += f" Page {_ranges(illegible)}: {ILLEGIBLE}"
    if attached:
        reason += " The files attached to it were not read. Save them by themselves."
    return Document(list(with_continued_headers(blocks(pages))), reason.strip() or None)


def _open(path: Path) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(path)
    except pdfium.PdfiumError as error:
        if error.err_code == pdfium.raw.FPDF_ERR_PASSWORD:
            raise InputError("It is locked with a password. Save a copy without one.") from error
        raise InputError("It is damaged, cut short or not a PDF. Get a new copy.") from error


def _page(
    layer: TextLayer, drawing: Drawing, characters: Characters, seen_figures: set[bytes]
) -> tuple[Page, bool]:
    """The page, and whether what is written on it was read."""
    is_read = is_legible = True
    typed = sum(len(run.text) for run in (*layer.runs, *layer.sideways))
    if sum(len(run.text) for run in layer.runs) < _SPARSE and drawing.may_be_scan():
        scan = scanned_page(
            drawing.render(drawing.whole, SCAN_SIDE), layer.number, layer.frame.turns
        )
        # OCR sees the typed text too, so the page is a scan only if it finds clearly more.
        if sum(len(line.text) for line in scan.lines) > 1.2 * typed + 5:
            return replace(scan, lines=[drawing.figure(drawing.whole), *scan.lines]), True
        # A page-sized picture with no legible text is a photo or a bad scan. The user should know.
        is_read, is_legible = bool(typed) and not drawing.is_one_image(), scan.is_legible
        pasted = []
    else:
        pasted = [
            run
            for image in drawing.untyped_images(layer.runs)
            for run in _pasted_text(image, layer, drawing)
        ]
    lines = drawing.with_figures(
        lines_in_order(with_tables(layer, drawing.strokes(), characters.mended)), seen_figures
    )
    page = Page(
        layer.number, [*lines, *pasted, *layer.sideways], layer.frame, is_legible=is_legible
    )
    return page, is_read


def _pasted_text(image: Box, layer: TextLayer, drawing: Drawing) -> Iterator[Run]:
    for block in scanned_text(drawing.render(image, SCAN_SIDE * 2 // 3)):
        region = Region(0, len(block.text), layer.frame.fractions(image))
        yield Run("", image, 1.0, block=replace(block, page=layer.number, regions=(region,)))


def _ranges(numbers: set[int]) -> str:
    """`1-3, 7` for 1, 2, 3 and 7."""
    starts = sorted(number for number in numbers if number - 1 not in numbers)
    ends = sorted(number for number in numbers if number + 1 not in numbers)
    return ", ".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(starts, ends, strict=True))
