"""Financial statements and ledgers: one table, whichever way it was saved."""

from datetime import date, datetime
from decimal import Decimal

import pytest
from conftest import passages_of, texts_of
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table
from test_typed_tables import by_name, tables_in, write_docx, write_html, write_pdf, write_xlsx

from holdgaze import readers
from holdgaze.core.columns import Conventions, typed

STATEMENT = [
    line.split("|")
    for line in (
        "Operating result by segment||||||",
        "(in millions)||||||",
        "||Year ended December 31,||||",
        "||2025|||2024|",
        "Marine|$|1,410||$|1,200|",
        "Rail||(230|)||85|",
        "Air freight||640|||(19|)",
        "Road haulage||75|||—|",
        "Total|$|1,895||$|1,266|",
    )
]
WRITERS = {
    "csv": lambda path, rows: path.write_text("\n".join(map(";".join, rows)), "utf-8"),
    "md": lambda path, rows: path.write_text(
        "\n".join(f"|{'|'.join(row)}|" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]]),
        "utf-8",
    ),
    "xlsx": write_xlsx,
    "docx": write_docx,
    "html": write_html,
    "pdf": write_pdf,
    "unruled.pdf": lambda path, rows: SimpleDocTemplate(str(path)).build([Table(rows)]),
}


def only_table(path):
    (data,) = readers.read(path).tables
    return by_name(data)


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_statement_is_one_table_whose_passages_carry_its_units(folder, suffix):
    WRITERS[suffix](path := folder / f"a.{suffix}", STATEMENT)
    assert only_table(path) == {
        "": ["Marine", "Rail", "Air freight", "Road haulage"],
        "2025": [1410, -230, 640, 75],
        "2024": [1200, 85, -19, None],
    }
    pieces = [text for text in texts_of(path, 52) if "Rail" in text or "Total" in text]
    assert all("(in millions)" in text and "| 2025 | 2024" in text for text in pieces)
    assert "Rail | (230) | 85" in "\n".join(pieces)


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize(
    ("header", "names"),
    [
        (
            "|2024||2025| Shop|Units|Sales|Units|Sales",
            "2024 Units,2024 Sales,2025 Units,2025 Sales",
        ),
        ("|Units||Sales| Shop|2024|2025|2024|2025", "Units 2024,Units 2025,Sales 2024,Sales 2025"),
        ("Shop|Sales||Costs| |Q1|Q2|Q1|Q2", "Sales Q1,Sales Q2,Costs Q1,Costs Q2"),
        ("|Day|Night|Extra| Shop|rate|rate|bed|Tax", "Day rate,Night rate,Extra bed,Tax"),
    ],
)
def test_a_header_of_two_rows_gives_whole_names(folder, suffix, header, names):
    lines = f"{header} Aston|10|500|12|640 Bree|7|300|9|410 Cole|3|100|4|170".split()
    WRITERS[suffix](path := folder / f"a.{suffix}", [line.split("|") for line in lines])
    table = only_table(path)
    assert ([*table], [*table.values()][-1]) == (["Shop", *names.split(",")], [640, 410, 170])


@pytest.mark.parametrize(
    "text",
    [
        ",Basic,Pro\nSupport,Email,Phone\nColour,red,blue\nPrice,10,20\n",
        ",Basic,Pro\nSupport,Email,Phone\nSeats,1,5\nPrice,10,20\n",
        ",Basic,Pro\nSupport,18 months,12 months\nSeats,1,5\nPrice,10,20\n",
        ",Basic,Pro\nSupport,1995,2000\nSeats,1,5\nPrice,10,20\n",
        ",Basic,Pro\nSupport,No,Yes\nSeats,1,5\nPrice,10,20\n",
        ",Basic,Pro\nSupport,2010,1995\nSeats,1,5\nPrice,10,20\n",
    ],
)
def test_a_first_record_is_not_taken_for_more_of_the_header(folder, text):
    (data,) = tables_in(folder, text)
    assert (data.table.header, data.values[0][0]) == (" | Basic | Pro", "Support")


def test_a_figure_that_covers_its_signs_column_is_in_the_same_column(folder):
    (folder / "a.html").write_text(
        "<p>Costs were as follows (in thousands):</p><table><tr><td><td colspan=2>2025"
        "<tr><td>Marine<td>$<td>1,410<tr><td>Rail<td colspan=2>(230)<tr><td>Air<td colspan=2>640"
    )
    assert texts_of(folder / "a.html")[-1] == (
        "Costs were as follows (in thousands):\n | 2025\nMarine | $1,410\nRail | (230)\nAir | 640"
    )


def test_a_group_may_stand_over_columns_of_text(folder):
    (data,) = tables_in(folder, "Details,,Values\nDay,Item,Amount\nMon,Oak,21\nTue,Van,9")
    assert data.table.header == "Details Day | Details Item | Values Amount"


def test_a_named_column_of_currencies_stays_a_column(folder):
    (data,) = tables_in(folder, "Item,Currency,Cost\nRope,$,30\nTar,€,12\n")
    assert by_name(data)["Currency"] == ["$", "€"]


def test_a_second_header_begins_a_second_table(folder):
    lines = [
        "Shop|Units|Sales",
        "Aston|10|500",
        "Bree|7|300",
        "Depot|Vans|Staff",
        "York|3|12",
        "Hull|2|9",
    ]
    write_pdf(folder / "a.pdf", [line.split("|") for line in lines])
    assert [each.values[1] for each in readers.read(folder / "a.pdf").tables] == [[10, 7], [3, 2]]


def test_a_header_that_begins_again_for_another_year_begins_another_table(folder):
    lines = [
        "|2025|",
        "|Q1|Q2",
        "Sales|10|20",
        "Costs|5|6",
        "|2024|",
        "|Q1|Q2",
        "Sales|7|8",
        "Costs|1|2",
    ]
    write_html(folder / "a.html", [line.split("|") for line in lines])
    found = readers.read(folder / "a.html").tables
    assert [(each.table.caption, by_name(each)["Q2"]) for each in found] == [
        ("2025", [20, 6]),
        ("2024", [8, 2]),
    ]


@pytest.mark.parametrize(
    ("text", "amounts"),
    [
        ("Name:,Joinery\nNumber:,40117733\nDay,Item,Amount\n1,Oak,21\n2,Van,9", [21, 9]),
        ("Details,,\nDay,Item,Amount\n1,Oak,21\n2,Van,9", [21, 9]),
        ("Konto,Giro\nInhaber,Ina\nDay,Item,Amount\n1,Oak,21\n2,Van,9", [21, 9]),
        ("Kind,Item,Amount\n,Rent,2000\nHome,Power,120\nHome,Water,30", [2000, 120, 30]),
        ("Item,Amount\nOak,21\nVan,9\nCarried forward,30\nBrought forward,30\nGlue,5", [21, 9, 5]),
        ("Item,Amount\nCash,5\nStock,3\nTotal assets,8\nLoan,4\nTax due,1", [5, 3, 4, 1]),
        ("Item,Amount\nOak,60\nVan,40\nTotal,100\nVAT,20\nTotal due,120", [60, 40]),
    ],
)
def test_each_record_is_counted_once(folder, text, amounts):
    assert by_name(*tables_in(folder, text))["Amount"] == amounts


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("Amount", ["120.00", "45.00 CR"], [120, -45]),
        ("Balance", ["120.00", "45.00 DR"], [120, -45]),
        ("Change", ["520", "'-47"], [520, -47]),
        ("Cost", ["$ 30.00", "$ -", "$ (12.00)"], [30, 0, -12]),
        ("Tonnes", ["250¹", "125^2", "90 (a)", "7"], [250, 125, 90, 7]),
        ("Price", ["~~80~~ 55", "12.5", "12.50"], [55, Decimal("12.5"), Decimal("12.5")]),
        ("Date", ["45730"], [date(2025, 3, 14)]),
        ("Rule", ["12(a)", "13(b)"], ["12(a)", "13(b)"]),
        ("Revenue", ["₹120 Cr", "0"], [120, 0]),
        ("Phone", ["45", "52"], [45, 52]),
        ("Expires", ["14/03/55", "30/01/28"], [date(2055, 3, 14), date(2028, 1, 30)]),
        ("Count", ["10³", "10^4"], ["10³", "10^4"]),
        ("Build", ["1.9", "1.10", "1.1"], ["1.9", "1.10", "1.1"]),
        ("Zip", ["10115", "80331"], ["10115", "80331"]),
        ("Account no.", ["40117733", "40117734"], ["40117733", "40117734"]),
        ("Born", ["14/03/48", "30/01/99"], [date(1948, 3, 14), date(1999, 1, 30)]),
        ("Built", ["14/03/48", "30/01/61"], [date(1948, 3, 14), date(1961, 1, 30)]),
        ("Paid", ["2025-03-01 10:00:00 UTC"], [datetime(2025, 3, 1, 10)]),
        ("Paid", ["2025-03-01 10:00 +0100"], [datetime(2025, 3, 1, 10)]),
    ],
)
def test_a_cell_is_settled_by_its_column(name, cells, values):
    assert next(typed(name, cells, Conventions()))[1] == values


def test_a_century_that_nothing_settles_is_a_doubt():
    column, values = next(typed("Due", ["14/03/48", "30/01/25"], Conventions()))
    assert (values[0].year, column.is_ambiguous, "2048" in column.doubt) == (2048, True, True)


def test_a_raised_mark_in_a_pdfs_cell_is_no_digit(folder):
    marked = Paragraph("250<super>1</super>", ParagraphStyle("cell"))
    rows = [["Plant", "Town", "Tonnes"], ["Aston", "York", marked], ["Bree", "Hull", "310"]]
    write_pdf(folder / "a.pdf", rows)
    assert only_table(folder / "a.pdf")["Tonnes"] == [250, 310]


FOOTER = "Harbour Joinery Ltd is registered in England and Wales, and has its office at 4 Quay Road"


def test_a_table_goes_on_over_a_footer_which_stays_out_of_its_passages(folder):
    def footer(page, _):
        page.setFont("Helvetica", 8)
        page.drawString(60, 40, FOOTER)
        page.drawString(60, 25, f"Page {page.getPageNumber()} of 3")

    rows = [["Item", "Kind", "Amount"], *([f"lot {n}", "oak", f"{n}.50"] for n in range(90))]
    document = SimpleDocTemplate(str(folder / "a.pdf"))
    document.build([Table(rows, 90, repeatRows=1)], onFirstPage=footer, onLaterPages=footer)
    assert len(only_table(folder / "a.pdf")["Amount"]) == 90
    *pieces, last = texts_of(folder / "a.pdf")
    assert (last, [text for text in pieces if "Harbour" in text or "Page" in text]) == (FOOTER, [])


def test_two_tables_on_a_page_stay_apart_and_so_do_headings_that_count(folder):
    page = Canvas(str(folder / "a.pdf"))
    lines = "Shop|Units|Sales Aston|10|500 Bree|7|300 Fleet Depot|Vans|Staff York|3|12 Hull|2|9"
    for number in (1, 2, 3):
        page.drawString(60, 800, f"Invoice {number}")
        for row, line in enumerate(lines.split() if number == 1 else ()):
            for column, cell in enumerate(line.split("|")):
                page.drawString(60 + 120 * column, 700 - 18 * row, cell)
        page.showPage()
    page.save()
    found = [by_name(each) for each in readers.read(folder / "a.pdf").tables]
    assert (found[0]["Units"], found[1]["Vans"]) == ([10, 7], [3, 2])
    assert texts_of(folder / "a.pdf")[-2:] == ["Invoice 2", "Invoice 3"]


def test_a_sentence_runs_on_past_a_footnote_into_the_next_column(folder):
    words = ["the", "timber", "was", "stored", "in", "the", "dry", "shed", "behind", "the"]
    lines = [" ".join(words[n % 3 :] + words[: n % 3]) for n in range(12)]
    page = Canvas(str(folder / "a.pdf"))
    page.setFont("Helvetica", 10)
    for n, line in enumerate(lines):
        page.drawString(50 + 260 * (n // 6), 700 - 12 * (n % 6), line)
    page.setFont("Helvetica", 7.5)
    page.drawString(50, 610, "1 The shed was rebuilt.")
    page.save()
    assert texts_of(folder / "a.pdf", 300) == [f"{' '.join(lines)}\n\n1 The shed was rebuilt."]


def test_a_price_that_is_struck_out_in_a_pdf_is_marked_and_an_underlined_one_is_not(folder):
    text = "The year’s fee is <strike>80 pounds</strike> <u>55 pounds</u> a month."
    SimpleDocTemplate(str(folder / "a.pdf")).build([Paragraph(text, ParagraphStyle("text"))])
    assert passages_of(folder / "a.pdf")[0].text == (
        "The year’s fee is ~~80 pounds~~ 55 pounds a month."
    )
