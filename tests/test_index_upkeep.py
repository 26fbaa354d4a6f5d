"""Rebuilds, damage, a full disk, races with the user, and following a folder."""

import json
import resource
import shutil
import signal
import subprocess
import sys
import time
from datetime import timedelta
from functools import partial
from pathlib import Path

import pytest
from conftest import ROOT, assert_same_index, statuses, stored, text_index
from serving import serving, until

from holdgaze import HoldgazeError, InputError
from holdgaze.indexing import changes
from holdgaze.store import generations

sys.path.append(str(ROOT / "benchmarks"))
import kills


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
    edited, real = time.monotonic(), generations.age_to_keep

    def with_a_grace_that_began_at_the_edit(table):
        monkeypatch.setattr(generations, "GRACE", timedelta(seconds=time.monotonic() - edited))
        return real(table)

    monkeypatch.setattr(generations, "age_to_keep", with_a_grace_that_began_at_the_edit)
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
        with pytest.raises(HoldgazeError, match=r"kb can't be used \(File too large\)\. Free some"):
            filled.sync(progress=fill)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert kills.held(filled) == before


def test_an_edit_between_hashing_and_reading_neither_stays_nor_spreads(quick, folder, monkeypatch):
    file, real = folder / "a.txt", changes.digest
    file.write_text("The true text.")
    with monkeypatch.context() as patch:
        patch.setattr(changes, "digest", lambda each: (real(each), file.write_text("A draft."))[0])
        quick.sync(folder)
    for each in (file, folder / "copy.txt"):
        each.write_text("The true text.")
    quick.sync(folder)
    assert [hit.text for hit in quick.search("text")] == ["The true text."] * 2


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
    (folder / "a.doc").write_text(r"{\rtf1 Saved by an old program.}")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        (report,) = quick.sync(folder)
    assert (report.status, "LibreOffice" in report.reason) == ("skipped", True)
    if shutil.which("soffice"):
        assert quick.sync(folder)[0].passages == 1


@pytest.mark.slow
def test_watch_reports_each_change_until_it_is_stopped(filled, folder):
    command = [sys.executable, "-m", "holdgaze", "index", "--watch", "--json", "--index", "kb"]
    # A shell's background job, as this run may be, hands down an ignored Ctrl-C.
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, preexec_fn=heeding
    ) as process:
        try:

            def news():
                files = json.loads(process.stdout.readline())["files"]
                return {Path(each["path"]).name: each["status"] for each in files}

            assert set(news().values()) == {"unchanged"}
            (folder / "ant.txt").unlink()
            assert news() == {"ant.txt": "removed"}
            (folder / "new").mkdir()
            (folder / "bee.txt").rename(folder / "new" / "wasp.txt")
            assert news() == {"bee.txt": "removed", "wasp.txt": "added"}
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()


@pytest.mark.slow
def test_a_served_folder_follows_its_files(quick, folder):
    quick.sync(folder)
    with serving(quick.settings, watch=True) as client:

        def names():
            return [Path(each["path"]).name for each in client.get("/api/files").json()["files"]]

        (folder / "a.txt").write_text("Words.")
        until(lambda: names() == ["a.txt"])
        (folder / "a.txt").rename(folder / "b.txt")
        until(lambda: names() == ["b.txt"])


@pytest.mark.parametrize("operation", kills.OPERATIONS)
@pytest.mark.slow
def test_a_kill_loses_nothing(operation):
    assert kills.kill(operation, 2).total() == 2
