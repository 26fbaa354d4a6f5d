import io
import zipfile

import docx
import pptx
import pytest
from conftest import lettering, noise, passages_of, texts_of
from docx.oxml.ns import qn
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from holdgaze import InputError, readers
from holdgaze.readers import limits

ROWS = [["Part", "Price"], *([f"seal {n}", str(n)] for n in range(30))]


def png():
    file = io.BytesIO()
    noise(0).save(file, "PNG")
    file.seek(0)
    return file


def assert_is_the_table(pieces, heading):
    assert len(pieces) > 1
    assert all(piece.startswith(f"{heading}\nPart | Price\n") for piece in pieces)
    assert [row for piece in pieces for row in piece.split("\n")[2:]] == [
        " | ".join(row) for row in ROWS[1:]
    ]


def test_word(folder):
    document = docx.Document()
    document.add_heading("Pump", 1)
    paragraph = document.add_paragraph("It is ")
    paragraph.add_run("un").bold = True
    paragraph.add_run("usually loud.")
    document.add_picture(png())
    document.add_paragraph("Figure 1: The pump", "Caption")
    document.add_heading("Prices", 2)
    table = document.add_table(len(ROWS), 2)
    for row, values in zip(table.rows, ROWS, strict=True):
        for cell, value in zip(row.cells, values, strict=True):
            cell.paragraphs[0].add_run(value).italic = value == "seal 3"
    document.save(folder / "a.docx")
    first, *pieces = passages_of(folder / "a.docx")
    assert first.text == "Pump\nIt is unusually loud.\n\nFigure 1: The pump"
    assert first.picture
    assert_is_the_table([piece.text for piece in pieces], "Pump > Prices")


def test_word_keeps_moved_text_inner_tables_exponents_and_pasted_scans(folder):
    document = docx.Document()
    paragraph = document.add_paragraph("Up to 10")
    paragraph.add_run("3").font.superscript = True
    paragraph.add_run(" uses, for ")
    paragraph.add_run("90").font.strike = True
    moved = paragraph._p.makeelement(qn("w:moveTo"))
    moved.append(paragraph.add_run(" 70 euros.")._r)
    paragraph._p.append(moved)
    lettering([(20, 20, "Signed in Leeds")], (700, 100)).save(folder / "scan.png")
    document.add_picture(str(folder / "scan.png"))
    table = document.add_table(2, 2)
    table.cell(0, 0).text = "Outer"
    table.cell(1, 1).add_table(1, 2).cell(0, 0).text = "Inner"
    document.save(folder / "a.docx")
    first, *tables = texts_of(folder / "a.docx")
    assert first == "Up to 10^3 uses, for ~~90~~ 70 euros.\n\nSigned in Leeds"
    assert "Inner" in "".join(tables)


def test_slides_with_notes_and_chart_data(folder):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Sales"
    data = CategoryChartData()
    data.categories = ["2023", "2024"]
    data.add_series("Pumps", [12, 17])
    slide.shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, 0, 2_000_000, 4_000_000, 3_000_000, data)
    slide.notes_slide.notes_text_frame.text = "Mention the recall."
    width, height = deck.slide_width, deck.slide_height
    untitled = deck.slides.add_slide(deck.slide_layouts[6])
    untitled.shapes.add_textbox(width // 2, 0, width // 4, height // 10).text = "Questions?"
    deck.save(folder / "a.pptx")
    chart, notes, last = passages_of(folder / "a.pptx")
    assert (chart.page, chart.text) == (1, "Sales\n | Pumps\n2023 | 12\n2024 | 17")
    assert (notes.page, notes.text, notes.boxes) == (1, "Sales\nMention the recall.", None)
    assert (last.page, last.text, last.boxes) == (
        2,
        "Questions?",
        [pytest.approx((0.5, 0, 0.75, 0.1))],
    )


def test_html(folder):
    noise(0).save(folder / "pump.png")
    rows = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in ROWS)
    page = f"""<meta charset="windows-1252"><title>Größe</title><script>hidden()</script>
        <nav>Home</nav><p>Before the heading.</p>
        <h1>Größe</h1><p>An <b>un</b>usual <a href="x">pump</a>.</p>
        <figure><img src="pump.png"><figcaption>The pump</figcaption></figure>
        <ul><li>One <i>seal</i></li></ul><table>{rows}</table>"""
    (folder / "a.html").write_bytes(page.encode("cp1252"))
    before, text, *pieces = passages_of(folder / "a.html")
    assert before.text == "Before the heading."
    assert text.text == "Größe\nAn unusual pump.\n\nThe pump\n\n- One seal"
    assert text.picture
    assert_is_the_table([piece.text for piece in pieces], "Größe")


def test_epub_chapters_come_in_the_spines_order_with_only_their_own_pictures(folder):
    noise(1).save(folder / "outside.png")
    with zipfile.ZipFile(folder / "a.epub", "w") as book:
        book.writestr("mimetype", "application/epub+zip")
        book.writestr(
            "META-INF/container.xml",
            '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>'
            '<rootfile full-path="book.opf"/></rootfiles></container>',
        )
        items = "".join(
            f'<item id="{n}" href="{n}.xhtml" media-type="application/xhtml+xml"/>' for n in "ab"
        )
        book.writestr(
            "book.opf",
            f'<package xmlns="http://www.idpf.org/2007/opf"><manifest>{items}</manifest>'
            '<spine><itemref idref="b"/><itemref idref="a"/></spine></package>',
        )
        book.writestr("own.png", png().read())
        for name, title, source in (
            ("a", "Second", f"../../..{folder}/outside.png"),
            ("b", "First", "own.png"),
        ):
            body = f'<h1>{title}</h1><img src="{source}"/><p>Text {name}.</p>'
            book.writestr(f"{name}.xhtml", f"<html><body>{body}</body></html>")
    assert texts_of(folder / "a.epub") == ["First\nText b.", "Second\nText a."]
    assert [bool(passage.picture) for passage in passages_of(folder / "a.epub")] == [True, False]


@pytest.mark.parametrize("suffix", ["docx", "pptx", "xlsx", "epub"])
@pytest.mark.parametrize(
    ("content", "message"),
    [(b"PK\x03\x04cut", "cut short"), (bytes.fromhex("d0cf11e0a1b11ae1"), "password")],
)
def test_a_damaged_or_locked_file_gets_its_reason(folder, suffix, content, message):
    (folder / f"a.{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=message):
        readers.read(folder / f"a.{suffix}")


def test_an_archive_that_unpacks_past_the_limit_is_refused_unopened(folder, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", limits.MIB)
    with zipfile.ZipFile(folder / "a.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", bytes(3 * limits.MIB))
    with pytest.raises(InputError, match="unpacks to 3 MiB, over the limit of 1"):
        readers.read(folder / "a.docx")
