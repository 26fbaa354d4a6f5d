"""Text, CSV, spreadsheets and JSON, as people save them."""

import tracemalloc
from datetime import datetime

import openpyxl
import pytest
from conftest import texts_of

from holdgaze import InputError, readers

ROWS = [
    ["Part", "Maker", "Price"],
    *([f"seal {n}", "Müller & Söhne", f"{n},50"] for n in range(20)),
]
HEADER = "Part | Maker | Price"


def as_csv(separator=",", rows=ROWS):
    return "".join(
        separator.join(f'"{cell}"' if separator in cell else cell for cell in row) + "\n"
        for row in rows
    )


def workbook(path, rows):
    book = openpyxl.Workbook()
    book.active.title = "Prices"
    for row in rows:
        book.active.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (
            "Die Größe der Dichtung hängt vom Gerät ab. Prüfen Sie zunächst das Typenschild.",
            "cp1252",
        ),
        (
            "Le café est très chaud. Où est la clé de la fenêtre? Elle est à côté du téléphone.",
            "latin-1",
        ),
        ("Перед началом работы отключите насос от сети и закройте кран.", "cp1251"),
        ("ポンプの電源を切ってから、フィルターを掃除してください。", "cp932"),
        ("清洁过滤器之前，请先关闭水泵的电源。", "gb18030"),
        ("A reunião de amanhã será às nove horas. Não se esqueça.", "cp1252"),
        ("Ann ✓ Bob ✗ ½ ±1° 👩\u200d💻", "utf-8"),
        ("\x1b[32mINFO\x1b[0m ok", "ascii"),
        ("Größe: 5 µm", "utf-16"),
        ("Größe: 5 µm", "utf-8-sig"),
        ('Set <meta charset="iso-8859-1"> for Größe.', "utf-8"),
    ],
)
def test_any_encoding_gives_the_same_text(folder, text, encoding):
    (folder / "a.TXT").write_bytes(f"{text}\r\n".encode(encoding))
    assert texts_of(folder / "a.TXT") == [text]


@pytest.mark.parametrize(
    "content",
    [
        as_csv(),
        as_csv(";"),
        as_csv("\t"),
        as_csv("|"),
        "sep=;\n" + as_csv(";"),
        "\ufeff" + as_csv().replace("\n", "\r\n"),
        "\n,,\n" + as_csv().replace("\n", "\n\n") + ",,\n" * 50,
        as_csv(";", [["", *row, "", ""] for row in ROWS]),
    ],
)
def test_a_table_keeps_its_order_and_every_piece_has_the_header(folder, content):
    (folder / "a.csv").write_bytes(content.encode())
    pieces = [text.split("\n") for text in texts_of(folder / "a.csv")]
    assert len(pieces) > 2
    assert {piece[0] for piece in pieces} == {HEADER}
    assert [row for piece in pieces for row in piece[1:]] == [" | ".join(row) for row in ROWS[1:]]


@pytest.mark.parametrize(
    "title", ["Prices, spring\n", "Prices, spring;;\n;;\n", "Prices, spring\n\n"]
)
def test_a_title_row_does_not_become_the_header(folder, title):
    (folder / "clean.csv").write_text(as_csv())
    (folder / "titled.csv").write_text(title + as_csv(";"))
    (titled,), (clean,) = (texts_of(folder / f"{name}.csv", 999) for name in ("titled", "clean"))
    assert titled == f"Prices, spring\n{clean}"


def test_a_markdown_table_is_a_table(folder):
    lines = ["| " + " | ".join(row) + " |" for row in [ROWS[0], ["---"] * 3, *ROWS[1:]]]
    (folder / "a.md").write_text(
        "# Prices\n\n" + "\n".join(lines) + "\n\n```\n# not a heading\n```"
    )
    *pieces, code = texts_of(folder / "a.md")
    assert len(pieces) > 2
    assert all(piece.startswith(f"Prices\n{HEADER}\nseal") for piece in pieces)
    assert code == "Prices\n```\n# not a heading\n```"


def test_a_sheet_gives_its_name_title_and_header_to_every_piece(folder):
    second = [[], ["Staff"], ["Name", "Age"], ["Ada", 36]]
    workbook(
        folder / "a.xlsx", [[], [None, "Spring list"], [], *([None, *row] for row in ROWS), *second]
    )
    *pieces, staff = texts_of(folder / "a.xlsx")
    assert len(pieces) > 2
    assert all(piece.startswith(f"Prices > Spring list\n{HEADER}\nseal") for piece in pieces)
    assert staff == "Prices > Staff\nName | Age\nAda | 36"


def test_cells_read_as_they_are_shown(folder):
    book = workbook(
        folder / "a.xlsx", [list("abcdef"), [datetime(2024, 3, 1), 0.15, 0.1 + 0.2, 501, True, 0]]
    )
    book.active["A2"].number_format = "mm-dd-yy"  # Excel's short date, which follows the computer
    book.active["B2"].number_format = "0%"
    book.active["D2"].number_format = "00000"
    book.save(folder / "a.xlsx")
    assert texts_of(folder / "a.xlsx")[0].endswith("\n2024-03-01 | 15% | 0.3 | 00501 | TRUE | 0")


@pytest.mark.parametrize(
    ("number_format", "shown"),
    [
        ('0"%"', "5%"),
        ('"€"#,##0.00', "€5.00"),
        ("#,##0.00\\ [$€-407]", "5.00 €"),
        ("$0", "$5"),
        ('0" kg"', "5 kg"),
        ("[$-409]0.0", "5.0"),
    ],
)
def test_a_number_keeps_its_unit(folder, number_format, shown):
    book = workbook(folder / "a.xlsx", [["a"], [5]])
    book.active["A2"].number_format = number_format
    book.save(folder / "a.xlsx")
    assert texts_of(folder / "a.xlsx") == [f"Prices\na\n{shown}"]


def test_a_group_keeps_the_header_and_a_row_of_years_starts_a_table(folder):
    rows = [
        ["City", "Q1", "Q2"],
        ["Oslo", 1, 2],
        [],
        ["South"],
        ["Rome", 3, 4],
        [],
        ["Revenue", 2023, 2024],
        ["Net", 5, 6],
    ]
    workbook(folder / "a.xlsx", rows)
    assert texts_of(folder / "a.xlsx") == [
        "Prices\nCity | Q1 | Q2\nOslo | 1 | 2",
        "Prices > South\nCity | Q1 | Q2\nRome | 3 | 4",
        "Prices\nRevenue | 2023 | 2024\nNet | 5 | 6",
    ]


def test_a_header_of_two_rows_becomes_one(folder):
    (folder / "a.csv").write_text("Item,,Price,\nName,Maker,Net,Gross\nseal,Acme,1,2\n")
    assert texts_of(folder / "a.csv") == [
        "Item Name | Item Maker | Price Net | Price Gross\nseal | Acme | 1 | 2"
    ]


def test_an_unclosed_quote_does_not_swallow_the_rows_below(folder):
    (folder / "a.csv").write_text('name,note\nBolt,"5 inch\nNut,"fine, flat"\nCap,red\n')
    assert texts_of(folder / "a.csv") == ["name | note\nBolt | 5 inch\nNut | fine, flat\nCap | red"]


def test_html_in_a_markdown_cell_is_kept(folder):
    (folder / "a.md").write_text("| a | b |\n|---|---|\n| x<br>y | List<String> |")
    assert texts_of(folder / "a.md") == ["a | b\nx y | List<String>"]


def peak_memory_of_reading(path):
    readers.workload(path)  # imports the reader
    tracemalloc.start()
    try:
        return readers.read(path), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_blank_rows_to_the_end_of_the_sheet_cost_no_memory(folder):
    book = workbook(folder / "a.xlsx", ROWS)
    book.active["Z1048576"].number_format = "0%"
    book.save(folder / "a.xlsx")
    document, peak = peak_memory_of_reading(folder / "a.xlsx")
    assert document.blocks[-1].text.count("\n") == 20
    assert peak < 5e6


@pytest.mark.slow
def test_a_long_sheet_is_streamed(folder):
    """Loaded whole, its cells take about 400 bytes each; streamed, their text and typed values."""
    workbook(folder / "a.xlsx", [list("abcde"), *([n] * 5 for n in range(10_000))])
    document, peak = peak_memory_of_reading(folder / "a.xlsx")
    assert document.blocks[-1].text.endswith("9999 | 9999")
    assert peak < 250 * 50_000


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.json",
            '[{"part": {"name": "seal", "sizes": [1.50, 2]}, "ok": true},\n'
            '{"part": "cap", "x": null}]',
        ),
        (
            "a.jsonl",
            '{"part": {"name": "seal", "sizes": [1.50, 2]}, "ok": true}\r\n\r\n{"part": "cap"}',
        ),
        (
            "a.json",
            '\ufeff{"part": {"name": "seal", "sizes": [1.50, 2]}, "ok": true}\n{"part": "cap"}\n',
        ),
    ],
)
def test_json_records_become_passages(folder, name, content):
    (folder / name).write_bytes(content.encode())
    assert texts_of(folder / name) == [
        "part.name: seal\npart.sizes: 1.50, 2\nok: true",
        "part: cap",
    ]


def test_a_broken_json_line_and_a_lone_surrogate_are_reported(folder):
    (folder / "a.jsonl").write_text('{"a": "x\\ud800y"}\n{"a": \n{"a": 3}')
    assert texts_of(folder / "a.jsonl") == ["a: x\ufffdy", "a: 3"]
    unread = readers.read(folder / "a.jsonl").unread
    assert "line 2" in unread
    assert "not valid Unicode" in unread


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n"a": 1 "b": 2\n}', "line 2"),
        ("[" * 200 + "]" * 200, "levels deep"),
        ("[" * 10**5, "levels deep"),
    ],
    ids=["comma", "deep", "very deep"],
)
def test_bad_json_is_named(folder, content, message):
    (folder / "a.json").write_text(content)
    with pytest.raises(InputError, match=message):
        readers.read(folder / "a.json")
