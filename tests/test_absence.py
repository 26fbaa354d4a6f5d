"""What can't be reached or read keeps its passages and says so. What was deleted does not."""

import errno
import json
import os
import shutil
import tempfile
import zipfile
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest
from conftest import statuses, text_index
from drives import Stick, filled_up, mounted, small_disk
from serving import pdf, serving

from holdgaze import Assistant, HoldgazeError, InputError
from holdgaze.core.records import Unread
from holdgaze.indexing import reading
from holdgaze.search import ranking
from holdgaze.server.chat import caution
from holdgaze.store import Store


def texts(index):
    return {hit.text for hit in index.search("the", k=50)}


def listed(index):
    return statuses(index.status().files)


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"About the {Path(name).stem}.")


def zipped(file, **members):
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)


@pytest.fixture
def stick(tmp_path):
    with closing(Stick(tmp_path / "stick.img")) as stick:
        yield stick


@pytest.mark.parametrize("left", [".DS_Store", "stray.txt", "ant.txt"])
@pytest.mark.parametrize("kind", ["drive", "bind"])
@pytest.mark.parametrize("where", ["root", "inside", "link to it", "link into it"])
@pytest.mark.slow
def test_a_drive_that_is_out_keeps_its_passages_until_it_is_back(
    quick, folder, stick, tmp_path, where, kind, left
):
    point = {"root": folder, "inside": folder / "usb"}.get(where, tmp_path / "usb")
    files = point / "sub" if where == "link into it" else point
    if where.startswith("link"):
        (folder / "link").symlink_to(files)
    (source := tmp_path / "source").mkdir()

    def plugged_in():
        return stick.plugged_in(point) if kind == "drive" else mounted(point, "--bind", source)

    with plugged_in():
        write(files, "ant.txt", "bee.txt", "deep/cod.txt")
        quick.sync(folder)
    (point / left).write_text("Left in the mount point.")
    for found in (statuses(quick.sync()), statuses(quick.sync()), listed(quick)):
        assert (found["bee.txt"], found["cod.txt"]) == ("stale", "stale")
    assert {"About the bee.", "About the cod."} <= texts(quick)
    with plugged_in():
        (files / "deep/cod.txt").unlink()
        assert statuses(quick.sync())["cod.txt"] == "removed"
        assert listed(quick) == {"ant.txt": "added", "bee.txt": "added"}


@pytest.mark.parametrize("with_another_drive", [False, True])
@pytest.mark.slow
def test_other_files_in_a_drives_place_are_no_sign_that_its_own_were_deleted(
    quick, folder, stick, tmp_path, with_another_drive
):
    with stick.plugged_in(folder):
        write(folder, "ant.txt", "bee.txt")
        quick.sync(folder)
    with (
        closing(Stick(tmp_path / "other.img")) as other,
        other.plugged_in(folder) if with_another_drive else nullcontext(),
    ):
        write(folder, "x.txt", "y.txt", "z.txt")
        for _ in range(3):
            assert statuses(quick.sync())["ant.txt"] == "stale"
    with stick.plugged_in(folder):
        (folder / "bee.txt").unlink()
        quick.sync()
        assert listed(quick) == {"ant.txt": "added"}


@pytest.mark.slow
def test_a_drive_that_is_out_stays_so_when_its_folder_moves_with_the_index(tiny, stick, tmp_path):
    write(tmp_path, "here/docs/ant.txt")
    with stick.plugged_in("here/docs/usb"):
        write(tmp_path, "here/docs/usb/bee.txt")
        text_index("here/kb", embedder=tiny("embedder")).sync("here/docs")
    Path("here").rename("there")
    moved = text_index("there/kb", embedder=tiny("embedder"))
    assert statuses(moved.sync()) == {"ant.txt": "unchanged", "bee.txt": "stale"}


def test_a_removal_that_fails_leaves_the_files_stale(quick, folder, monkeypatch):
    write(folder, "ant.txt")
    quick.sync(folder)
    folder.rename("away")
    quick.sync()
    monkeypatch.setattr(Store, "commit", Mock(side_effect=OSError(errno.ENOSPC, "No space")))
    with pytest.raises((OSError, HoldgazeError)):
        quick.remove(folder)
    assert listed(quick) == {"ant.txt": "stale"}


def test_a_damaged_index_does_not_claim_to_keep_what_it_cannot_reach(quick, folder):
    write(folder, "ant.txt")
    quick.sync(folder)
    write(folder, "bee.txt")
    quick.sync()
    folder.rename("away")
    max(Path("kb").glob("*.lance/data/*"), key=os.path.getmtime).unlink()
    assert all(each.passages for each in quick.sync(rebuild=True) if each.status == "stale")


@pytest.mark.slow
def test_a_drive_with_a_new_device_number_is_followed_and_can_be_rebuilt(quick, folder, stick):
    with stick.plugged_in(folder):
        write(folder, "ant.txt", "one/bee.txt", "two/cod.txt")
        quick.sync(folder)
    with stick.plugged_in(folder):
        (folder / "one/bee.txt").unlink()
        assert statuses(quick.sync())["bee.txt"] == "removed"
        (folder / "two/cod.txt").unlink()
        assert statuses(quick.sync(rebuild=True))["cod.txt"] == "removed"
    assert texts(quick) == {"About the ant."}


@pytest.mark.slow
def test_an_index_with_only_device_numbers_keeps_a_drive_that_is_out(quick, folder, stick):
    write(folder, "ant.txt", "sub/doe.txt")
    with stick.plugged_in(folder / "usb"):
        write(folder / "usb", "bee.txt")
        quick.sync(folder)
        store = quick._store
        for content in [*store.copies([*store.files()])]:
            device = Path(content.record.path).stat().st_dev
            store.commit([content._replace(record=replace(content.record, device=device))])
    Path("kb/drives.json").unlink()
    (folder / "sub/doe.txt").unlink()
    assert statuses(quick.sync()) == {
        "ant.txt": "unchanged",
        "bee.txt": "stale",
        "doe.txt": "removed",
    }
    assert statuses(quick.sync())["bee.txt"] == "stale"


def test_all_of_a_root_goes_only_with_a_sign_that_it_is_meant(quick, folder, cli):
    write(folder, "ant.txt", "bee.txt")
    quick.sync(folder)
    folder.rename("elsewhere")
    write(folder, ".DS_Store")
    status, out, _ = cli("index", "--index", "kb")
    assert (status, out.count("stale    docs/ant.txt and 1 more")) == (1, 1)
    assert f"holdgaze remove {folder}" in cli("status", "--index", "kb")[1]
    write(folder, "cod.txt")  # so it was made anew
    assert statuses(quick.sync()) == {
        "ant.txt": "removed",
        "bee.txt": "removed",
        "cod.txt": "added",
    }
    (folder / "cod.txt").unlink()  # from the very same directory
    assert statuses(quick.sync()) == {"cod.txt": "removed"}


def test_what_is_deleted_from_a_folder_goes_though_it_was_named_or_linked(quick, folder, tmp_path):
    write(folder, "ant.txt", "bee.txt", "sub/cod.txt")
    write(tmp_path, "far/doe.txt")
    (folder / "link").symlink_to(tmp_path / "far")
    quick.sync(folder, folder / "sub", folder / "bee.txt")
    shutil.rmtree(folder / "sub")
    for name in ("bee.txt", "link"):
        (folder / name).unlink()
    quick.sync()
    assert listed(quick) == {"ant.txt": "added"}


@pytest.mark.parametrize("rebuild", [False, True])
def test_a_missing_root_is_kept_and_holds_up_no_other(quick, folder, tmp_path, rebuild):
    write(tmp_path, "docs/ant.txt", "drive/bee.txt")
    (tmp_path / "drive/pay.csv").write_text("name,pay\nAda,3\nBo,4\n")
    zipped(tmp_path / "drive/all.zip", cod_txt="About the cod.")
    quick.sync(folder, "drive")
    before, tables = texts(quick), quick._store.tables()
    Path("drive").rename("away")
    write(folder, "doe.txt")
    found = statuses(quick.sync(rebuild=rebuild))
    assert [found[name] for name in ("doe.txt", "bee.txt", "cod.txt")] == [
        "added",
        "stale",
        "stale",
    ]
    assert (texts(quick), quick._store.tables()) == (before | {"About the doe."}, tables)
    with pytest.raises(InputError, match="does not exist"):
        quick.sync("never")
    quick.remove("drive")
    assert listed(quick) == {"ant.txt": "added", "doe.txt": "added"}
    assert "drive/" not in "".join(file.read_text() for file in Path("kb").glob("*.json"))


@pytest.mark.parametrize("rebuild", [False, True])
def test_a_file_that_times_out_once_keeps_its_passages(quick, folder, monkeypatch, rebuild):
    write(folder, "ant.txt")
    quick.sync(folder)
    (folder / "ant.txt").write_text("About the eel.")
    with monkeypatch.context() as patch:
        patch.setattr(reading._Worker, "read", lambda *_: Unread("failed", "It took too long."))
        (report,) = quick.sync(rebuild=rebuild)
    assert (report.status, report.passages, report.reason) == ("stale", 1, "It took too long.")
    assert (quick.status().files, texts(quick)) == ([report], {"About the ant."})
    quick.sync()
    assert (listed(quick), texts(quick)) == ({"ant.txt": "added"}, {"About the eel."})
    (folder / "ant.txt").write_text("")
    assert [(each.status, each.passages) for each in quick.sync()] == [("skipped", 0)]


@pytest.mark.slow
def test_a_zip_that_changes_while_the_temporary_folder_is_full_keeps_its_passages(
    quick, folder, monkeypatch
):
    zipped(folder / "all.zip", ant_txt="About the ant.")
    quick.sync(folder)
    quick.add("given.zip", (folder / "all.zip").read_bytes())
    zipped(folder / "all.zip", ant_txt="About the eel.")
    with small_disk("scratch") as scratch:
        monkeypatch.setattr(tempfile, "tempdir", str(scratch))
        with filled_up(scratch):
            reports = quick.sync()
            assert statuses(reports) == {"all.zip": "stale", "ant.txt": "stale"}
            assert f"{scratch} (No space" in reports[0].reason
            with pytest.raises(HoldgazeError, match=f"disk that holds {scratch} has no room"):
                quick.add("given.zip", (folder / "all.zip").read_bytes())
        assert texts(quick) == {"About the ant."}
        quick.sync()
    assert texts(quick) == {"About the ant.", "About the eel."}


@pytest.mark.slow
def test_a_member_that_is_damaged_stays_stale_while_its_archive_is_unchanged(quick, folder):
    zipped(folder / "all.zip", manual_pdf=pdf(["Pump", "Oil the pump."]))
    quick.sync(folder)
    zipped(folder / "all.zip", manual_pdf="%PDF")
    for _ in range(2):
        assert statuses(quick.sync())["manual.pdf"] == "stale"
    assert texts(quick) == {"Pump\nOil the pump."}


def test_a_hit_or_an_answer_from_a_stale_file_says_so(index, folder, cli):
    class Copying:
        def generate(self, messages, max_tokens):
            return "Descale the kettle every six weeks."

    (folder / "kettle.txt").write_text(Copying().generate([], 0))
    index.sync(folder)
    folder.rename("away")
    index.sync()
    answer = Assistant(index, model=Copying()).ask("How often should I descale the kettle?")
    assert "is missing" in answer.citations[0].stale
    assert "is missing" in index.search("kettle")[0].to_dict()["stale"]
    assert "out of date" in cli("search", "kettle", "--index", index.settings.index)[1]
    assert [note for note in answer.notes if "kettle.txt" in note and "out of date" in note]
    assert "out of date" in caution(answer)


def test_a_root_whose_name_is_not_unicode_is_synced_again(quick, tmp_path):
    write(root := tmp_path / os.fsdecode(b"caf\xe9"), "ant.txt")
    quick.sync(root)
    assert statuses(quick.sync()) == {"ant.txt": "unchanged"}


@pytest.mark.parametrize("way", [shutil.move, shutil.copytree])
@pytest.mark.parametrize("is_noted", [True, False])
@pytest.mark.slow
def test_an_index_works_where_it_is_moved_with_its_files(
    tiny, tmp_path, monkeypatch, way, is_noted
):
    write(tmp_path, "here/docs/ant.txt", "outside/bee.txt")
    zipped(tmp_path / "here/docs/all.zip", cod_txt="About the cod.")
    index = text_index("here/kb", embedder=tiny("embedder"))
    index.sync("here/docs", "outside")
    with serving(index.settings) as client:
        for name in ("doe", "eel"):
            client.put(f"/api/files/{name}.txt", content=f"About the {name}.")
    if not is_noted:  # as by an earlier release
        sources = json.loads(Path("here/kb/sources.json").read_text())
        Path("here/kb/sources.json").write_text(json.dumps(sources | {"index": None}))
    Path("deeper").mkdir()
    way("here", "deeper/there")
    index = text_index("deeper/there/kb", embedder=tiny("embedder"))
    with monkeypatch.context() as patch:
        patch.delattr(reading._Worker, "read")
        assert {hit.path.removeprefix(f"{tmp_path}/") for hit in index.search("the", k=50)} == {
            *(f"deeper/there/docs/{name}" for name in ("ant.txt", "all.zip/cod.txt")),
            *(f"deeper/there/kb-uploads/{name}.txt" for name in ("doe", "eel")),
            "outside/bee.txt",
        }
    assert set(statuses(index.sync()).values()) == {"unchanged"}
    with serving(index.settings) as client:
        assert client.delete("/api/files", params={"path": "doe.txt"}).status_code == 200
    assert "About the doe." not in texts(index)
    assert [each.name for each in Path("deeper/there/kb-uploads").glob("*.txt")] == ["eel.txt"]


def test_an_index_that_is_moved_alone_keeps_its_folder(quick, folder, tmp_path):
    write(tmp_path, "docs/ant.txt", "docs/bee.txt", "other/docs/cod.txt")
    (tmp_path / "other/docs/ant.txt").write_text("Another file of that name.")
    quick.sync(folder)
    Path("kb").rename("other/kb")
    moved = text_index("other/kb", embedder=quick.settings.embedder)
    assert [each.path for each in moved.sync()] == [f"{folder}/ant.txt", f"{folder}/bee.txt"]


def test_a_search_survives_the_removal_of_all_that_it_found(quick, folder, monkeypatch):
    (folder / "a.txt").write_text("We asked Ada Lovelace about the pump.")
    quick.sync(folder)
    walk = ranking.walk
    monkeypatch.setattr(ranking, "walk", lambda *given: quick.remove(folder) and walk(*given))
    assert len(quick.search("Who asked Ada Lovelace?")) == 1


def test_an_index_that_is_a_file_is_an_error_that_names_it(folder, cli):
    write(folder, "ant.txt")
    for command in (["search", "ant"], ["status"], ["index", folder], ["remove", folder]):
        status, _, error = cli(*command, "--index", folder / "ant.txt")
        assert (status, "ant.txt is a file" in error) == (2, True)
