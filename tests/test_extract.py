"""A table from many documents: its cells, what is kept of them, and the files that it makes."""

import csv
import io
import json
import os
from pathlib import Path

import openpyxl
import pytest
from fake_model import CAPABLE, DEFAULT, FakeModel
from serving import serving

from holdgaze import Assistant, InputError
from holdgaze.models.bundle import Models
from holdgaze.review.extract import MAX_COLUMNS
from holdgaze.review.sheets import as_sheet

COLUMNS = {"Notice": "How much notice ends it?", "Law": "Whose law governs it?"}
FILES = {
    "acme.md": "# Acme\n\nEither side may end it with 30 days' notice. It is under Irish law.",
    "birch.md": "# Birch\n\nIt can be ended with six months' notice.",
}
VALUES = {"acme.md": ["30 days", "Irish law"], "birch.md": ["six months", None]}


def reply(prompt):
    known = ("30 days", "six months", "90 days") if "much notice" in prompt else ("Irish law",)
    return next((each for each in known if each in prompt), "Not stated.")


@pytest.fixture
def kb(index, folder):
    for name, text in FILES.items():
        (folder / name).write_text(text)
    index.sync(folder)
    return index


@pytest.fixture
def llm(monkeypatch):
    monkeypatch.setattr(Models, "chat", model := FakeModel(reply))
    for name in ("PICTURE_EMBEDDER", "RERANKER", "VERIFIER"):
        monkeypatch.setenv(f"HOLDGAZE_{name}", "none")
    return model


def extract(index, columns=COLUMNS, model=None, **options):
    model = model or FakeModel(reply)
    return Assistant(index, model=model).extract(columns, **options), model.prompts


def values(table):
    return {Path(row.path).name: [c.value for c in row.cells.values()] for row in table.rows}


@pytest.mark.parametrize("profile", [DEFAULT, CAPABLE])
def test_each_cell_has_its_quote_or_is_empty_and_a_documents_columns_share_a_prefix(kb, profile):
    table, prompts = extract(kb, model=FakeModel(reply, profile=profile))
    assert values(table) == VALUES
    for row in table.rows:
        for cell in row.cells.values():
            assert [(c.path, cell.value in c.quote) for c in cell.citations] == (
                [(row.path, True)] if cell.value else []
            )
    evidence = [prompt.partition("Question:")[0] for prompt in prompts]
    assert evidence[0] == evidence[1]
    assert "Birch" not in evidence[0]


@pytest.mark.parametrize("model", [FakeModel("45 days"), FakeModel(reply, sufficiency=0.01)])
def test_a_value_that_the_document_does_not_give_leaves_the_cell_empty(kb, model):
    assert values(extract(kb, model=model)[0]) == {name: [None, None] for name in FILES}


def test_it_resumes_and_after_a_change_does_only_what_is_new(kb, folder):
    def stop(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        extract(kb, on_row=stop)
    first, prompts = extract(kb)
    assert (values(first), len(prompts)) == (VALUES, 2)
    again, prompts = extract(kb)
    assert (again.to_dict(), prompts) == (first.to_dict(), [])

    (folder / "birch.md").write_text("# Birch\n\nIt can be ended with 90 days' notice.")
    kb.sync()
    table, prompts = extract(kb, {"Renamed": COLUMNS["Notice"]})
    assert (values(table), len(prompts)) == ({"acme.md": ["30 days"], "birch.md": ["90 days"]}, 1)
    assert len(extract(kb, model=FakeModel(reply, name="another"))[1]) == 4


def test_cells_go_with_their_file_and_are_no_part_of_search(kb, folder):
    before = kb.search("notice"), kb.status()
    extract(kb)
    assert [hit.id for hit in kb.search("notice")] == [hit.id for hit in before[0]]
    assert kb.status() == before[1]
    kb.remove(folder / "birch.md")
    kept = " ".join(filter(None, kb._store._table.to_arrow()["cell"].to_pylist()))
    assert "30 days" in kept
    assert "six months" not in kept
    kb.sync(rebuild=True)
    assert values(extract(kb)[0])["acme.md"] == VALUES["acme.md"]


def test_a_file_that_changes_meanwhile_keeps_no_old_cell(kb, folder):
    def meanwhile(prompt):
        if "six months" in prompt:
            (folder / "birch.md").write_text("# Birch\n\nIt can be ended with 90 days' notice.")
            kb.sync()
        return reply(prompt)

    extract(kb, model=FakeModel(meanwhile))
    assert values(extract(kb)[0])["birch.md"][0] == "90 days"


def test_the_scope_is_kept_to_and_an_unread_file_is_named(kb, folder):
    (folder / "cut.pdf").write_bytes(b"%PDF-1.4")
    kb.sync()
    assert "cut.pdf" in extract(kb)[0].notes[0]
    assert [*values(extract(kb, under=folder / "acme.md")[0])] == ["acme.md"]
    assert extract(kb, where="date=1999")[0].notes == ["No document passes the filter."]


@pytest.mark.parametrize(
    "columns",
    [{}, ["Notice"], {"A": " "}, {"A": 3}, {str(n): "Why?" for n in range(MAX_COLUMNS + 1)}],
)
def test_bad_columns_are_refused(kb, columns):
    with pytest.raises(InputError, match="column"):
        extract(kb, columns)


def test_a_cell_that_looks_like_a_formula_stays_text():
    texts = ["=1+1", " @SUM(A1)", "+cmd|x", "-2+3", "-5", "a\x00b, “c”\nd"]
    rows = [{"path": "=a.md", "cells": {"=B": {"value": text, "citations": []}}} for text in texts]
    lines = [*csv.reader(io.StringIO(as_sheet(["=B"], rows, ".CSV").decode("utf-8-sig")))]
    assert lines[0] == ["Document", "'=B", "'=B: quote"]
    assert [line[1] for line in lines[1:]] == [*(f"'{t}" for t in texts[:4]), "-5", "a b, “c”\nd"]
    sheet = openpyxl.load_workbook(io.BytesIO(as_sheet(["=B"], rows, ".xlsx"))).active
    assert [cell.value for cell in sheet["B"]][:6] == ["=B", *texts[:5]]
    assert {cell.data_type for row in sheet for cell in row if cell.value} == {"s"}


def test_the_command_prints_and_writes_the_table(kb, cli, llm):
    columns = [f"--column={name}={question}" for name, question in COLUMNS.items()]
    command = ["extract", "--index", "kb", *columns]
    status, out, _ = cli(*command)
    assert (status, "Irish law" in out) == (0, True)
    rows = json.loads(cli(*command, "--json", "--out", "table.csv")[1])["rows"]
    assert rows[1]["cells"]["Law"] == {"value": None, "citations": []}
    _, acme, _ = csv.reader(io.StringIO(Path("table.csv").read_text("utf-8-sig")))
    assert acme[1:4] == [*VALUES["acme.md"], "“Either side may end it with 30 days' notice.”"]
    for bad in (["--out", "table.pdf"], ["--out", f"gone{os.sep}t.csv"], ["--column", "Law=Why?"]):
        assert cli(*command, *bad)[0] == 2


@pytest.mark.slow
def test_rest_gives_the_table_whole_or_row_by_row(kb, llm):
    with serving(kb.settings) as client:
        streamed = client.post("/api/extract", json={"columns": COLUMNS, "stream": True})
        whole = client.post("/api/extract", json={"columns": COLUMNS}).json()
        assert client.post("/api/extract", json={"columns": {}}).status_code == 400
    events = [*map(json.loads, streamed.text.splitlines())]
    assert [event["row"] for event in events if "row" in event] == whole["rows"]
    assert whole["rows"][0]["cells"]["Notice"]["value"] == "30 days"
