import io

import numpy as np
import pillow_heif
import pypdfium2 as pdfium
import pytest
from conftest import lettering, noise, passages_of, texts_of
from PIL import Image, ImageOps
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import SimpleDocTemplate, Table

from holdgaze import InputError, Settings, readers
from holdgaze.answer.claims import Statement
from holdgaze.answer.records import Plan
from holdgaze.answer.verify import Checker
from holdgaze.core.pictures import load_picture
from holdgaze.core.records import Hit, values_of
from holdgaze.models.bundle import Models
from holdgaze.readers import limits
from holdgaze.readers.pdf import draw_page

SIZE = (600, 800)
LEFT = [f"the left column goes on with line {n}" for n in range(8)]
RIGHT = [f"the right column says its piece {n}" for n in range(8)]


def canvas(folder, **options):
    return Canvas(str(folder / "a.pdf"), pagesize=SIZE, **options)


def write(page, x, y, lines, font=("Helvetica", 11)):
    page.setFont(*font)
    for n, line in enumerate(lines):
        page.drawString(x, y - 14 * n, line)


def ink_box(picture, is_ink):
    rows, columns = np.nonzero(is_ink(np.asarray(picture, int)))
    return np.array([columns.min(), rows.min(), columns.max(), rows.max()]) / (picture.size * 2)


def test_columns_are_read_down_and_headings_carry_across_pages(folder):
    page = canvas(folder)
    write(
        page,
        50,
        720,
        ["A title that runs right across both of the columns"],
        ("Helvetica-Bold", 20),
    )
    for n, (left, right) in enumerate(zip(LEFT, RIGHT, strict=True)):  # drawn across, not down
        write(page, 50, 680 - 14 * n, [left])
        write(page, 260, 680 - 14 * n, [right])
    page.showPage()
    write(
        page, 50, 700, ["Do the main-", "tenance on the steel-", "plated side. The steel is soft."]
    )
    page.save()
    one, two = passages_of(folder / "a.pdf", 200)
    assert one.title == two.title == "A title that runs right across both of the columns"
    assert one.text.split("\n")[1] == " ".join(LEFT + RIGHT)
    assert (two.page, two.text.split("\n")[1]) == (
        2,
        "Do the maintenance on the steel-plated side. The steel is soft.",
    )


@pytest.mark.parametrize("ruled", [True, False])
def test_a_table_over_several_pages_keeps_its_rows_and_header(folder, ruled):
    rows = [["Part", "Size", "Price"], *([f"seal {n}", f"{n * 3}", f"{n}.50"] for n in range(60))]
    style = [("GRID", (0, 0), (-1, -1), 0.5, "black")] if ruled else []
    SimpleDocTemplate(str(folder / "a.pdf")).build([Table(rows, colWidths=90, style=style)])
    pieces = [text.split("\n") for text in texts_of(folder / "a.pdf")]
    assert {piece[0] for piece in pieces} == {"Part | Size | Price"}
    assert [row for piece in pieces for row in piece[1:]] == [" | ".join(row) for row in rows[1:]]


@pytest.mark.parametrize("drawn_upright", [True, False])
@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_citations_box_covers_the_quote_on_a_rotated_and_cropped_page(
    folder, rotation, drawn_upright
):
    page = canvas(folder)
    page.translate(280, 400)
    page.rotate(rotation if drawn_upright else 0)
    write(page, 0, 14, ["Open the lid first."])
    write(page, 0, -14, ["Then close the lid."])
    page.setFillColorRGB(1, 0, 0)
    write(page, 0, 0, ["The seal costs nine euros."])
    page.save()
    pdf = pdfium.PdfDocument(folder / "a.pdf")
    pdf[0].set_rotation(rotation)
    pdf[0].set_cropbox(50, 100, 550, 700)
    pdf.save(folder / "b.pdf")

    [passage] = passages_of(folder / "b.pdf")
    checker = Checker(
        Plan.as_asked("What does it cost?"),
        [Hit(**values_of(passage), score=1)],
        Models(Settings(verifier=None)),
    )
    [citation] = checker.check(Statement("nine euros", is_phrase=True)).citations
    assert citation.quote == "The seal costs nine euros."
    red = ink_box(draw_page(folder / "b.pdf", 1, 1200), lambda rgb: rgb[..., 0] - rgb[..., 1] > 100)
    [box] = citation.boxes
    np.testing.assert_allclose(box, red, atol=0.01)


@pytest.mark.parametrize("kind", ["image", "paths"])
def test_a_figure_is_stored_with_its_caption(folder, kind):
    page = canvas(folder)
    write(
        page, 50, 720, ["This paragraph stands above the figure, and is long enough to be prose."]
    )
    if kind == "image":
        page.drawImage(ImageReader(Image.new("RGB", (80, 60), "blue")), 60, 500, 240, 160)
    else:
        page.setFillColorRGB(0, 0, 1)
        page.rect(60, 500, 240, 160, stroke=0, fill=1)
        page.setFillColorRGB(0, 0, 0)
    write(page, 60, 480, ["Figure 3. The blue plate."])
    page.save()
    [passage] = passages_of(folder / "a.pdf")
    assert passage.text.endswith("Figure 3. The blue plate.")
    assert np.asarray(load_picture(passage.picture)).mean((0, 1)) == pytest.approx(
        (0, 0, 255), abs=8
    )
    assert passage.boxes[-1] == pytest.approx((0.1, 0.175, 0.5, 0.375), abs=0.005)


@pytest.mark.slow
def test_scans_are_read_by_ocr_and_unread_pages_are_listed(folder):
    columns = [
        (x, 40 + 42 * n, line)
        for x, lines in ((40, LEFT), (640, RIGHT))
        for n, line in enumerate(lines[:4])
    ]
    page = canvas(folder)
    for scan, watermark in (
        (lettering(columns, (1200, 1600)), ""),
        (lettering([(99, 99, "Torque is 45 Nm")], (900, 1200)), "DRAFT"),
        (noise(0), ""),
    ):
        page.drawImage(ImageReader(scan), 0, 0, *SIZE)
        write(page, 250, 400, [watermark])
        page.showPage()
    page.showPage()  # a blank page has nothing to miss
    page.save()
    document = readers.read(folder / "a.pdf")
    text = {
        n: " ".join(block.text for block in document.blocks if block.page == n).strip()
        for n in (1, 2)
    }
    assert text[1] == " ".join(LEFT[:4] + RIGHT[:4])
    assert "Torque is 45 Nm" in text[2]
    assert document.unread == "No text could be read on page 3."


def test_pages_past_the_thousandth_are_read_and_past_the_limit_refused(folder, monkeypatch):
    page = canvas(folder)
    for n in range(1, 1004):
        write(page, 50, 780, ["Running head"])
        write(page, 50, 500, [f"This is sheet {n}."])
        page.showPage()
    page.save()
    passages = passages_of(folder / "a.pdf")
    assert [(each.page, each.text) for each in passages] == [
        *((n, f"This is sheet {n}.") for n in range(1, 1004)),
        (1, "Running head"),
    ]
    monkeypatch.setattr(limits, "PAGES", 1000)
    with pytest.raises(InputError, match="1,003 pages, over the limit of 1,000"):
        readers.read(folder / "a.pdf")


def test_page_numbers_are_dropped_but_invoice_numbers_and_exponents_are_kept(folder):
    page = canvas(folder)
    for n in (1, 2, 3):
        write(page, 50, 780, [f"8810{n}"])
        text = page.beginText(50, 500)
        for words, size, rise in (("It lasts 10", 11, 0), ("3", 7, 4), (" cycles.", 11, 0)):
            text.setFont("Helvetica", size)
            text.setRise(rise)
            text.textOut(words)
        page.drawText(text)
        write(page, 300, 20, [str(n)])
        page.showPage()
    page.save()
    assert texts_of(folder / "a.pdf")[2] == "88103\n\nIt lasts 10^3 cycles."


def test_a_locked_pdf_says_so(folder):
    page = canvas(folder, encrypt="secret")
    write(page, 50, 700, ["Hidden."])
    page.save()
    with pytest.raises(InputError, match="locked with a password"):
        readers.read(folder / "a.pdf")


def test_a_lone_surrogate_in_pdf_text_gets_a_reason(folder):
    mapping = (
        b"1 begincodespacerange <00> <FF> endcodespacerange 1 beginbfchar <58> <D800> endbfchar"
    )
    text = b"BT /F 12 Tf 50 700 Td (The seal X costs nine euros.) Tj ET"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 5 0 R"
        b"/Resources<</Font<</F 4 0 R>>>>>>",
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/ToUnicode 6 0 R>>",
        *(b"<</Length %d>>stream\n%s\nendstream" % (len(data), data) for data in (text, mapping)),
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(objects, 1))
    (folder / "a.pdf").write_bytes(b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>")
    document = readers.read(folder / "a.pdf")
    assert "costs nine euros" in document.blocks[0].text
    assert "not valid Unicode" in document.unread


@pytest.mark.parametrize(
    "saved_as", ["exif.jpg", "clear.png", "palette.gif", "phone.HEIC", "deep.tif", "cmyk.jpg"]
)
def test_a_picture_comes_upright_and_on_white_with_its_text(folder, saved_as):
    words = [(20, 20, "Serial KX-2210")]
    upright = lettering(words, (320, 128))
    clear = lettering(words, (320, 128), "RGBA", (0, 0, 0, 0))
    path = folder / saved_as
    exif = Image.Exif()
    exif[0x0112] = 6  # turn clockwise to display
    if saved_as == "exif.jpg":
        upright.rotate(90, expand=True).save(path, exif=exif)
    elif saved_as == "phone.HEIC":
        pillow_heif.from_pillow(upright).save(path, quality=90)
    elif saved_as == "deep.tif":
        Image.fromarray(np.asarray(upright.convert("L"), np.uint16) * 257).save(path)
    else:
        (upright.convert("CMYK") if saved_as == "cmyk.jpg" else clear).save(path)
    assert np.abs(np.asarray(load_picture(path), int) - np.asarray(upright)).mean() < 4
    [passage] = passages_of(path)
    assert passage.text == "Serial KX-2210"
    assert passage.picture


@pytest.mark.parametrize("turn", [90, 180, 270])
@pytest.mark.slow
def test_a_sideways_scan_is_read_in_order_with_boxes_where_it_lies(folder, turn):
    scan = lettering(
        [(30, 30 + 42 * n, line) for n, line in enumerate(LEFT[:3])], (700, 400)
    ).rotate(turn, expand=True)
    scan.save(folder / "a.png")
    [passage] = passages_of(folder / "a.png")
    assert passage.text == " ".join(LEFT[:3])
    boxes = np.array(passage.boxes)
    ink = ink_box(ImageOps.grayscale(scan), lambda grey: grey < 128)
    np.testing.assert_allclose([*boxes[:, :2].min(0), *boxes[:, 2:].max(0)], ink, atol=0.04)


def test_every_page_of_a_tiff_is_read(folder):
    pages = [lettering([(20, 20, f"Invoice number {n}")], (400, 100)) for n in (71, 72)]
    pages[0].save(folder / "a.tiff", save_all=True, append_images=pages[1:])
    assert [(each.page, each.text) for each in passages_of(folder / "a.tiff")] == [
        (1, "Invoice number 71"),
        (2, "Invoice number 72"),
    ]


def test_a_picture_past_the_pixel_limit_is_refused_from_its_header():
    file = io.BytesIO()
    Image.new("1", (20_000, 20_000)).save(file, "PNG")
    with pytest.raises(InputError, match="million pixels"):
        load_picture(file.getvalue()[:200])
