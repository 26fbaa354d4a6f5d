"""A passage says what the file shows: no fused number, no lost value, no other label."""

import datetime as dt
import re
import shutil
import zipfile
from decimal import Decimal
from pathlib import Path

import docx
import openpyxl
import pptx
import pypdfium2
import pytest
import xlsxwriter
from conftest import lettering, passages_of, texts_of
from docx.enum.style import WD_STYLE_TYPE
from office import converted, link, needs_libreoffice, rewrite, word_xml
from PIL import Image, ImageDraw, ImageFont
from pptx.chart.data import XyChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from rapidfuzz import fuzz
from reportlab.pdfgen.canvas import Canvas

from holdgaze import readers
from holdgaze.models import tesseract
from holdgaze.readers.layout import Run
from holdgaze.readers.pdf.aligned import aligned_tables
from holdgaze.readers.symbols import as_drawn

FONTS = Path("/usr/share/fonts/truetype")


def text_of(path):
    return "\n".join(texts_of(path, 200))


def words(text):
    return set(re.findall(r"\w+(?:[.,:]\d+)*", text))


def report(path):
    """With something in each place where Word shows text."""
    document = docx.Document()
    document.add_heading("Depot rules", 0)
    document.add_heading("Fees", 1)
    paragraph = document.add_paragraph("The count is 10")
    for piece in ("-", "6"):
        paragraph.add_run(piece).font.superscript = True
    paragraph.add_run(" and the fee ")
    paragraph.add_run("30").font.strike = True
    document.add_comment(paragraph.add_run("45 euros."), "Agreed by phone.", author="Audit")
    paragraph.add_run(" Unpublished").font.hidden = True
    paragraph = document.add_paragraph("Give 5 ")
    paragraph._p.append(word_xml('<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>'))
    paragraph._p.append(word_xml("<w:r><w:t>g for 10</w:t><w:noBreakHyphen/><w:t>20</w:t></w:r>"))
    for step in ("Drain it.", "Rinse it."):
        document.add_paragraph(step, "List Number")
    table = document.add_table(2, 2)
    for cell, text in zip(table._cells, ("Bay", "Rent", "North", ""), strict=True):
        cell.text = text
    table.cell(1, 1).paragraphs[0].add_run("70").font.strike = True
    table.cell(1, 1).paragraphs[0].add_run("65")
    document.sections[0].header.paragraphs[0].text = "Reference 8812"
    document.sections[0].footer.paragraphs[0].text = "Printed in Ghent"
    document.save(path)
    return path


def assert_is_the_report(path):
    text = text_of(path)
    for shown in (
        "Fees\nThe count is 10^-6 and the fee ~~30~~ 45 euros.",
        "Give 5 µg for 10",
        "1. Drain it.\n\n2. Rinse it.",
        "Bay | Rent\nNorth | ~~70~~ 65",
        "Reference 8812",
        "Printed in Ghent",
    ):
        assert shown in text
    assert re.search(r"Comment( by Audit)?: Agreed by phone\.", text)
    assert "1020" not in text
    assert "Unpublished" not in text
    assert readers.read(path).unread is None


@pytest.mark.parametrize("suffix", ["docx", "docm", "dotx"])
def test_word_with_margins_comments_and_marks(folder, suffix):
    assert_is_the_report(report(folder / f"a.{suffix}"))


@needs_libreoffice
@pytest.mark.parametrize("suffix", ["odt", "rtf", "doc"])
@pytest.mark.slow
def test_the_same_report_saved_by_libreoffice(folder, suffix):
    assert_is_the_report(*converted([report(folder / "a.docx")], suffix))


@pytest.mark.parametrize("suffix", ["docx", pytest.param("odt", marks=needs_libreoffice)])
def test_a_character_style_counts_as_the_runs_own_formatting(folder, suffix):
    document = docx.Document()
    paragraph = document.add_paragraph()
    for setting, text in (("superscript", " 10"), ("hidden", " 12"), ("strike", " 55")):
        style = document.styles.add_style(f"My {setting}", WD_STYLE_TYPE.CHARACTER)
        setattr(style.font, setting, True)
        paragraph.add_run(text)
        paragraph.add_run("6", style)
    document.save(path := folder / "a.docx")
    assert texts_of(path if suffix == "docx" else converted([path], suffix)[0]) == [
        "10^6 12 55 ~~6~~"
    ]


def form(path):
    document = docx.Document()
    field = '<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{}</w:ffData></w:fldChar></w:r>'
    field += '<w:r><w:instrText> {} </w:instrText></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>'
    box = '<w:checkBox><w:sizeAuto/><w:default w:val="0"/>{}</w:checkBox>'
    entries = "".join(f'<w:listEntry w:val="{each}"/>' for each in ("Van", "Lorry", "Barge"))
    for data, kind, label in (
        (box.format("<w:checked/>"), "FORMCHECKBOX", "Insured"),
        (box.format(""), "FORMCHECKBOX", "Urgent"),
        (f'<w:ddList><w:result w:val="2"/>{entries}</w:ddList>', "FORMDROPDOWN", " delivery"),
    ):
        runs = f'{field.format(data, kind)}<w:r><w:t xml:space="preserve">{label}</w:t></w:r>'
        document.element.body.insert(-1, word_xml(f"<w:p>{runs}</w:p>"))
    document.save(path)
    return path


@pytest.mark.parametrize("suffix", ["docx", pytest.param("odt", marks=needs_libreoffice)])
def test_a_form_gives_what_was_chosen(folder, suffix):
    path = form(folder / "a.docx")
    path = path if suffix == "docx" else converted([path], suffix)[0]
    assert texts_of(path) == ["☒ Insured\n\n☐ Urgent\n\nBarge delivery"]


def test_a_word_heading_keeps_the_label_that_its_numbering_gives(folder):
    document = docx.Document()
    level = '<w:start w:val="9"/><w:numFmt w:val="upperRoman"/><w:lvlText w:val="Rule %1"/>'
    numbering = document.part.numbering_part.element
    abstract = (
        f'<w:abstractNum w:abstractNumId="90"><w:lvl w:ilvl="0">{level}</w:lvl></w:abstractNum>'
    )
    numbering.insert(0, word_xml(abstract))
    numbering.append(word_xml('<w:num w:numId="90"><w:abstractNumId w:val="90"/></w:num>'))
    for title in ("Moorings", "Lights"):
        used = word_xml('<w:numPr><w:ilvl w:val="0"/><w:numId w:val="90"/></w:numPr>')
        document.add_heading(title, 1)._p.pPr.append(used)
        document.add_paragraph("Text.")
    document.save(folder / "a.docx")
    assert [each.title for each in passages_of(folder / "a.docx")] == [
        "Rule IX Moorings",
        "Rule X Lights",
    ]


@pytest.mark.parametrize(
    ("part", "text", "unread"),
    [("part.html", "Before.\n\nInside.\n\nAfter.", None), ("part.xyz", "Before.\n\nAfter.", "xyz")],
)
def test_an_embedded_part_is_read_in_its_place_or_named(folder, part, text, unread):
    document = docx.Document()
    chunk = word_xml('<w:altChunk r:id="chunk"></w:altChunk>')
    document.add_paragraph("Before.")._p.addnext(chunk)
    document.add_paragraph("After.")
    document.save(path := folder / "a.docx")
    rewrite(
        path,
        lambda name, xml: xml.replace("</Relationships>", link("chunk", "aFChunk", part)),
        {f"word/{part}": "<p>Inside.</p>"},
    )
    assert texts_of(path) == [text]
    assert unread in readers.read(path).unread if unread else not readers.read(path).unread


def deck(path):
    presentation = pptx.Presentation()
    slide = presentation.slides.add_slide(presentation.slide_layouts[1])
    slide.shapes.title.text = "Dosage"
    paragraph = slide.placeholders[1].text_frame.paragraphs[0]
    for text, style in (("Under 10", {}), ("5", {"baseline": "30000"}), (" spores, for ", {})):
        (run := paragraph.add_run()).text = text
        run.font._rPr.attrib.update(style)
    for text, style in (("12", {"strike": "sngStrike"}), ("9 days", {})):
        (run := paragraph.add_run()).text = text
        run.font._rPr.attrib.update(style)
    slide.notes_slide.notes_text_frame.text = "Mention the audit."
    slide = presentation.slides.add_slide(presentation.slide_layouts[6])
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 10**6, 10**6).text = "In a group"
    table = slide.shapes.add_table(2, 2, 0, 2 * 10**6, 4 * 10**6, 10**6).table
    for cell, text in zip(table.iter_cells(), ("Tank", "Litres", "East", "950"), strict=True):
        cell.text = text
    presentation.save(path)
    return path


@pytest.mark.parametrize(
    "suffix", ["pptx", "ppsx", *(pytest.param(s, marks=needs_libreoffice) for s in ("odp", "ppt"))]
)
@pytest.mark.slow
def test_a_deck_in_each_format(folder, suffix):
    is_direct = suffix in ("pptx", "ppsx")
    path = deck(folder / f"a.{suffix if is_direct else 'pptx'}")
    passages = passages_of(path if is_direct else converted([path], suffix)[0])
    pages = ["\n".join(each.text for each in passages if each.page == page) for page in (1, 2)]
    assert re.match(r"Dosage\n(- )?Under 10\^5 spores, for ", pages[0])
    assert "~~12~~ 9 days" in pages[0] or suffix == "ppt"  # which can't strike text out
    assert "Mention the audit." in pages[0]
    assert pages[1] == "In a group\nIn a group\nTank | Litres\nEast | 950"  # and as its caption


def test_a_slides_scatter_chart_smartart_equation_and_comment(folder):
    presentation = pptx.Presentation()
    slide = presentation.slides.add_slide(presentation.slide_layouts[6])
    series = (data := XyChartData()).add_series("Wear")
    series.add_data_point(1.5, 40)
    series.add_data_point(8, 95)
    slide.shapes.add_chart(XL_CHART_TYPE.XY_SCATTER, 0, 0, 10**6, 10**6, data)
    math = (
        "<m:sSup><m:e><m:r><m:t>r</m:t></m:r></m:e><m:sup><m:r><m:t>2</m:t></m:r></m:sup></m:sSup>"
    )
    shapes = f"""<mc:AlternateContent {nsdecls("p", "a", "r")} xmlns:mc="mc" xmlns:m="m">
        <mc:Choice><p:sp><p:txBody><a:p><a:r><a:t>Area grows as </a:t></a:r><m:m>{math}</m:m></a:p>
        </p:txBody></p:sp><p:graphicFrame><m:relIds r:dm="art"/></p:graphicFrame></mc:Choice>
        <mc:Fallback><p:sp><a:p><a:r><a:t>Twice</a:t></a:r></a:p></p:sp></mc:Fallback>
        </mc:AlternateContent>"""
    slide.shapes._spTree.append(parse_xml(shapes))
    presentation.save(path := folder / "a.pptx")
    links = link("art", "diagramData", "../art.xml").removesuffix("</Relationships>")
    links += link("note", "comments", "../note.xml")
    rewrite(
        path,
        lambda name, xml: xml.replace("</Relationships>", links) if "slide1" in name else xml,
        {
            "ppt/art.xml": "<model><p><r><t>Sort</t></r></p><p><r><t>Wash</t></r></p></model>",
            "ppt/note.xml": "<cmLst><cm><text>Check the axis.</text></cm></cmLst>",
        },
    )
    assert texts_of(path) == [
        " | Wear\n1.5 | 40\n8 | 95".strip(),
        "Area grows as r^(2)\n\nSort\nWash\n\nComment: Check the axis.",
    ]


FORMATTED = [
    (1_523_400, '0.0,,"M"', "1.5M"),
    (250_000, '#,##0,"K"', "250K"),
    (0, '"Yes";"Yes";"No"', "No"),
    (-50, '0" Dr";0" Cr"', "50 Cr"),
    (42, '"INV-"0000', "INV-0042"),
    (1200, "#,##0\\ _€", "1,200"),
    (2.675, "0.00", "2.68"),
    (0.1234, "0.0%", "12.3%"),
    (1.5, "# ?/?", "1 1/2"),
    (-1234.5, "#,##0.00;(#,##0.00)", "(1,234.50)"),
    (12, '0 "kg"', "12 kg"),
    (dt.timedelta(hours=37, minutes=30), "[h]:mm", "37:30"),
    (dt.date(2025, 1, 9), "mmm-yy", "Jan-25"),
    (dt.date(2025, 1, 9), "dd\\.mm\\.yyyy", "09.01.2025"),
    (dt.date(2025, 1, 9), "dd.mm.yyyy", "09.01.2025"),
    (dt.datetime(2025, 1, 9, 14, 5), "d mmmm yyyy h:mm", "9 January 2025 14:05"),
    (103.68 / 86400, "mm:ss.0", "01:43.7"),
    (dt.time(7, 30), "h:mm AM/PM", "7:30 AM"),
]
SHEET_FORMATS = ["xlsx", *(pytest.param(each, marks=needs_libreoffice) for each in ("xls", "ods"))]


def workbook(folder, rows, suffix="xlsx", change=lambda sheet: None):
    """A cell is a value, or a value and its number format."""
    book = openpyxl.Workbook()
    for number, row in enumerate(rows, 1):
        for column, cell in enumerate(row, 1):
            value, format = cell if isinstance(cell, tuple) else (cell, "General")
            book.active.cell(number, column, value).number_format = format
    change(book.active)
    book.save(path := folder / "a.xlsx")
    return path if suffix == "xlsx" else converted([path], suffix)[0]


@pytest.mark.parametrize("suffix", SHEET_FORMATS)
@pytest.mark.slow
def test_a_cell_reads_as_its_format_shows_it(folder, suffix):
    rows = [["Kind", "Cell"], *(["item", (value, format)] for value, format, _ in FORMATTED)]
    lines = text_of(workbook(folder, rows, suffix)).split("\n")
    assert [line.removeprefix("item | ") for line in lines[2:]] == [each[2] for each in FORMATTED]


@pytest.mark.parametrize("suffix", SHEET_FORMATS)
@pytest.mark.slow
def test_a_query_gets_the_values_behind_the_formats_of_hidden_rows_too(folder, suffix):
    def row(name, sales, balance, hours, day):
        return [
            *(name, (sales, '"$"0.0,,"M"'), (balance, '0" Dr";0" Cr"')),
            *((dt.timedelta(hours=hours), "[h]:mm"), (day, "mmm-yy")),
        ]

    def hide(sheet):
        sheet.row_dimensions[3].hidden = True

    days = dt.date(2025, 1, 9), dt.date(2025, 2, 17)
    header = ["Farm", "Sales", "Balance", "Hours", "Month"]
    rows = [
        header,
        row("Elm", 1_523_400, 20, 37.5, days[0]),
        row("Ash", 949_999, -50, 8.25, days[1]),
    ]
    (table,) = readers.read(workbook(folder, rows, suffix, hide)).tables
    assert [*map(list, table.values[1:])] == [
        [1_523_400, 949_999],
        [20, -50],
        [Decimal("37.5"), Decimal("8.25")],
        [*days],
    ]
    assert table.table.columns[1].unit == "$"


def busy_sheet(path):
    lettering([(20, 20, "Receipt from Alder Garage")], (600, 100)).save("receipt.png")
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet("Costs")
        sheet.write_row(0, 0, ["Item", "Note"])
        sheet.write_row(1, 0, ["Gate", "2 Mill Lane\r\nHexham"])
        sheet.write(2, 0, "Filter")
        sheet.write_rich_string(2, 1, "10", book.add_format({"font_script": 1}), "3", " uses")
        sheet.write_row(3, 0, ["Old fee", 80], book.add_format({"font_strikeout": True}))
        sheet.write_comment(1, 1, "Excludes paint.")
        sheet.insert_textbox("E2", "Prices rose in May.")
        sheet.insert_image("E12", "receipt.png")
    return path


@pytest.mark.parametrize("suffix", SHEET_FORMATS)
@pytest.mark.slow
def test_what_lies_over_a_sheet_is_read_or_named(folder, suffix):
    path = busy_sheet(folder / "a.xlsx")
    path = path if suffix == "xlsx" else converted([path], suffix)[0]
    text, unread = text_of(path), readers.read(path).unread
    assert (
        "Item | Note\nGate | 2 Mill Lane Hexham\nFilter | 10^3 uses\n~~Old fee~~ | ~~80~~" in text
    )
    assert re.search("Comment.*: Excludes paint.", text)
    if suffix == "xls":
        assert "text boxes, charts and pictures were not read" in unread
    else:
        assert unread is None
        assert "Prices rose in May." in text
        assert "Receipt from Alder Garage" in text


def test_a_formula_with_no_saved_result_makes_the_file_partial(folder):
    path = workbook(folder, [["Part", "Cost"], ["Seal", "=2*3"]])
    assert "no saved result" in readers.read(path).unread


@pytest.mark.parametrize(
    "content",
    ["<html><table><tr><td>Part<td>Cost<tr><td>Seal<td>4</table>", "Part\tCost\nSeal\t4\n"],
)
def test_an_export_that_is_only_named_xls(folder, content):
    (folder / "a.xls").write_text(content)
    assert texts_of(folder / "a.xls") == ["Part | Cost\nSeal | 4"]


@pytest.mark.parametrize("make", [report, deck, busy_sheet])
def test_strict_open_xml_reads_as_the_usual_kind(folder, make):
    path = make(folder / {report: "a.docx", deck: "a.pptx", busy_sheet: "a.xlsx"}[make])
    usual = texts_of(path)
    old = r"http://schemas.openxmlformats.org/(officeDocument|\w+ml)/2006/"
    rewrite(path, lambda _, xml: re.sub(old, r"http://purl.oclc.org/ooxml/\1/", xml))
    assert b"purl.oclc.org" in zipfile.ZipFile(path).read("_rels/.rels")
    assert texts_of(path) == usual


@needs_libreoffice
@pytest.mark.slow
def test_no_word_that_libreoffice_prints_is_missing(folder):
    def widen(sheet):
        sheet.column_dimensions["B"].width = 30

    rows = [["Kind", "Cell"], *(["item", (value, format)] for value, format, _ in FORMATTED)]
    sheet = workbook(folder, rows, change=widen)
    files = [report(folder / "b.docx"), form(folder / "c.docx"), deck(folder / "d.pptx"), sheet]
    for file, printed in zip(files, converted(files, "pdf"), strict=True):
        pages = (page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(printed))
        ours = text_of(file)
        ours += re.sub(r"\^|~~ ?", "", ours)  # in print, these run into their neighbours
        assert words(as_drawn(" ".join(pages))) - words(ours) <= {"Page", "1"}


def test_every_value_of_a_wide_table_stands_under_its_name_and_beside_its_label(folder):
    names = [f"reading of gauge {n}" for n in range(25)]
    rows = [["Site", *names], *([f"S{r}", *(f"{r}.{n}" for n in range(25))] for r in range(12))]
    (folder / "a.csv").write_text("\n".join(map(",".join, rows)))
    found = set()
    for text in texts_of(folder / "a.csv"):
        header, *lines = (line.split(" | ") for line in text.split("\n"))
        found |= {
            (row[0], *pair) for row in lines for pair in zip(header[1:], row[1:], strict=True)
        }
    assert found == {(f"S{r}", names[n], f"{r}.{n}") for r in range(12) for n in range(25)}


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<table><tr><th>A<th>B<tr><td><p>4</p><p>5</p><td>6<br>7</table>", "A | B\n4 5 | 6 7"),
        ("<p><del>80</del>55, 10<sup>4</sup>, H<sub>2</sub>O", "~~80~~ 55, 10^4, H2O"),
        ('<p><span style="text-decoration: line-through">80</span>55', "~~80~~ 55"),
        ('<p><span class="euros">19</span><span class="cents">99</span>', "19 99"),
        ("<p><span>20</span><span>24</span>", "2024"),
        ('<p><span style="display:none">007</span>7 days', "7 days"),
        (
            "<details><summary>Why?</summary>Frost.</details><div hidden>Tab",
            "Why?\n\nFrost.\n\nTab",
        ),
        ('<ol start="4" type="I"><li>Four<li>Five</ol>', "IV. Four\n\nV. Five"),
        ("<input type=checkbox checked>Paid <input type=radio>Due", "☒ Paid ☐ Due"),
        ("Size <select><option>S<option selected>M</select>", "Size M"),
        ("<table><tr><th>A<th>B<tr><td rowspan=2>x<td>1<tr><td>2</table>", "A | B\nx | 1\nx | 2"),
        ("<table><tr><td><table><tr><td>Dear all,</table><td>Logo</table>", "Dear all, Logo"),
        ('<span style="display:block">12</span>34 <a>2023</a><a>2024</a>', "12 34 2023 2024"),
        ("<math><msup><mn>10</mn><mn>3</mn></msup></math>", "10^(3)"),
        (
            "<table><tr><th rowspan=2>A<th colspan=2>B<tr><th>x<th>y<tr><td>a<td>1<td>2",
            "A | B x | B y a | 1 | 2",
        ),
        ("<div>" * 600 + "Deep", "Deep"),
    ],
)
def test_a_page_reads_as_a_browser_shows_it(folder, page, text):
    (folder / "a.html").write_text(page)
    assert " ".join(text_of(folder / "a.html").split()) == " ".join(text.split())


def test_a_page_nested_past_the_limit_is_refused_and_not_cut(folder):
    (folder / "a.html").write_text("<p>Top</p>" + "<div>" * 5000 + "Deep")
    with pytest.raises(Exception, match="nest over 2,048"):
        readers.read(folder / "a.html")


def test_a_pdfs_form_and_comments(folder):
    canvas = Canvas(str(path := folder / "a.pdf"))
    for at, label in enumerate(("Morning", "Evening")):
        canvas.acroForm.radio(
            name="shift", value=label, selected=at == 1, x=72, y=700 - 30 * at, size=12
        )
        canvas.drawString(92, 702 - 30 * at, label)
    canvas.drawString(72, 600, "Depot:")
    canvas.acroForm.choice(
        name="d", value="Leith", options=["Hull", "Leith"], x=120, y=594, height=20
    )
    canvas.drawString(72, 550, "Badge:")
    canvas.acroForm.textfield(name="b", value="K-204", x=120, y=544, height=20)
    canvas.textAnnotation("Swap agreed.", Rect=(300, 700, 320, 720))
    canvas.save()
    assert " ".join(text_of(path).split()) == (
        "☐ Morning ☒ Evening Depot: Leith Badge: K-204 Comment: Swap agreed."
    )


@pytest.mark.parametrize(
    ("start", "end", "whole"),
    [("sugar", "free", "sugar-free"), ("main", "tenance", "maintenance")],
)
def test_a_hyphen_at_a_lines_end_stays_only_between_two_words(folder, start, end, whole):
    canvas = Canvas(str(path := folder / "a.pdf"))
    canvas.drawString(72, 700, f"Everything that we send out to the shops in winter is {start}-")
    canvas.drawString(72, 686, f"{end} and is packed by hand on the day before it leaves.")
    canvas.save()
    assert whole in text_of(path)


@needs_libreoffice
def test_arabic_and_hebrew_come_out_of_a_pdf_as_they_went_in(folder):
    lines = [
        "لا يقبل الطلاب بعد 15 سبتمبر 2024",
        "الإعلان عن جهاز Model X الأول",
        "המחיר של AB-123 הוא 250 שקלים (כולל מס).",
    ]
    page = "".join(f'<p dir="rtl" style="margin-bottom: 1cm">{line}</p>' for line in lines)
    (folder / "a.html").write_text(f'<html><meta charset="utf-8"><body><p>Notice</p>{page}')
    (printed,) = converted([folder / "a.html"], "pdf:writer_web_pdf_Export")
    assert [*filter(None, text_of(printed).split("\n"))][-3:] == lines


def test_a_table_with_no_grid_has_its_header_and_wrapped_cells_but_no_prose():
    rows = [["Task", "Hours", "Cost"], ["Rewire", "7", "$595."], ["Test the", "4", "$340."]]
    runs = [
        Run(text, (x, y, x + 40, y + 8), 8)
        for row, y in zip(rows, (82, 100, 110), strict=True)
        for text, x in zip(row, (50, 150, 250), strict=True)
    ]
    runs += [Run("sensor", (55, 120, 85, 128), 8), Run("Prose goes on.", (50, 131, 290, 139), 8)]
    rows[2][0] += " sensor"
    assert [[cells for cells, _ in table] for table in aligned_tables(runs, lambda run: run)] == [
        rows
    ]


SCRIPTS = {
    "rus": ("noto/NotoSans-Regular.ttf", "Оплата производится до пятого числа"),
    "ara": ("noto/NotoNaskhArabic-Regular.ttf", "يتم الدفع في اليوم الخامس من كل شهر"),
    "kor": ("nanum/NanumGothic.ttf", "임대료는 매월 5일에 지급한다."),
}


def scan(path, language):
    font, line = SCRIPTS[language]
    if not (FONTS / font).exists():
        pytest.skip(f"needs {font}")
    picture = Image.new("RGB", (1000, 300), "white")
    ImageDraw.Draw(picture).text((40, 100), line, "black", ImageFont.truetype(FONTS / font, 34))
    picture.save(path)
    return line


@pytest.mark.parametrize("language", SCRIPTS)
@pytest.mark.slow
def test_a_scan_in_another_script_is_read_by_tesseract(folder, language):
    if not (shutil.which("tesseract") and language in tesseract.installed()):
        pytest.skip("needs Tesseract with that language")
    line = scan(folder / "a.pdf", language)
    assert fuzz.ratio(text_of(folder / "a.pdf"), line) > 95
    assert readers.read(folder / "a.pdf").unread is None


@pytest.mark.parametrize("suffix", ["png", "pdf"])
@pytest.mark.parametrize("language", SCRIPTS)
@pytest.mark.slow
def test_without_tesseract_it_is_reported_and_gives_no_noise(folder, monkeypatch, language, suffix):
    monkeypatch.setattr(tesseract, "languages", dict)
    scan(path := folder / f"a.{suffix}", language)
    assert text_of(path) == ""
    assert "Tesseract" in readers.read(path).unread
