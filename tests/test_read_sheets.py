"""A workbook costs what its cells do, wherever they lie. And the binary kind, cell by cell."""

import datetime as dt
import struct
import sys
import tracemalloc
import zipfile

import openpyxl
import pytest
from conftest import texts_of
from office import converted, needs_libreoffice
from xlsb import string, write_xlsb

from holdgaze import InputError, readers

FORMATS = [
    "xlsx",
    "xlsb",
    *(pytest.param(each, marks=needs_libreoffice) for each in ("xls", "ods")),
]
RECORDS = 499
STOCK = {(0, 0): "Part", (0, 1): "Count"} | {
    (n, column): value for n in range(1, RECORDS + 1) for column, value in enumerate([f"P{n}", n])
}


def workbook(path, cells):
    """`cells` are by (row, column), from 0."""
    if path.suffix == ".xlsb":
        return write_xlsb(path, cells)
    book = openpyxl.Workbook()
    for (row, column), value in cells.items():
        book.active.cell(row + 1, column + 1, value)
    book.save(xlsx := path.with_suffix(".xlsx"))
    return xlsx if path == xlsx else converted([xlsx], path.suffix[1:])[0]


def last_cell(suffix):
    return (65_535, 255) if suffix == "xls" else (1_048_575, 16_383)


def read_counting(path, most_calls=float("inf")):
    """Return the document, how many Python functions were called, and the most bytes held."""
    calls = 0

    def count(_frame, event, _argument):
        nonlocal calls
        calls += event == "call"
        assert calls < most_calls

    tracemalloc.start()
    sys.setprofile(count)
    try:
        return readers.read(path), calls, tracemalloc.get_traced_memory()[1]
    finally:
        sys.setprofile(None)
        tracemalloc.stop()


def read_as_cheaply_as_a_plain_table(folder, suffix, cells):
    plain = workbook(folder / f"plain.{suffix}", STOCK)
    readers.read(plain)  # which imports the reader
    _, calls, size = read_counting(plain)
    document, _, own_size = read_counting(workbook(folder / f"a.{suffix}", cells), 3 * calls)
    # xlrd holds three empty lists for each row of the sheet at hand, of which there are 65,536.
    assert own_size < 5 * size + (16e6 if suffix == "xls" else 0)
    return document


@pytest.mark.slow
@pytest.mark.parametrize("suffix", FORMATS)
def test_a_table_in_the_far_corner_is_read_as_cheaply_as_at_the_top(folder, suffix):
    bottom, right = last_cell(suffix)
    cells = {(bottom - RECORDS + r, right - 1 + c): value for (r, c), value in STOCK.items()}
    (table,) = read_as_cheaply_as_a_plain_table(folder, suffix, cells).tables
    assert (table.table.header, sum(table.values[1])) == ("Part | Count", sum(range(RECORDS + 1)))
    assert table.numbers[-1] == bottom + 1


@pytest.mark.slow
@pytest.mark.parametrize("suffix", FORMATS)
def test_rows_and_columns_that_lie_far_apart_are_one_table(folder, suffix):
    bottom, right = last_cell(suffix)
    cells = {(r * (bottom // RECORDS), c * right): value for (r, c), value in STOCK.items()}
    (table,) = read_as_cheaply_as_a_plain_table(folder, suffix, cells).tables
    assert [*zip(*table.values, strict=True)] == [(f"P{n}", n) for n in range(1, RECORDS + 1)]


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["xlsx", "xlsb", pytest.param("ods", marks=needs_libreoffice)])
def test_cells_that_share_no_row_or_column_are_listed(folder, suffix):
    cells = {(n * 1000, n * 16): f"Note {n}" for n in range(1000)}
    text = read_as_cheaply_as_a_plain_table(folder, suffix, cells).blocks[-1].text
    assert text.split("\n") == ["Cells", *cells.values()]


def test_a_listed_cell_keeps_its_heading(folder):
    cells = {(0, 0): "Name"} | {(0, n * 9): f"Day {n}" for n in range(1, 400)}
    for n in range(1, 400):
        cells |= {(n, 0): f"Guest {n}", (n, n * 9): "away"}
    text = readers.read(workbook(folder / "a.xlsx", cells)).blocks[-1].text
    assert text.endswith("\nName: Guest 399; Day 399: away")


def test_an_empty_row_among_records_that_hold_years_does_not_end_the_table(folder):
    rows = ["Item,Bought,Ends", "Roaster,2019,2024", ",,", "Sealer,2023,2026", "Grinder,2022,2027"]
    (folder / "a.csv").write_text("\n".join(rows))
    (table,) = readers.read(folder / "a.csv").tables
    assert table.values[0] == ["Roaster", "Sealer", "Grinder"]


def test_a_binary_workbook_shows_its_formats_and_keeps_its_values(folder):
    cells = {(0, 0): "Farm", (0, 1): "Sales", (1, 0): "Elm", (2, 0): "Ash"}
    cells |= {(1, 1): (5, struct.pack("<d", 1523400), 1), (2, 1): (5, struct.pack("<d", 950001), 1)}
    path = write_xlsb(folder / "a.xlsb", cells, ['0.0,,"M"'])
    assert texts_of(path) == ["Farms\nFarm | Sales\nElm | 1.5M\nAsh | 1.0M"]
    assert readers.read(path).tables[0].values[1] == [1523400, 950001]


KINDS_OF_CELL = [
    ((2, struct.pack("<i", -7 << 2 | 2), 0), "-7"),
    ((2, struct.pack("<i", 1234 << 2 | 3), 0), "12.34"),
    ((2, struct.pack("<d", -2.5)[4:], 0), "-2.5"),
    ((3, b"\x07", 0), "#DIV/0!"),
    ((4, b"\x01", 0), "TRUE"),
    ((7, struct.pack("<I", 1), 0), "Größe 🌲"),
    ((6, string("long " * 30), 0), " ".join(["long"] * 30)),
    ((8, string("joined") + bytes(10), 0), "joined"),
    ((9, struct.pack("<d10x", 0.25), 0), "0.25"),
    ((10, bytes(11), 0), "FALSE"),
    ((11, b"\x2a" + bytes(10), 0), "#N/A"),
    ((62, bytes(1) + string("rich"), 0), "rich"),
    ((5, struct.pack("<d", 45747), 1), "31 March 2025"),
    ((5, struct.pack("<d", 447700900123), 1), "447700900123"),
    ((6, string("old"), 2), "~~old~~"),
]


def test_each_kind_of_cell_in_a_binary_workbook(folder):
    cells = {(row, 0): cell for row, (cell, _) in enumerate(KINDS_OF_CELL)}
    path = write_xlsb(folder / "a.xlsb", cells, ["d mmmm yyyy"], shared=["", "Größe 🌲"])
    assert readers.read(path).blocks[-1].text.split("\n") == [text for _, text in KINDS_OF_CELL]


def test_a_binary_workbooks_merged_label_and_dates_from_1904(folder):
    cells = {(0, 0): "Farm", (0, 1): "Sown", (0, 2): "Rows", (1, 0): "Elm", (1, 2): 4, (2, 2): 5}
    cells |= {(row, 1): (5, struct.pack("<d", 365 + row), 1) for row in (1, 2)}
    path = write_xlsb(folder / "a.xlsb", cells, ["yyyy-mm-dd"], [(1, 2, 0, 0)], is_from_1904=True)
    farms, days, _ = readers.read(path).tables[0].values
    assert (farms, days) == (["Elm", "Elm"], [dt.date(1905, 1, 1), dt.date(1905, 1, 2)])


def test_a_binary_sheet_that_is_cut_short_is_refused(folder):
    with zipfile.ZipFile(path := write_xlsb(folder / "a.xlsb", STOCK)) as package:
        parts = {name: package.read(name) for name in package.namelist()}
    with zipfile.ZipFile(path, "w") as package:
        for name, data in parts.items():
            package.writestr(name, data[:500] if "worksheets/" in name else data)
    with pytest.raises(InputError, match="damaged"):
        readers.read(path)
