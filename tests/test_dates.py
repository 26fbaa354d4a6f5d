"""A document's own title and date: where they come from, and what uses them."""

import json
import os
import shutil
from datetime import datetime
from pathlib import Path

import docx
import pyarrow as pa
import pytest
from conftest import noise, stored, text_index
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from serving import pdf

from holdgaze import InputError
from holdgaze.core.dating import date_in_name, in_words, title_and_date, written_dates
from holdgaze.core.records import Passage
from holdgaze.store import FORMAT
from holdgaze.store.lance import lancedb


def dates(index):
    return {Path(path).name: record.date for path, record in index._store.files().items()}


@given(st.dates(datetime(1950, 1, 1).date(), datetime(2099, 1, 1).date()))
def test_a_day_is_read_however_it_is_spelled(day):
    spellings = ["%Y-%m-%d", "%d.%m.%Y", "%d %B %Y", "%B %d, %Y", "%A, %d %b %Y", "%Y/%m/%d"]
    texts = [*map(day.strftime, spellings), *(in_words(str(day), each) for each in ("de", "fr"))]
    for text in texts:
        assert [each.iso for each in written_dates(f"Meeting {text}: notes")] == [str(day)], text


@pytest.mark.parametrize(
    ("title", "text", "expected"),
    [
        ("Board meeting, 5th March 2024", "Next meeting date: 2 April 2024", "2024-03-05"),
        ("Terms", "**Effective Date:** March 17, 2026", "2026-03-17"),
        ("Terms", "These terms were last updated on February 7th 2024.", "2024-02-07"),
        ("Lease", "This Lease is made on the 3rd day of May, 2021 between A and B.", "2021-05-03"),
        ("Invoice", "Due date: 30 June 2024\nInvoice date: 31 May 2024", "2024-05-31"),
        ("Rechnung", "Rechnungsdatum: 04.03.2024", "2024-03-04"),
        ("Rechnung", "Fälligkeitsdatum: 04.03.2024", None),
        ("", "Leeds, 3 May 2024\nDear Sam,", "2024-05-03"),
        ("Report for March 2024", "Date: 28 March 2024", "2024-03-28"),
        ("Invoice", "Date: 25/03/2024", "2024-03-25"),
        ("Invoice", "Date: 03/04/2024", "2024"),
        ("Terms", "The old terms were withdrawn effective 30 November 2021.", None),
        ("Amendment", "This Amendment modifies the Agreement dated 3 May 2019.", None),
        ("Minutes", "Minutes of the meeting held on 5 March 2024 were approved.", None),
        ("Minutes", "Minutes of the board meeting held on 5 March 2024", "2024-03-05"),
        ("Roadmap to December 2030", "Date: 3 May 2024", "2024-05-03"),
        ("Invoice", "Due\n30 April 2024", None),
        ("Patient", "Date of birth: 3 May 1980", None),
        ("History", "The firm was founded on 3 May 1980.", None),
        ("Rates", "Date | 2024-01-01 | 2024-02-01", None),
        ("Release 10.11.12", "Part 2024-13-45", None),
    ],
)
def test_only_a_date_that_a_document_gives_itself_is_taken(title, text, expected):
    passage = Passage(title=title, text=f"{title}\n{text}".strip())
    assert title_and_date([passage], "markdown") == (title, expected)


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        ("minutes_2024_03_05", "2024-03-05"),
        ("IMG_20240305_120000", "2024-03-05"),
        ("Minutes 5-March-2024", "2024-03-05"),
        ("sales-march-2024", "2024-03"),
        ("sales-2024-03", "2024-03"),
        ("Annual report 2023", "2023"),
        ("accounts 2010-11", "2010"),
        ("Mar2024 sales", "2024-03"),
        ("minutes_03_25_2024", "2024-03-25"),
        ("Minutes 2024_03", "2024-03"),
        ("ISO 9001-2015", None),
        ("lease 2020-2025", None),
        ("invoice_2019", None),
        ("order 20249999", None),
        ("FY2025_rates", None),
    ],
)
def test_a_date_in_a_name(stem, expected):
    assert date_in_name(stem) == expected


def test_a_file_keeps_its_date_when_it_is_copied_and_filters_and_hits_use_it(index, folder):
    (folder / "minutes.md").write_text("# Meeting of 5 March 2024\n\nThe pump was bought.")
    (folder / "post 2020-01-01.md").write_text("---\ndate: June 2, 2023\n---\nThe pump is loud.")
    (folder / "notes.txt").write_text("The pump is red.")
    (folder / "manual.pdf").write_bytes(pdf(["Care", "Oil the pump."]))  # made on 1 January 2000
    (word := docx.Document()).add_paragraph("The pump is new.")
    word.core_properties.modified, word.core_properties.title = datetime(2025, 3, 9), "Pump offer"
    word.save(folder / "offer.docx")
    (exif := Image.Exif()).get_ifd(0x8769)[0x9003] = "2019:07:14 10:00:00"
    noise(0).save(folder / "pump.jpg", exif=exif)
    index.sync(folder)
    index.add("memo", "Date: 1 May 2001\nThe pump leaks.", metadata={"Date": "2022-02-02T09:30"})
    expected = {
        "minutes.md": "2024-03-05",
        "post 2020-01-01.md": "2023-06-02",
        "notes.txt": None,
        "manual.pdf": "2000-01-01",
        "offer.docx": "2025-03-09",
        "pump.jpg": "2019-07-14",
        "memo": "2022-02-02",
    }
    assert dates(index) == expected

    def found(where):
        return {Path(hit.path).name for hit in index.search("pump", k=10, where=where)}

    assert found({"date": {">=": "2024-03"}}) == {"minutes.md", "offer.docx"}
    assert found("date=2023") == found("date=June 2023") == {"post 2020-01-01.md"}
    assert found(["date>2022-02-02T09:00", "date<2023"]) == {"memo"}
    with pytest.raises(InputError, match="either of two days"):
        found("date=03/04/2024")
    (hit,) = index.search("pump", where="type=docx")
    assert (hit.to_dict()["document_title"], hit.to_dict()["date"]) == ("Pump offer", "2025-03-09")

    shutil.move(folder / "offer.docx", folder / "moved.docx")
    os.utime(folder / "moved.docx")
    shutil.copy(folder / "notes.txt", folder / "notes 2021-04-05.txt")
    index.sync()
    assert dates(index)["moved.docx"] == "2025-03-09"
    assert dates(index)["notes 2021-04-05.txt"] == "2021-04-05"


def test_an_index_of_format_3_gains_the_titles_and_dates_that_a_new_one_has(index, folder):
    clauses = "\n\n".join(f"## Clause {n}\n\nIt says {n}." for n in range(20))
    (folder / "terms.md").write_text(f"# Terms\n\n{clauses}\n\nLast updated: 7 May 2024")
    (folder / "minutes.md").write_text("# Meeting of 5 March 2024\n\nThe pump was bought.")
    index.sync(folder)
    index.add("memo", "Date: 1 May 2001\nThe pump leaks.")
    expected, passages = index._store.files(), stored(index)
    rows = index._store._table.to_arrow()
    old = [row | {"file": row["file"] and without_dates(row["file"])} for row in rows.to_pylist()]
    manifest = json.loads(rows.schema.metadata[b"holdgaze"]) | {"format": 3}
    schema = rows.drop_columns("cell").schema.with_metadata({"holdgaze": json.dumps(manifest)})
    table = pa.Table.from_pylist(old, schema)
    lancedb().connect("old").create_table("passages", table, schema=schema, on_bad_vectors="null")

    upgraded = text_index("old")
    assert (upgraded.status().format, upgraded._store.files()) == (FORMAT, expected)
    assert {*dates(upgraded).values()} == {"2024-05-07", "2024-03-05", "2001-05-01"}
    assert stored(upgraded).keys() == passages.keys()
    assert upgraded._store.source("memo").endswith(b"leaks.")


def without_dates(file):
    new = ("title", "stated_date", "saved_date")
    return json.dumps({key: value for key, value in json.loads(file).items() if key not in new})
