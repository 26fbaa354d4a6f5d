"""From files as people save them to typed tables."""

import json
from datetime import date, datetime
from decimal import Decimal

import docx
import openpyxl
import pytest
from babel.dates import format_date
from babel.numbers import format_currency
from hypothesis import given
from hypothesis import strategies as st
from reportlab.platypus import SimpleDocTemplate
from reportlab.platypus import Table as PdfTable

from holdgaze import readers
from holdgaze.core.columns import Conventions, typed
from holdgaze.core.tables import Cells, typed_tables

LOCALES = ["en_US", "en_IN", "de_DE", "de_CH", "fr_FR", "es_ES", "pt_BR", "nl_NL", "pl_PL", "sv_SE"]
ROWS = [
    ["Item", "Bought", "Cost"],
    ["Train", "3 March 2025", "1.234,50 €"],
    ["Hotel", "14 March 2025", "(300)"],
    ["Taxi", "2 April 2025", "12,00 €"],
]


def column(*cells):
    return next(typed("a", cells, Conventions()))


def by_name(data):
    return dict(zip((each.name for each in data.table.columns), data.values, strict=True))


def tables_in(folder, text, name="a.csv"):
    (folder / name).write_text(text)
    return readers.read(folder / name).tables


@given(
    st.lists(st.decimals(-(10**9), 10**9, places=2), min_size=1, max_size=4),
    st.sampled_from(LOCALES),
    st.sampled_from(["standard", "accounting"]),
)
def test_money_is_read_as_each_locale_writes_it(amounts, locale, style):
    cells = [format_currency(each, "EUR", locale=locale, format_type=style) for each in amounts]
    described, values = column(*cells)
    assert (values, described.doubt) == (amounts, "")


@given(
    st.dates(date(1990, 1, 1), date(2040, 1, 1)),
    st.sampled_from([*LOCALES, "it_IT", "ru_RU", "ja_JP", "tr_TR"]),
    st.sampled_from(["short", "medium", "long"]),
)
def test_dates_are_read_as_each_locale_writes_them(day, locale, style):
    days = [day, date(2024, 11, 25)]  # the second shows which part is the day
    assert column(*(format_date(each, style, locale) for each in days))[1] == days


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["12%", "7.5 %"], [12, Decimal("7.5")], "%"),
        (["$1.5M", "$250K", "$900"], [1_500_000, 250_000, 900], "$"),
        (["5 m", "7"], [5, 7], "m"),
        (["12", "n/a", "-", "", "#DIV/0!"], [12, None, None, None, None], ""),
        (["1.234", "5,5"], [1234, Decimal("5.5")], ""),
        (["01067", "10115", "80331", "50667"], ["01067", "10115", "80331", "50667"], ""),
        (["101", "102B", "103"], ["101", "102B", "103"], ""),
        (["INV 17", "INV 18"], ["INV 17", "INV 18"], ""),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"], ""),
        (["2025-03-02T21:05:00Z"], [datetime(2025, 3, 2, 21, 5)], ""),
    ],
)
def test_values_and_codes(cells, values, unit):
    described, found = column(*cells)
    assert (found, described.unit, described.doubt) == (values, unit, "")


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        (["1.234", "2.500"], '"1.234" was read as 1.234'),
        (["03/04/2025", "05/04/2025"], "day first, as 2025-04-03"),
        (["12,500", "1,250"], '"12,500" was read as 12500'),
        (["5 €", "$7"], "mixes $ and €"),
        (["1", "2", "3", "TBD"], '1 of its cells, such as "TBD"'),
    ],
)
def test_a_doubt_about_a_column_is_said(cells, said):
    assert said in column(*cells)[0].doubt


def test_one_column_settles_anothers_decimal_mark_and_a_doubt_reaches_the_report(folder):
    (data,) = tables_in(folder, "Ware;Menge;Preis\nMehl;1.200;0,5\nSalz;2.500;1,25\n")
    assert by_name(data)["Menge"] == [1200, 2500]
    (folder / "b.csv").write_text("Item,Paid\nflour,03/04/2025\nsalt,05/04/2025\n")
    assert 'Column "Paid"' in readers.read(folder / "b.csv").remark


def write_xlsx(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)


def write_docx(path, rows):
    document = docx.Document()
    table = document.add_table(len(rows), len(rows[0]))
    for written, row in zip(table.rows, rows, strict=True):
        for cell, text in zip(written.cells, row, strict=True):
            cell.text = text
    document.save(path)


def write_pdf(path, rows):
    style = [("GRID", (0, 0), (-1, -1), 0.5, "black")]
    SimpleDocTemplate(str(path)).build([PdfTable(rows, style=style, repeatRows=1)])


def write_html(path, rows):
    cells = ("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    path.write_text(f"<meta charset=utf-8><table>{''.join(cells)}</table>")


WRITERS = {
    "csv": lambda path, rows: path.write_text("\n".join(map(";".join, rows))),
    "md": lambda path, rows: path.write_text(
        "\n".join(map("|".join, [rows[0], ["---"] * 3, *rows[1:]]))
    ),
    "json": lambda path, rows: path.write_text(
        json.dumps({"costs": [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]})
    ),
    "xlsx": write_xlsx,
    "docx": write_docx,
    "html": write_html,
    "pdf": write_pdf,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_reader_hands_over_the_same_table(folder, suffix):
    WRITERS[suffix](folder / f"a.{suffix}", ROWS)
    (data,) = readers.read(folder / f"a.{suffix}").tables
    assert by_name(data) == {
        "Item": ["Train", "Hotel", "Taxi"],
        "Bought": [date(2025, 3, 3), date(2025, 3, 14), date(2025, 4, 2)],
        "Cost": [Decimal("1234.5"), -300, 12],
    }
    assert data.table.columns[2].unit == "€"


def test_a_table_over_several_pages_is_one(folder):
    write_pdf(
        folder / "a.pdf", [["Part", "Kind", "Cost"], *([f"part {n}", "seal", n] for n in range(90))]
    )
    (data,) = readers.read(folder / "a.pdf").tables
    assert by_name(data)["Cost"] == list(range(90))


def test_tables_side_by_side_and_stacked_are_apart_and_keep_their_rows(folder):
    write_xlsx(
        folder / "a.xlsx",
        [
            ["Costs", None, None, "Staff"],
            ["Item", "Cost", None, "Role", "Hours"],
            ["Train", 10, None, "Cook", 40],
            ["Hotel", 25, None, "Driver", 12],
            [None, None, None, "Porter", 8],
            [],
            ["Stock"],
            ["Part", "Bin", "Left"],
            ["seal", "A", 4],
        ],
    )
    found = readers.read(folder / "a.xlsx").tables
    assert [(each.table.caption, each.table.header, each.numbers) for each in found] == [
        ("Costs", "Item | Cost", [3, 4]),
        ("Staff", "Role | Hours", [3, 4, 5]),
        ("Stock", "Part | Bin | Left", [9]),
    ]
    assert {each.table.sheet for each in found} == {"Sheet"}


@pytest.mark.parametrize(
    "text",
    [
        "Item,Q1,,Q2,Q3\nTrain,1,,2,3\nHotel,4,,5,6\n",
        "Item,Q1,Q2,Q3\n\nTrain,1,2,3\n\n\nHotel,4,5,6\n",
        "Item,Q1,Q2,Q3\nTrain,1,2,3\nItem,Q1,Q2,Q3\nHotel,4,5,6\n",
        "Item,Q1,Q2,Q3\nTrain,1,2,3\nHotel,4,5,6\n\nSource: the ledger\n",
        "Item,Q1,Q2,Q3\n---,---,---,---\nTrain,1,2,3\nHotel,4,5,6\n",
    ],
    ids=["a spacer", "empty rows", "a repeated header", "a footnote", "a rule"],
)
def test_an_untidy_table_is_one_table(folder, text):
    (data,) = tables_in(folder, text)
    assert by_name(data) == {"Item": ["Train", "Hotel"], "Q1": [1, 4], "Q2": [2, 5], "Q3": [3, 6]}


def test_no_record_is_lost_and_no_note_is_counted(folder):
    (data,) = tables_in(folder, "Name,Role,Desk\nAnn,cook,4\nCarl,,\nDi,porter,7\nSource: a list\n")
    assert by_name(data) == {
        "Name": ["Ann", "Carl", "Di"],
        "Role": ["cook", None, "porter"],
        "Desk": [4, None, 7],
    }
    (data,) = tables_in(
        folder, "Day,Item,Cost\n2025-01-02,Ink,4\n\n2025-02-01,Pad,TBD\n2025-02-02,Pen,1\n"
    )
    assert data.table.row_count == 3


def test_a_group_that_is_named_once_labels_each_of_its_rows(folder):
    rows = [
        ["Region", "City", "Sold"],
        ["North", "a", 10],
        ["", "b", 20],
        ["", "c", 5],
        ["South", "d", 1],
        ["", "e", 2],
    ]
    write_xlsx(folder / "a.xlsx", rows)
    book = openpyxl.load_workbook(folder / "a.xlsx")
    for cells in ("A2:A4", "A5:A6"):
        book.active.merge_cells(cells)
    book.save(folder / "a.xlsx")
    (merged,) = readers.read(folder / "a.xlsx").tables
    (blank,) = tables_in(folder, "\n".join(",".join(map(str, row)) for row in rows))
    assert merged.values[0] == blank.values[0] == ["North"] * 3 + ["South"] * 2
    assert [bool(each.table.columns[0].doubt) for each in (merged, blank)] == [False, True]


def test_a_total_that_the_rows_do_not_add_up_to_is_a_doubt(folder):
    (data,) = tables_in(
        folder, "Item,Cost\nTravel,300\nFlights,200\nHotels,100\nInk,70\nTotal,370\n"
    )
    assert data.table.columns[1].doubt == "Its rows add up to 670, but its total says 370."


def test_a_row_of_units_goes_with_the_header(folder):
    (data,) = tables_in(folder, "Item,Mass,Cost\n,kg,(EUR)\nflour,2,3\nsalt,1,4\n")
    assert by_name(data) == {"Item": ["flour", "salt"], "Mass kg": [2, 1], "Cost (EUR)": [3, 4]}


def test_a_label_between_records_becomes_a_column_and_no_header_loses_no_row(folder):
    (data,) = tables_in(folder, "City,Q1,Q2\nNorth\nOslo,1,2\nBodø,5,7\n\nSouth\nRome,3,4\n")
    assert (by_name(data)["section"], data.numbers) == (["North", "North", "South"], [3, 4, 7])
    (data,) = tables_in(folder, "Train,10\nHotel,25\n")
    assert (data.values[1], data.numbers) == ([10, 25], [1, 2])


@pytest.mark.parametrize(
    ("rows", "left_out"),
    [
        ("a,x,100 b,x,200 Total,,300", [3]),
        ("a,x,100 b,x,200 Gesamt,alle,301", [3]),
        ("a,x,100 b,x,200 ,,300", [3]),
        ("Total,,300 a,x,100 b,x,200", [1]),
        ("a,x,1 b,x,2 Subtotal,x,3 c,y,4 Subtotal,y,4 合计,,7", [3, 5, 6]),
        ("a,x,100 b,x,200 Rent,x,300", []),
        ("a,x,20 b,x,50 c,x,31 All,x,101", [4]),
        ("a,x,20 b,x,50 Total,,70 Best,,50", [3, 4]),
        ("a,Good,20 b,Poor,50 c,Average,5", []),
        ("a,x,50 Total-Access,x,50 c,x,5", []),
        ("a,Partial,7 b,Total,50 c,Total,2", []),
        ("a,x,100 b,x,200 Rent,,300 d,x,5", []),
        ("a,x,7 Total,fuel,50 b,x,2 c,x,1 d,x,9", []),
    ],
)
def test_totals_are_not_counted_twice_and_records_are_not_taken_for_them(rows, left_out):
    rows = [row.split(",") for row in f"Item,Kind,Cost {rows}".split()]
    (data,) = typed_tables([Cells(rows)])
    assert [number for number, _ in data.table.totals] == left_out
    assert data.table.row_count == len(rows) - 1 - len(left_out)
