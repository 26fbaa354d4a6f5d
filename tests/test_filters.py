"""Filters, and documents that are no files."""

import asyncio
import json
import os
import random
from datetime import date, datetime
from pathlib import Path

import pytest
from conftest import statuses, text_index
from fake_model import FakeModel
from serving import pdf, serving

from holdgaze import Assistant, HoldgazeError, Index, InputError

QUOTE = "o'brien\" OR 1=1 --"


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    (folder / "Notes").mkdir()
    (folder / "Notes/a.MD").write_text(
        "---\ncustomer: Acme\nyear: 2023\ntags: [pump, seal]\nzip: 01234\ntype: policy\n---\nPump."
    )
    (folder / "Notes/b.md").write_text("---\ntitle: Pumps: a guide\nYear: 2025\n---\nPump B.")
    (folder / "c.txt").write_text("Pump C.")
    os.utime(folder / "c.txt", (0, datetime(2020, 3, 31, 15).timestamp()))
    index = text_index(folder / ".index")
    index.sync([folder / "Notes", folder / "c.txt"])
    known = {"customer": "acme", "year": 2025, "due": date(2025, 5, 2), "open": True}
    index.add("d", "The pump was replaced in May.", metadata=known)
    index.add("e.pdf", pdf(["Pump E", "It leaks."]), metadata={"customer": QUOTE, "year": 900})
    return index


@pytest.mark.parametrize(
    ("where", "stems"),
    [
        ({"customer": "acme"}, "ad"),
        ({"customer": "acme", "year": {">=": 2024}}, "d"),
        (["year > 1000", "YEAR<2025"], "a"),
        ("customer!=acme", "bce"),
        ({"customer": QUOTE}, "e"),
        ({"customer": "' OR ''='"}, ""),
        ({"year": [900, 2023]}, "ae"),
        ("tags=seal", "a"),
        ("zip=01234", "a"),
        ("zip=1234", ""),
        ("title='Pumps: a guide'", "b"),
        ("open=true", "d"),
        ("due=2025-05", "d"),
        ("type=md", "ab"),
        ("type=.PDF", "e"),
        ("type=policy", "a"),
        ("type=pdf,txt", "cde"),
        ("customer>=2024", ""),
        ("path=notes/*.md", "ab"),
        ("path!=Notes", "cde"),
        ("modified<=2020-03-31", "c"),
        ({"modified": {">": date(2020, 3, 31)}}, "abde"),
    ],
)
@pytest.mark.slow
def test_a_filter_keeps_what_it_says(mixed, where, stems):
    assert {Path(hit.path).stem for hit in mixed.search("pump", k=20, where=where)} == set(stems)


@pytest.mark.parametrize(
    ("where", "said"),
    [
        ("custmer=acme", "No document has `custmer`.*customer"),
        ("acme", "no filter"),
        ("year=>2024", "no filter"),
        ("modified>03/04/2025", "no date"),
        ({"year": {"~": 3}}, "can't be compared"),
        ({"year": None}, "no value"),
    ],
)
def test_a_bad_filter_names_its_fault(mixed, where, said):
    with pytest.raises(InputError, match=said):
        mixed.search("pump", where=where)


def test_the_command_filters(mixed, cli, monkeypatch):
    monkeypatch.setenv("HOLDGAZE_RERANKER", "none")
    where = ["--where", "customer=acme", "--where", "year>=2024"]
    (hit,) = json.loads(
        cli("search", "pump", *where, "--json", "--index", mixed.settings.index)[1]
    )["hits"]
    assert (hit["path"], hit["metadata"]["due"]) == ("d", "2025-05-02")


def test_the_server_and_ask_filter(mixed):
    hit = mixed.search("pump", where=["customer=acme", "year>=2024"])[0].to_dict()
    with serving(mixed.settings) as client:
        body = {"query": "pump", "where": {"customer": "acme", "year": {">=": 2024}}}
        assert client.post("/api/search", json=body).json()["hits"] == [hit]
        assert client.get("/api/source", params={"path": "d"}).status_code == 404
    assistant = Assistant(mixed, model=FakeModel("The pump was replaced in May."))
    answer = assistant.ask("When was the pump replaced?", where={"customer": "acme"})
    assert [(each.path, each.metadata["year"]) for each in answer.citations] == [("d", 2025)]
    assert assistant.ask("When was the pump replaced?", where="year=1").abstained


@pytest.mark.slow
def test_a_filtered_search_ranks_as_an_index_of_those_documents_alone(index, folder):
    chance = random.Random(0)
    words = ["pump", "seal", "valve", "rotor", "leak", "noise", "Harlow Fluidics", "Dock Three"]
    for n in range(150):
        (folder / (part := "kept" if n % 5 == 0 else "rest")).mkdir(exist_ok=True)
        # What is rare among the kept files is common in the others.
        weights = [2**at for at in range(8)][:: 1 if part == "kept" else -1]
        text = " and ".join(chance.choices(words, weights, k=chance.randrange(3, 20)))
        (folder / part / f"{n}.txt").write_text(f"On the {text}.")
    index.sync(folder)
    (alone := text_index("alone")).sync(folder / "kept")
    for query in ("pump leak", "seal from Harlow Fluidics", "valve noise at Dock Three"):
        filtered, own = index.search(query, k=10, where="path=kept/"), alone.search(query, k=10)
        assert [hit.id for hit in filtered] == [hit.id for hit in own]


def test_an_added_document_outlives_syncs_and_a_rebuild_until_it_is_removed(quick, folder):
    def texts():
        return {hit.text: hit.metadata for hit in quick.search("pump")}

    assert quick.add("t/17", "An old pump.").status == "added"
    assert quick.add("t/17", "A new pump.", metadata={"n": 1}).status == "updated"
    assert quick.add("t/17", "A new pump.", metadata={"n": 1}).status == "unchanged"
    with pytest.raises(InputError, match=r"not added.*not a PDF"):
        quick.add("t/17", b"junk", type="pdf")
    assert quick.sync() == []
    (folder / "a.txt").write_text("A file.")
    quick.sync(folder, ".")
    quick.sync(rebuild=True)
    assert texts() == {"A new pump.": {"n": 1}, "A file.": {}}
    quick.add("t/17/note", "A file.")
    assert statuses(quick.remove("t/17")) == {"17": "removed"}
    assert texts() == {"A file.": {}}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"id": ""}, "no id"),
        ({"id": "/etc/notes"}, "absolute"),
        ({"content": " "}, "no text"),
        ({"content": b"\0\1"}, "type='pdf'"),
        ({"content": 7}, "neither"),
        ({"metadata": {"a": {"b": 1}}}, "flat list"),
    ],
)
def test_what_cannot_be_added_says_why(quick, arguments, said):
    with pytest.raises(InputError, match=said):
        quick.add(**{"id": "a", "content": "Words."} | arguments)


def test_a_reader_of_ones_own_and_a_sync_without_it(quick, folder):
    def read(path):
        return "# Stock\n\n| Part | Left |\n|-|-|\n" + path.read_text().replace("=", "|")

    (folder / "a.INV").write_text("seal=4\nvalve=9")
    (folder / "b.inv").write_bytes(b"\xff")
    own = Index(settings=quick.settings, readers={".inv": read})
    assert statuses(own.sync(folder)) == {"a.INV": "added", "b.inv": "failed"}
    assert [table.row_count for table in own._store.tables()] == [2]
    assert statuses(quick.sync(folder))["a.INV"] == "unchanged"
    (folder / "a.INV").write_text("seal=5")
    assert statuses(quick.sync(folder))["a.INV"] == "stale"
    with pytest.raises(InputError, match="your own reader"):
        quick.sync(rebuild=True)
    assert quick.search("seal")[0].text == "Stock\nPart | Left\nseal | 4\nvalve | 9"


def test_the_chunk_size_is_a_setting_that_a_file_remembers(folder):
    (folder / "a.txt").write_text("The pump hums softly. " * 100)
    (usual,) = text_index("kb").sync(folder)
    (small,) = text_index("kb", chunk_tokens=32).sync(folder)
    assert small.passages > 5 * usual.passages
    assert statuses(text_index("kb").sync(folder)) == {"a.txt": "unchanged"}


def test_the_async_twins_give_the_same_and_leave_the_loop_free(mixed):
    question, assistant = (
        "When was the pump replaced?",
        Assistant(mixed, model=FakeModel("In May.")),
    )

    async def run():
        asking = asyncio.create_task(assistant.aask(question, under="d"))
        await asyncio.sleep(0)
        assert not asking.done()
        stream = assistant.astream(question, under="d")
        with pytest.raises(HoldgazeError, match="not ended"):
            _ = stream.answer
        text = "".join([piece async for piece in stream])
        with pytest.raises(InputError):
            await mixed.asearch("")
        return await mixed.asearch("pump"), (await asking).answer, text, stream.answer.answer

    expected = assistant.ask(question, under="d").answer
    assert asyncio.run(run()) == (mixed.search("pump"), expected, expected, expected)
