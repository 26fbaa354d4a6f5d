"""Rebuilds, damage, a full disk, clean-up, and races with the user."""

import gc
import json
import os
import re
import resource
import shutil
import stat
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
from conftest import ROOT, assert_same_index, statuses, stored, text_index
from drives import filled_up, small_disk
from serving import serving, until

from holdgaze import HoldgazeError, InputError
from holdgaze.indexing import changes, watching
from holdgaze.store import generations, upkeep

sys.path.append(str(ROOT / "benchmarks"))
import kills
import upkeep as upkeep_benchmark


@pytest.fixture
def filled(quick, folder):
    for name in ("ant", "bee", "cod"):
        (folder / f"{name}.txt").write_text(f"About the {name}.")
    quick.sync(folder)
    return quick


def again(index):
    return text_index("kb", embedder=index.settings.embedder)


@pytest.mark.slow
def test_the_old_index_answers_until_a_rebuild_is_whole(filled, folder):
    reader, before = again(filled), kills.held(filled)
    (folder / "ant.txt").write_text("About the eel.")

    def stop(what, done, total):
        assert kills.held(reader) == before
        if (what, done) == ("Indexing", 2):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        filled.sync(rebuild=True, progress=stop)
    assert kills.held(filled) == before
    under_way = reader._store
    filled.sync(rebuild=True)
    assert "About the eel." in [hit.text for hit in reader.search("eel")]
    assert under_way.match("ant", 1)


def test_what_a_rebuild_replaced_is_deleted_once_no_search_can_need_it(filled, folder, monkeypatch):
    filled.sync(rebuild=True)
    assert len([*Path("kb").glob("*.lance")]) == 2
    monkeypatch.setattr(generations, "GRACE", timedelta(0))
    filled.sync()
    assert len([*Path("kb").glob("*.lance")]) == 1
    assert len(filled.search("about")) == 3


@pytest.mark.slow
def test_the_version_that_a_search_began_on_outlives_a_sync_of_an_idle_index(
    filled, folder, monkeypatch
):
    began_on = filled._store.version
    time.sleep(2)
    edited, real = time.monotonic(), upkeep._age_to_keep

    def with_a_grace_that_began_at_the_edit(table):
        monkeypatch.setattr(generations, "GRACE", timedelta(seconds=time.monotonic() - edited))
        return real(table)

    monkeypatch.setattr(upkeep, "_age_to_keep", with_a_grace_that_began_at_the_edit)
    (folder / "ant.txt").write_text("About the eel.")
    filled.sync()
    fresh = again(filled)._store._table
    fresh.checkout(began_on)
    assert "About the ant." in fresh.to_arrow()["text"].to_pylist()


@pytest.mark.parametrize(
    "harm", [lambda file: file.write_bytes(file.read_bytes()[:40]), Path.unlink]
)
@pytest.mark.parametrize("files", ["data/*", "_indices/*/*", "_versions/*.manifest"])
@pytest.mark.slow
def test_damage_is_noticed_and_a_rebuild_mends_it(filled, folder, cli, files, harm):
    whole = text_index("whole", embedder=filled.settings.embedder)
    whole.sync(folder)
    for file in Path("kb/passages.lance").glob(files):
        harm(file)
    status, _, error = cli("status", "--index", "kb")
    assert status == 2
    assert "is damaged" in error
    assert "--rebuild" in error
    assert ".rs:" not in error
    with pytest.raises(InputError, match="is damaged"):
        again(filled).search("ant")
    assert cli("index", "--rebuild", "--index", "kb")[0] == 0
    assert_same_index(again(filled), whole)
    assert cli("status", "--index", "kb")[0] == 0


@pytest.mark.slow
def test_a_lost_pointer_is_damage_and_does_not_bring_the_old_table_back(filled):
    filled.sync(rebuild=True)
    filled.add("note", "Given by a program.")
    Path("kb/table.json").unlink()
    with pytest.raises(InputError, match="is damaged"):
        again(filled).sync()
    again(filled).sync(rebuild=True)
    assert "note" in stored(again(filled))


def test_a_rebuild_saves_the_added_documents_that_damage_has_spared(filled):
    spoilt = set(Path("kb/passages.lance/data").iterdir())
    filled.add("note", "Given by a program.")
    for file in spoilt:
        file.write_bytes(b"")
    assert "mended" in again(filled).sync(rebuild=True)[-1].reason
    assert {Path(path).stem for path in stored(again(filled))} == {"ant", "bee", "cod", "note"}


def test_a_write_with_no_room_names_the_index_and_keeps_it(filled, folder):
    before, limits = kills.held(filled), resource.getrlimit(resource.RLIMIT_FSIZE)
    (folder / "eel.txt").write_text(" ".join(f"eel{n}" for n in range(3000)))

    def fill(*_):
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))

    try:
        with pytest.raises(HoldgazeError, match=r"kb has no room \(File too large\)\. Free some"):
            filled.sync(progress=fill)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert kills.held(filled) == before


@pytest.mark.slow
def test_a_full_disk_is_named_and_a_failed_write_leaves_nothing_on_it(tiny, folder):
    (folder / "ant.txt").write_text("About the ant.")
    with small_disk("disk") as disk:
        index = text_index(disk / "kb", embedder=tiny("embedder"))
        index.sync(folder)
        (folder / "eel.txt").write_text(" ".join(f"eel{n}" for n in range(3000)))
        before, outcomes = kills.held(index), set()
        for room in range(0, 80_000, 16_000):
            files = {*disk.rglob("*.lance"), *disk.rglob("*.draft")}
            with filled_up(disk, room), pytest.raises(HoldgazeError) as refusal:
                index.sync(rebuild=True)
            outcomes.add(str(refusal.value))
            assert {*disk.rglob("*.lance"), *disk.rglob("*.draft")} == files
        assert outcomes == {
            f"The disk that holds the index at {disk}/kb has no room (No space left on device). "
            "Free some space, and try again."
        }
        assert kills.held(index) == before


@pytest.mark.slow
def test_a_copy_made_during_a_sync_is_salvaged_from_its_newest_whole_version(filled, folder):
    notes = {f"note-{n}" for n in range(23)}
    for note in sorted(notes):
        filled.add(note, f"The text of {note}.")
    filled.add("withdrawn", "No longer true.")
    filled.remove("withdrawn")
    early = {*Path("kb/passages.lance/data").iterdir()}
    (folder / "eel.md").write_text("".join(f"# Eel {n}\n\nIt swims.\n\n" for n in range(30)))
    filled.sync()
    for file in {*Path("kb/passages.lance/data").iterdir()} - early:
        file.unlink()
    with pytest.raises(InputError, match="--rebuild"):
        again(filled).status()
    again(filled).sync(rebuild=True)
    assert {path for path in stored(again(filled)) if "/" not in path} == notes


def bytes_of(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.mark.parametrize("way", ["deleted", "edited", "removed", "added"])
@pytest.mark.slow
def test_removed_text_is_erased_by_the_first_sync_after_its_time(quick, folder, monkeypatch, way):
    for n in range(12):
        (folder / f"{n}.md").write_text("".join(f"# Pump {n}\n\nSeal {m}.\n\n" for m in range(4)))
    (secret := folder / ("0.md" if way == "edited" else "secret.md")).write_text("Xylographer.")
    quick.sync(folder)
    if way == "added":
        quick.add("ticket", "Xylographer.")
    words = {file.parent for file in Path("kb").rglob("*tokens*")}
    secret.write_text("Other words.") if way == "edited" else secret.unlink()
    if way in ("removed", "added"):
        quick.remove(secret, *["ticket"] * (way == "added"))
    quick.sync()
    assert b"ylographer" in b"".join(bytes_of("kb").values())
    monkeypatch.setattr(generations, "GRACE", timedelta(0))
    reader = again(quick)
    assert reader.search("seal")
    quick.sync()
    left = bytes_of("kb")
    assert not re.search(b"ylographer|secret", b"".join(left.values()))
    assert not any(map(Path.exists, words))  # whose words are packed, and so can't be looked for
    assert reader.search("seal")
    quick.sync()
    assert bytes_of("kb") == left


def test_a_server_erases_removed_text_by_itself(filled, folder, monkeypatch):
    filled.remove(folder / "ant.txt")
    monkeypatch.setattr(generations, "GRACE", timedelta(0))
    monkeypatch.setattr(watching, "_TIDY_SECONDS", 0)
    monkeypatch.setattr(watching, "_TICK_SECONDS", 0.05)
    with serving(filled.settings):
        until(lambda: not json.loads(Path("kb/erasure.json").read_text())["since"])
    assert b"the ant" not in b"".join(bytes_of("kb").values())


@pytest.mark.slow
def test_searches_go_on_through_erasures(filled, folder, monkeypatch):
    monkeypatch.setattr(generations, "GRACE", timedelta(0))
    reader = again(filled)

    def edit():
        for n in range(12):
            filled.add("note", f"About version {n}.")

    with ThreadPoolExecutor() as threads:
        editing = threads.submit(edit)
        while not editing.done():
            assert len(reader.search("about")) >= 3
        editing.result()


@pytest.mark.slow
def test_an_edit_writes_about_as_much_in_a_large_index_as_in_a_small_one(tmp_path):
    def written_by_edits(passages):
        (place := tmp_path / str(passages)).mkdir()
        sections = (f"# Entry {n}\n\n{upkeep_benchmark.words(n)}\n\n" for n in range(passages))
        (log := place / "log.md").write_text("".join(sections))
        (index := kills.opened(place)).sync(log)
        before = upkeep_benchmark.size(place / "kb")
        for n in range(6):
            log.write_text(f"{log.read_text()}# Later {n}\n\nOne more line.\n\n")
            index.sync()
        assert "Later 5" in [hit.title for hit in index.search("Later 5 line", k=2)]
        return upkeep_benchmark.size(place / "kb") - before

    assert written_by_edits(3000) < 1.5 * written_by_edits(300)


@pytest.mark.slow
def test_the_cache_of_old_versions_does_not_outlive_them(tmp_path):
    index = kills.opened(tmp_path)
    index.add("first", "Words.")
    first = weakref.ref(index._store._table)
    for n in range(40):
        index.add(f"note-{n}", "More words.")
    gc.collect()
    assert first() is None


def test_only_its_user_can_read_a_new_index(filled):
    assert os.name == "nt" or stat.S_IMODE(Path("kb").stat().st_mode) == 0o700


def test_an_edit_between_hashing_and_reading_neither_stays_nor_spreads(quick, folder, monkeypatch):
    file, real = folder / "a.txt", changes.digest
    file.write_text("The true text.")
    with monkeypatch.context() as patch:
        patch.setattr(changes, "digest", lambda each: (real(each), file.write_text("A draft."))[0])
        quick.sync(folder)
    for each in (file, folder / "copy.txt"):
        each.write_text("The true text.")
    quick.sync(folder)
    hits = (hit for file in folder.iterdir() for hit in quick.search("text", under=file))
    assert [hit.text for hit in hits] == ["The true text."] * 2


@pytest.mark.parametrize("when", ["Checking", "Indexing"])
def test_a_file_that_vanishes_is_said_to(quick, folder, when):
    (folder / "a.txt").write_text("Words.")

    def delete(what, *_):
        if what == when:
            (folder / "a.txt").unlink()

    assert "deleted during the run" in quick.sync(folder, progress=delete)[0].reason


def test_a_files_name_cannot_forge_a_line_of_the_report(filled, folder, cli):
    (folder / "x\nadded    forged.txt").write_text("Words.")
    assert cli("index", "--index", "kb")[1].count("\n") == 2


def test_an_empty_folder_is_remembered_until_it_is_removed(quick, folder):
    quick.sync(folder)
    (folder / "a.txt").write_text("Words.")
    assert statuses(quick.sync()) == {"a.txt": "added"}
    quick.remove(folder)
    with pytest.raises(InputError, match="nothing to index"):
        quick.sync()


@pytest.mark.slow
def test_an_old_office_file_waits_for_libreoffice(quick, folder, monkeypatch):
    (folder / "a.doc").write_text(
        '<?xml version="1.0"?><?mso-application progid="Word.Document"?><w:wordDocument '
        'xmlns:w="http://schemas.microsoft.com/office/word/2003/wordml">'
        "<w:body><w:p><w:r><w:t>Saved by an old program.</w:t></w:r></w:p>"
        "</w:body></w:wordDocument>"
    )
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        (report,) = quick.sync(folder)
    assert (report.status, "LibreOffice" in report.reason) == ("skipped", True)
    if shutil.which("soffice"):
        assert quick.sync(folder)[0].passages == 1


@pytest.mark.parametrize("operation", kills.OPERATIONS)
@pytest.mark.slow
def test_a_kill_loses_nothing(operation):
    assert kills.kill(operation, 2).total() == 2


@pytest.mark.parametrize("operation", kills.OPERATIONS)
@pytest.mark.slow
def test_a_disk_that_fills_loses_nothing(operation):
    with small_disk("disk", kills.DISK) as disk:
        assert kills.fill(operation, 1, disk).total() == 1
