"""Misnamed files, old formats, text that is deleted, hidden or markup, and files' names."""

from datetime import timedelta

import docx
import openpyxl
import pytest
from conftest import text_index, texts_of
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from office import converted, needs_libreoffice, rewrite
from test_mail_and_archives import zipped
from test_typed_tables import by_name, write_docx, write_xlsx

from holdgaze import readers

ROWS = [["Room", "Rate"], ["Single", "60"], ["Café", "90"]]
PAGE = "<table>" + "".join(f"<tr><td>{room}<td>{rate}" for room, rate in ROWS)
SAVED_PAGE = (
    'Subject: Export\nMIME-Version: 1.0\nContent-Type: multipart/related; boundary="p"\n\n'
    f"--p\nContent-Type: text/html; charset=UTF-8\n\n{PAGE}\n--p--\n"
)
XML_WORKBOOK = (
    '<Workbook xmlns="{0}" xmlns:ss="{0}"><Worksheet ss:Name="Data"><Table>{1}</Table></Worksheet>'
    "</Workbook>"
).format(
    "urn:schemas-microsoft-com:office:spreadsheet",
    "".join(
        f'<Row><Cell><Data ss:Type="String">{room}</Data></Cell><Cell ss:Index="2">'
        f'<Data ss:Type="{"Number" if rate.isdigit() else "String"}">{rate}</Data></Cell></Row>'
        for room, rate in ROWS
    ),
)


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        ("doc", lambda path: path.write_text(SAVED_PAGE, "utf-8")),
        ("xls", lambda path: path.write_text(SAVED_PAGE, "utf-8")),
        ("xls", lambda path: path.write_text(PAGE, "utf-16")),
        ("xls", lambda path: path.write_text(XML_WORKBOOK, "utf-8")),
        ("xml", lambda path: path.write_text(XML_WORKBOOK, "utf-8")),
        ("xls", lambda path: path.write_text("\n".join(map("\t".join, ROWS)), "utf-16")),
        ("csv", lambda path: write_xlsx(path, ROWS)),
        ("rtf", lambda path: write_docx(path, ROWS)),
        ("doc", lambda path: write_docx(path, ROWS)),
    ],
)
def test_a_file_is_read_as_what_it_is(folder, monkeypatch, suffix, write):
    monkeypatch.setattr(readers, "libreoffice", lambda: None)
    write(path := folder / f"a.{suffix}")
    assert readers.refusal(path) is None
    assert by_name(*readers.read(path).tables) == {"Room": ["Single", "Café"], "Rate": [60, 90]}


def sheet(path, *cells):
    book = openpyxl.Workbook()
    for at, (value, format) in enumerate(cells, 1):
        book.active.cell(1, at, f"c{at}")
        book.active.cell(2, at, value).number_format = format
    book.save(path)
    return path


@needs_libreoffice
def test_an_xls_with_a_zip_in_it_and_an_ods_show_their_times_as_they_are(folder):
    cells = (5551234567, "yyyy-mm-dd"), (9.5 / 24, "hh:mm"), (timedelta(hours=-1.5), "[h]:mm")
    new = sheet(folder / "a.xlsx", *cells)
    ((old,), (open_document,)) = converted([new], "xls"), converted([new], "ods")
    old.write_bytes(old.read_bytes() + zipped({"theme/theme1.xml": "<theme/>"}))
    for file in (new, old):
        assert texts_of(file)[0].endswith("\n5551234567 | 09:30 | -1:30")
    assert readers.read(open_document).tables[0].values[1] == ["09:30"]


def test_a_date_in_one_of_excels_east_asian_formats_is_a_date(folder):
    file = sheet(folder / "a.xlsx", (45747, "mm-dd-yy"))
    rewrite(file, lambda _, data: data.replace('numFmtId="14"', 'numFmtId="57"'))
    assert texts_of(file)[0].endswith("\n2025-03-31")


def test_a_hidden_sheet_says_that_it_is(folder):
    book = openpyxl.Workbook()
    (old := book.create_sheet("Rates")).append(["Single", "60"])
    old.sheet_state = "hidden"
    book.save(folder / "a.xlsx")
    assert texts_of(folder / "a.xlsx") == ["Rates (hidden sheet)\nSingle | 60"]


@pytest.mark.parametrize(
    "body",
    [
        rb"It is {\deleted\revauthdel1 80}{\revised 55} now.",
        rb"It is \v draft \'80 12 \v0 55 now.",
        rb"It is {\v 80{\b 1}}\v 2\plain 55 now.",
        rb"{\f0\b0\*\cs7\cf0 It is 55 now.}",
    ],
)
def test_rtf_reads_with_its_changes_accepted_and_nothing_hidden(folder, body):
    (folder / "a.rtf").write_bytes(rb"{\rtf1\ansi{\fonttbl{\f0 Arial;}}%s\par}" % body)
    assert texts_of(folder / "a.rtf") == ["It is 55 now."]


def test_a_deleted_item_takes_no_number(folder):
    document, deleted = docx.Document(), f'<w:del {nsdecls("w")} w:id="1" w:author="A"/>'
    _, item, _ = (document.add_paragraph(text, "List Number") for text in ("Pay", "", "Insure"))
    item._p.pPr.append(mark := parse_xml(f"<w:rPr {nsdecls('w')}/>"))
    mark.append(parse_xml(deleted))
    document.save(folder / "a.docx")
    assert texts_of(folder / "a.docx") == ["1. Pay\n\n2. Insure"]


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ('It is <span class="fee">**55**</span>.<!-- was 80 -->', "It is 55."),
        ('- See [the form]({% page "/form" %}).\n- Sign it.', "- See the form.\n- Sign it."),
        ("It is <del>80</del> [55][a].\n\n[a]: https://example.com", "It is ~~80~~ 55."),
        ("Write *Dear* <first_name>, or `<b>`.", "Write Dear <first_name>, or <b>."),
        ("Boxes of 12*6*4 cm, *each*.", "Boxes of 12*6*4 cm, each."),
        ("Use the <script> tag, and pay *40*.", "Use the <script> tag, and pay 40."),
        ("```\n**a** <b> {% c %}\n```", "```\n**a** <b> {% c %}\n```"),
        (f"{PAGE}</table>", "Room | Rate\nSingle | 60\nCafé | 90"),
    ],
)
def test_markdown_reads_as_it_is_shown(folder, source, shown):
    (folder / "a.md").write_text(source, "utf-8")
    assert texts_of(folder / "a.md") == [shown]


def indexed(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (index := text_index("kb")).sync(folder)
    return lambda query: [hit.path.removeprefix(f"{folder}/") for hit in index.search(query)]


@pytest.mark.slow
def test_the_names_of_a_file_and_its_folders_count_among_many_alike(folder):
    files = {f"Firm{n}/contract.txt": f"The notice period is {n} days." for n in range(70)}
    files |= {f"Brindle/{n}.txt": f"Delivery {n} was late." for n in range(25)}
    files["Brindle/contract.txt"] = "Either party may end this with a notice period of 99 days."
    files |= {f"{name}RoofQuote2025.txt": f"It costs {len(name)}00." for name in ("Tarn", "Quill")}
    search = indexed(folder, files)
    assert search("notice period in the Brindle contract")[0] == "Brindle/contract.txt"
    assert search("Quill roof quote")[0] == "QuillRoofQuote2025.txt"


def test_copies_take_one_place_unless_the_query_names_them_and_a_recycle_bin_none(folder):
    names = "gate.txt", "gate (1).txt", "gate - Copy.txt", "north/gate.txt", "south/gate.txt"
    files = dict.fromkeys(names, "The code is 4417.") | {"update.txt": "The code changes in May."}
    files |= dict.fromkeys(("$RECYCLE.BIN/S-1/$R4.txt", "#recycle/a.txt"), "The code is 1.")
    search = indexed(folder, files)
    assert sorted(search("What is the code?")) == ["gate.txt", "update.txt"]
    assert sorted(search("the north and south code")[:2]) == ["north/gate.txt", "south/gate.txt"]
