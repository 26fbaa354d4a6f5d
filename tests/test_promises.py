"""What was released keeps working, and what it stored still opens."""

import json
import re
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch
from conftest import ROOT, stored, text_index
from pyarrow import parquet
from safetensors.torch import load_file
from serving import as_user, serving
from surface import CHANGELOG, RELEASED, removals, surface, unannounced

from holdgaze import Assistant, Index, InputError, Settings
from holdgaze.core.progress import no_progress
from holdgaze.core.records import READ_AGAIN
from holdgaze.indexing import recipe
from holdgaze.models import catalogue
from holdgaze.models.bundle import Models
from holdgaze.models.onnx.siglip import Siglip
from holdgaze.models.onnx.text import TextEmbedder
from holdgaze.store.calibration import threshold
from holdgaze.store.lance import lancedb
from holdgaze.train.folder import TrainingFolder

# Each wrote `data/stored-NAME.tar.gz`, as `write_stored.py` does.
RELEASES = EARLIER, LAST = "89e8f10", "36b34fa"
WITH_USERS = "2027-01"
HOME = "/srv/example"  # where they did
READER = "google/flan-t5-base"
TABLE = "### Removed\n\n| removed | upgrade step |\n| --- | --- |\n"


@pytest.fixture
def unpack(monkeypatch):
    """Put what a release stored in the current folder."""

    def unpack(release):
        with tarfile.open(ROOT / f"tests/data/stored-{release}.tar.gz") as archive:
            archive.extractall(filter="data")
        monkeypatch.setenv("HOLDGAZE_RERANKER", "none")
        monkeypatch.setenv("HOLDGAZE_VERIFIER", "none")

    return unpack


def rows_of(file):
    return [json.loads(line) for line in Path(file).read_text().splitlines()]


def as_named(path):
    """A stored path, wherever the folder that holds it and the index is taken to be now."""
    return path.removeprefix(HOME).removeprefix(str(Path.cwd()))


def wherever(answer):
    """Drop what says where an answer's files lie: their folder, and the hash of their paths."""
    text = json.dumps(answer).replace(HOME, "").replace(str(Path.cwd()), "")
    return json.loads(re.sub(r"[0-9a-f]{20}(?=-\d)", "", text))


def test_every_released_name_is_still_there_or_has_its_upgrade_step():
    gone, changelog = set(RELEASED.read_text().splitlines()) - surface(), CHANGELOG.read_text()
    assert unannounced(gone, changelog) == set()
    assert removals(changelog) <= gone


@pytest.mark.parametrize(
    "changelog",
    [
        "",
        "### Removed\n\nThe setting `trim` is gone.\n",
        f"{TABLE}| setting `trim` | |\n",
        f"{TABLE}| setting `trim` | - |\n",
        f"{TABLE}| setting `graph` | Use the setting `trim` instead. |\n",
        f"{TABLE}| flag `trim`, setting `tri` | Delete it. |\n",
        f"{TABLE}\n### Changed\n\n| setting `trim` | It is quicker. |\n",
    ],
)
def test_a_removal_that_is_unnamed_or_only_mentioned_is_not_accepted(changelog):
    assert unannounced({"setting trim"}, changelog) == {"setting trim"}


def test_a_named_removal_covers_its_own_parts_and_nothing_else():
    changelog = f"{TABLE}| member `Index.add`, name `Index`, command `mcp` | Do without. |\n"
    parts = {"member Index.add", "parameter Index.add(id) at 1", "command mcp", "flag mcp --index"}
    others = {"member Index.add_all", "member Index.sync", "mcp ask(image)"}  # `Index` is not gone
    assert unannounced(parts | others, changelog) == others


def test_an_index_of_format_2_opens_whole_with_nothing_embedded_again(monkeypatch):
    with tarfile.open(ROOT / "tests/data/format-2.tar.gz") as archive:
        archive.extractall(filter="data")
    before = lancedb().connect("format-2").open_table("passages").to_arrow().to_pylist()
    monkeypatch.delattr(TextEmbedder, "passages")
    index = text_index("format-2")

    (best,) = index.search("What is the notice period with Cordillera?", k=1)
    assert best.path.endswith("cordillera-green-coffee.md")
    assert "six months" in best.text
    after = {
        entry.passage.id: entry
        for _, entries in index._store.contents(list(index._store.files()))
        for entry in entries
    }
    stored = [row for row in before if row["text"]]
    assert len(stored) == len(after) == index.status().passages
    for row in stored:
        assert after[row["id"]].passage.text == row["text"]
        np.testing.assert_array_equal(after[row["id"]].vectors["text"], row["text_vector"])


@pytest.mark.slow
@pytest.mark.parametrize("release", [LAST, WITH_USERS])
def test_a_stored_index_opens_whole_with_nothing_embedded_again(unpack, monkeypatch, release):
    unpack(release)
    monkeypatch.delattr(TextEmbedder, "passages")
    monkeypatch.delattr(Siglip, "pictures")
    rows = lancedb().connect("kb").open_table("passages").to_arrow().to_pylist()
    files = [json.loads(row["file"]) for row in rows if row["file"]]
    index = Index("kb")

    status = index.status()
    assert {as_named(e.path): (e.status, e.passages, e.reason) for e in status.files} == {
        as_named(e["path"]): (e["status"], e["passages"], e["reason"]) for e in files
    }
    assert [as_named(e.path) for e in status.files if e.status == "failed"] == [
        "/files/damaged.pdf"
    ]
    opened = {
        (as_named(path), passage.text, passage.picture): vectors
        for path, (_, *own) in stored(index).items()
        for passage, vectors in zip(*own, strict=True)
    }
    passages = [row for row in rows if row["path"]]
    assert len(passages) == len(opened) == status.passages
    assert any(row["picture"] and row["picture_vector"] for row in passages)
    for row in passages:
        vectors = opened[as_named(row["path"]), row["text"], row["picture"]]
        for kind in ("text", "title", "picture"):
            np.testing.assert_array_equal(vectors.get(kind), row[f"{kind}_vector"])

    def best(query, **options):
        return as_named(index.search(query, k=1, **options)[0].path)

    assert best("Cordillera's notice period") == "/files/contracts.zip/coffee/cordillera.md"
    assert best("espresso", where={"sender": "ana@example.com"}) == "/files/prices.eml/prices.md"
    assert best("How do I descale the kettle?") == "/kb-uploads/kettle.txt"
    (added,) = index.search("door", where={"team": "support"})
    assert (added.path, added.metadata) == ("tickets/7", {"team": "support", "year": 2025})


def test_a_file_is_read_again_once_its_reader_is_mended_and_says_so(quick, folder, monkeypatch):
    for name in ("a.md", "b.txt"):
        (folder / name).write_text(f"The pump in {name} hums.")
    with monkeypatch.context() as release:
        release.setitem(recipe._MENDED_SINCE, "markdown", 1)
        quick.sync(folder)
    outcomes = [(each.status, each.reason) for each in quick.sync(folder)]
    assert outcomes == [("updated", READ_AGAIN), ("unchanged", None)]


def test_an_index_of_format_3_keeps_its_tables_rows_and_what_was_added(unpack):
    def lines(rows):
        return parquet.read_table(pa.BufferReader(rows))["line"].to_pylist()

    unpack(LAST)
    rows = lancedb().connect("kb").open_table("passages").to_arrow().to_pylist()
    before = [lines(row["table_rows"]) for row in rows if row["table_rows"]]
    store = Index("kb")._store
    after = [lines(store.table_rows(table.id)) for table in store.tables()]
    assert sorted(after) == sorted(before)
    assert any("Grinder G-8 | Cupping lab | 2022 | 2027 | Quality Manager" in own for own in after)
    assert store.source("tickets/7") == b"The cupping lab's door code is 4417."


@pytest.mark.slow
@pytest.mark.parametrize("release", [LAST, WITH_USERS])
def test_stored_conversations_open_with_their_marks_photos_and_scope(unpack, release):
    unpack(release)
    with closing(sqlite3.connect("kb-conversations/conversations.sqlite")) as database:
        query = "SELECT id, title, under FROM conversations WHERE title != 'Kettle'"  # a user's
        scopes = database.execute(query).fetchall()
        query = "SELECT id, question, answer, mark, expected FROM turns ORDER BY id LIMIT 3"
        turns = database.execute(query).fetchall()
    (photo,) = (file.read_bytes() for file in Path("kb-conversations").glob("*/*.jpg"))

    with serving(Settings(index="kb", model=READER)) as client:
        listed = client.get("/api/conversations").json()["conversations"]
        opened = {e["id"]: client.get(f"/api/conversations/{e['id']}").json() for e in listed}
        assert client.get("/api/turns/3/photos/0").content == photo
        marks = [json.loads(line) for line in client.get("/api/marks").text.splitlines()]

    assert {id: (e["title"], [*map(as_named, e["under"])]) for id, e in opened.items()} == {
        id: (title, [*map(as_named, json.loads(under))]) for id, title, under in scopes
    }
    assert any(each["under"] for each in opened.values())
    shown = {turn["id"]: turn for each in opened.values() for turn in each["turns"]}
    assert [turn["mark"] for _, turn in sorted(shown.items())] == ["right", "wrong", "wrong"]
    for id, question, answer, mark, expected in turns:
        turn = shown[id]
        assert (turn["question"], turn["mark"], turn["expected"]) == (question, mark, expected)
        assert wherever(turn["answer"]).items() >= wherever(json.loads(answer)).items()
    assert [each["answers"] for each in marks] == [["27"], ["After 7 calendar days"]]


def test_a_stored_user_keeps_their_scope_upload_and_conversation(unpack):
    unpack(WITH_USERS)
    with serving(Settings(index="kb", model=READER)) as admin:
        ana = as_user(admin, admin.post("/api/users/ana/key").json()["key"])
        files = [as_named(each["path"]) for each in ana.get("/api/files").json()["files"]]
        (listed,) = ana.get("/api/conversations").json()["conversations"]
        (turn,) = ana.get(f"/api/conversations/{listed['id']}").json()["turns"]
    assert sorted(Path(path).name for path in files) == ["bike.txt", "leave.md"]
    assert "12" in turn["answer"]["answer"]


@pytest.mark.slow
@pytest.mark.parametrize(("release", "format"), [(EARLIER, 1), (LAST, 2), (WITH_USERS, 3)])
def test_a_stored_adapter_answers_with_its_weights_in_effect(unpack, tiny, release, format):
    unpack(release)
    adapter, base = Path("adapter").absolute(), tiny("llama")
    card = adapter / "holdgaze.json"
    assert json.loads(card.read_text())["format"] == format
    card.write_text(card.read_text().replace(f"{HOME}/llama", base))

    index = Index("kb", settings=Settings(adapter=adapter, max_new_tokens=4))
    answer = Assistant(index).ask("How many days of leave do I get?")
    assert (answer.model, len(answer.passages)) == (base, 3)
    assert format != 2 or len(answer.relevance) == 3  # the others leave that to a random model

    adapted = catalogue.adapted(adapter, window=None)
    tuned, plain = adapted.model.state_dict(), load_file(Path(base, "model.safetensors"))
    config = json.loads(Path("adapter/adapter_config.json").read_text())
    lora = load_file("adapter/adapter_model.safetensors")
    for name in (name for name in lora if "lora_A" in name):
        change = config["lora_alpha"] / config["r"] * lora[name.replace("_A", "_B")] @ lora[name]
        layer = name.removeprefix("base_model.model.").replace("lora_A.", "")
        assert change.abs().max() > 1e-5
        torch.testing.assert_close(tuned[layer], plain[layer] + change, rtol=0, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("gone", ["span_reader", "any_other_setting"])
def test_a_stored_run_resumes_though_it_records_a_setting_that_is_gone(unpack, cli, release, gone):
    unpack(release)
    setup, before = Path("run/run.json"), rows_of("run/answers.jsonl")
    setup.write_text(setup.read_text().replace("span_reader", gone))
    assert gone in json.loads(setup.read_text())

    command = "eval", "lights", "--model", READER, "--methods", "rag", "--limit", 3, "--out", "run"
    status, _, err = cli(*command)
    assert status == 0, err
    *kept, new = rows_of("run/answers.jsonl")
    assert (kept, new["id"]) == (before, "2")
    assert "holds a run with alpha = 0.5" in cli(*command, "--alpha", 0.2)[2]


def test_a_training_run_may_record_a_setting_that_is_gone_but_may_not_lose_a_stage():
    folder, stages = TrainingFolder(Path("out"), no_progress), {"stage 1": "sft", "stage 2": "dpo"}
    with folder.opened(stages | {"gone": 1}):
        pass
    with folder.opened(stages):
        pass
    with pytest.raises(InputError, match="stage 2 = dpo"), folder.opened({"stage 1": "sft"}):
        pass


@pytest.mark.parametrize("release", RELEASES)
def test_a_stored_calibration_opens_and_is_not_applied_to_another_confidence(unpack, release):
    unpack(release)
    fitted = json.loads(Path("kb/calibration.json").read_text())["threshold"]
    least, (note,) = threshold(Models(Settings(index="kb", model=READER)), READER)
    assert least == 0.5 != fitted
    assert f"{fitted:g}, was fitted to an earlier release" in note


def test_a_calibration_of_format_4_is_applied(unpack):
    unpack(WITH_USERS)
    fitted = json.loads(Path("kb/calibration.json").read_text())["threshold"]
    assert threshold(Models(Settings(index="kb", model=READER)), READER) == (fitted, [])


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES)
def test_a_stored_run_on_the_users_index_is_still_of_that_index(unpack, cli, release):
    unpack(release)
    before = rows_of("calibration/answers.jsonl")
    options = "--index", "kb", "--model", READER, "--error-rate", 0.9, "--out", "calibration"
    status, _, err = cli("calibrate", "questions.jsonl", *options)
    assert status == 0, err
    assert rows_of("calibration/answers.jsonl") == before
    assert len(rows_of("calibration/refit/answers.jsonl")) == len(before)
    assert threshold(Models(Settings(index="kb", model=READER)), READER)[1] == []
