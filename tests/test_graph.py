"""Following names from one passage to the next, and the agent that does so in steps."""

import json
import tarfile

import pytest
from conftest import ROOT, text_index

from holdgaze import Assistant
from holdgaze.core import entities
from holdgaze.models.onnx.text import TextEmbedder
from holdgaze.store import FORMAT
from holdgaze.store.lance import lancedb

QUESTION = "In which city is the supplier of the bilge pump based?"
PUMP = "# Bilge pump\nThe bilge pump's supplier is Harlow Fluidics."
HARLOW = "# Harlow Fluidics\nFounded in 1952, it has its headquarters at Leeds."
PARTS = ["fuel pump", "water pump", "oil pump", "bilge alarm", "hand pump", "air pump"]


@pytest.fixture
def plant(folder):
    (folder / "pump.md").write_text(PUMP)
    (folder / "harlow.md").write_text(HARLOW)
    for part in PARTS:
        (folder / f"{part}.md").write_text(f"# {part}\nAny supplier in the city sells the {part}.")
    index = text_index("kb")
    index.sync(folder)
    return index


def titles(hits):
    return [hit.title for hit in hits]


def test_a_passage_with_none_of_the_questions_words_is_reached_and_shows_how(plant, cli):
    assert "Harlow Fluidics" not in titles(text_index("kb", graph=False).search(QUESTION))
    hits = plant.search(QUESTION, k=3)
    assert hits[0].title == "Bilge pump"
    link = hits[titles(hits).index("Harlow Fluidics")].chain[-1]
    assert (link.id, link.entity) == (hits[0].id, "Harlow Fluidics")
    assert (
        'Bilge pump → "Harlow Fluidics" → this passage'
        in cli("search", QUESTION, "--index", "kb")[1]
    )
    assert titles(plant.search(QUESTION, under="docs/pump.md")) == ["Bilge pump"]


@pytest.mark.slow
def test_sync_keeps_the_graph_true(plant, folder):
    def linked():
        return titles(hit for hit in plant.search(QUESTION, k=9)[1:] if hit.chain)

    (folder / "okoro.txt").write_text("Okoro Marine builds them in Hull.")
    (folder / "pump.md").write_text(PUMP.replace("Harlow Fluidics", "Okoro Marine"))
    plant.sync(folder)
    assert linked() == [""]
    (folder / "okoro.txt").unlink()
    plant.sync(folder)
    assert linked() == []


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("It was sold to the Bank of England in May.", "BANK OF ENGLAND"),
        ("The Old Mill's wheel turns.", "old mill"),
        ("Order part XJ-4471-B first.", "xj 4471 b"),
        ("Его построил Иван Петров.", "иван петров"),
        ("他写了《红楼梦》。", "红楼梦"),
        ("Made by Ana Muñoz and Li Wei.", "Ana Munoz"),
    ],
)
def test_names_are_found_in_one_spelling(text, name):
    assert entities.key(name) in set(map(entities.key, entities.names(text))) - {""}


def test_an_index_of_format_1_gains_its_graph_with_nothing_embedded_again(monkeypatch):
    with tarfile.open(ROOT / "tests/data/format-1.tar.gz") as archive:
        archive.extractall(filter="data")
    before = lancedb().connect("format-1").open_table("passages").to_arrow()
    monkeypatch.delattr(TextEmbedder, "passages")
    index = text_index("format-1")

    with text_index("format-1")._store.location.turn():  # as while an older holdgaze writes to it
        assert titles(index.search("Who supplies the pump?", k=1)) == ["Pump P-7"]
        assert index.status().format == 1
    index = text_index("format-1")
    hits = index.search("Where is the pump's supplier?")
    assert [link.entity for link in hits[1].chain] == ["Harlow Fluidics"]
    assert index.status().format == FORMAT
    after = index._store._table.to_arrow().select(before.column_names)
    for new, old in zip(*(each.sort_by("id").to_pylist() for each in (after, before)), strict=True):
        gained, had = (json.loads(row.pop("file") or "{}") for row in (new, old))
        assert new == old
        assert {key: gained[key] for key in had} == had


@pytest.mark.slow
def test_flan_t5_follows_a_link_and_its_answer_is_verified(plant, cli, monkeypatch):
    monkeypatch.setenv("HOLDGAZE_RERANKER", "none")
    monkeypatch.setenv("HOLDGAZE_INDEX", "kb")
    answer = json.loads(cli("ask", QUESTION, "--agent", "--json")[1])
    assert [(step["where"], step["query"]) for step in answer["steps"]] == [
        ("text", QUESTION),
        ("graph", "Harlow Fluidics"),
    ]
    assert answer["answer"] == "Leeds"
    assert "headquarters at Leeds" in answer["citations"][0]["quote"]
    _, out, err = cli("ask", "When was Harlow Fluidics founded?", "--agent")
    assert (out.split()[0], err.count("Searched the text")) == ("1952", 1)


@pytest.mark.parametrize("family", ["llama", "bart"])
@pytest.mark.slow
def test_a_model_that_writes_noise_makes_only_valid_steps_and_stops(plant, tiny, family):
    index = text_index("kb", agent_steps=2, max_new_tokens=4)
    answer = Assistant(index, model=tiny(family)).ask(QUESTION, agent=True)
    assert [step.where for step in answer.steps] == ["text", "graph"]
    assert answer.passages[:2] == [hit for step in answer.steps for hit in step.found]
