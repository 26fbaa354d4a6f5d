"""An upload replaces the old one wholly or not at all, and only uploads are ever deleted."""

import io
import shutil
import zipfile
from pathlib import Path

import pytest
from conftest import noise, text_index
from drives import filled_up, small_disk
from serving import pdf, serving

from holdgaze.core.settings import override

pytestmark = pytest.mark.slow


def zipped(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return file.getvalue()


def texts(index):
    return {hit.text for hit in index.search("the", k=50)}


def uploaded(folder="kb-uploads"):
    return {each.name: each.read_bytes() for each in Path(folder).rglob("*.*") if each.is_file()}


def remove(client, path):
    return client.delete("/api/files", params={"path": str(path)})


@pytest.mark.parametrize("members", [{"other_pdf": "%PDF"}, {"manual_pdf": "%PDF"}, {"a_txt": " "}])
def test_a_zip_with_nothing_readable_leaves_the_one_that_it_was_to_replace(quick, members):
    old = zipped(manual_pdf=pdf(["Pump", "Oil the pump."]))
    with serving(quick.settings) as client:
        client.put("/api/files/all.zip", content=old)
        before = quick.status()
        refused = client.put("/api/files/all.zip?replace=true", content=zipped(**members))
    assert (uploaded(), quick.status()) == ({"all.zip": old}, before)
    assert (refused.status_code, "The earlier file is kept" in refused.text) == (400, True)


@pytest.mark.parametrize("full", ["index", "uploads"])
def test_on_a_full_disk_the_message_and_the_disk_agree(tiny, tmp_path, full):
    with small_disk("disk") as disk:
        places = {"index": tmp_path / "kb", "uploads": tmp_path / "up"} | {full: disk / full}
        index = text_index(places["index"], embedder=tiny("embedder"), uploads=places["uploads"])
        with serving(index.settings) as client:
            client.put("/api/files/a.txt", content="The old text.")
            with filled_up(disk):
                replacing = client.put("/api/files/a.txt?replace=true", content="The new text.")
                new = client.put("/api/files/b.txt", content="The other text.")
            assert uploaded(places["uploads"]) == {"a.txt": b"The old text."}
            for refused in (replacing, new):
                assert (refused.status_code, f"{disk / full} has no room" in refused.text) == (
                    503,
                    True,
                )
            client.post("/api/sync")
        assert texts(index) == {"The old text."}


def test_an_upload_is_read_with_the_files_beside_it(quick):
    noise(0).save(picture := io.BytesIO(), "png")
    quoted = "The boiler must be serviced before the winter, and the flue must be swept as well."
    first = f"From: a@example.com\nMessage-ID: <1@example.com>\nSubject: Boiler\n\n{quoted}\n"
    reply = (
        "From: b@example.com\nIn-Reply-To: <1@example.com>\nReferences: <1@example.com>\n"
        f"Subject: Re: Boiler\n\nAgreed.\n\nOn Monday, a@example.com wrote:\n> {quoted}\n"
    )
    Path("kb-uploads").mkdir()
    Path("kb-uploads/pump.png").write_bytes(picture.getvalue())
    with serving(quick.settings) as client:
        client.put("/api/files/a.md", content="# Pump\n\n![](pump.png)\n\nThe pump hums.")
        for name, message in (("first", first), ("reply", reply)):
            client.put(f"/api/files/{name}.eml", content=message)
    assert quick.search("pump", under="a.md")[0].picture
    assert sum(quoted in text for text in texts(quick)) == 1


def test_removing_a_folder_among_the_uploads_deletes_nothing(quick):
    with serving(quick.settings) as client:
        client.put("/api/files/a.txt?folder=minutes", content="The minutes.")
        client.post("/api/folders", json={"path": "kb-uploads/minutes"})
        (report,) = remove(client, Path("kb-uploads/minutes").resolve()).json()["files"]
        assert (uploaded(), texts(quick)) == ({"a.txt": b"The minutes."}, {"The minutes."})
        assert "kb-uploads is indexed too" in report["reason"]
        assert client.get("/api/folders").json()["folders"] == []


def test_a_folder_inside_another_is_not_said_to_be_removed_unless_it_stays_out(quick, folder):
    for name in ("inner", "ignored"):
        (folder / name).mkdir()
        (folder / name / "a.txt").write_text(f"The {name} one.")
    quick.sync(folder)
    quick.sync(folder / "inner", folder / "ignored")
    (folder / ".holdgazeignore").write_text("ignored/")
    with serving(quick.settings) as client:
        (stays,), (goes,) = (
            remove(client, folder / e).json()["files"] for e in ("inner", "ignored")
        )
        assert (stays["status"], goes["status"]) == ("unchanged", "removed")
        assert str(folder) in stays["reason"]
        client.post("/api/sync")
    assert (texts(quick), quick._roots()) == ({"The inner one."}, [folder])


def test_the_uploads_never_leave_the_index_with_a_folder_that_holds_them(quick, folder):
    (folder / "a.txt").write_text("The file.")
    with serving(quick.settings) as client:
        client.put("/api/files/up.txt", content="The upload.")
        client.post("/api/folders", json={"path": "."})
        first = quick._store.version
        remove(client, Path.cwd())
    quick.remove(Path.cwd())
    assert texts(quick) == {"The upload."}
    table = quick._store._table
    for version in range(first, table.version + 1):
        table.checkout(version)
        assert "The upload." in table.to_arrow()["text"].to_pylist()


def test_a_file_that_was_not_uploaded_is_neither_deleted_nor_replaced(quick, folder, tmp_path):
    (folder / "mine.txt").write_text("The user's own.")
    (tmp_path / "far").mkdir()
    (tmp_path / "far/linked.txt").write_text("The linked one.")
    (folder / "link").symlink_to(tmp_path / "far")
    with serving(override(quick.settings, uploads=folder)) as client:
        client.put("/api/files/up.txt", content="The upload.")
        for name, inside in (("mine.txt", ""), ("linked.txt", "link")):
            assert remove(client, folder / inside / name).status_code == 400
            params = {"replace": True, "folder": inside}
            assert client.put(f"/api/files/{name}", params=params, content="X.").status_code == 400
        assert remove(client, folder).status_code == 200
    assert uploaded(folder) | uploaded("far") == {
        "mine.txt": b"The user's own.",
        "linked.txt": b"The linked one.",
    }


def test_the_files_of_a_linked_uploads_folder_are_not_taken_for_uploads(quick, folder):
    (folder / "mine.txt").write_text("The user's own.")
    Path("kb-uploads").symlink_to(folder)
    quick.sync(folder)
    with serving(quick.settings) as client:
        assert remove(client, "mine.txt").status_code == 400
    assert (folder / "mine.txt").exists()


def test_a_file_put_in_an_uploads_place_is_not_deleted(quick):
    with serving(quick.settings) as client:
        for name in ("a.txt", "b.txt"):
            for content in ("The upload.", "The second version."):
                client.put(f"/api/files/{name}?folder=m&replace=true", content=content)
        Path("kb-uploads/m/a.txt").write_text("The user's own.")
        assert [remove(client, f"m/{name}.txt").status_code for name in "ab"] == [400, 200]
    assert uploaded() == {"a.txt": b"The user's own."}


def test_uploads_can_be_removed_though_they_predate_receipts_or_outlast_their_index(quick):
    Path("kb-uploads/old").mkdir(parents=True)
    Path("kb-uploads/old/a.txt").write_text("From an earlier release.")
    quick.sync("kb-uploads")
    with serving(quick.settings) as client:
        client.put("/api/files/b.txt", content="From this one.")
    shutil.rmtree("kb")
    Path("kb-uploads/c.txt").write_text("Put there by hand.")
    with serving(quick.settings) as client:
        paths = [each["path"] for each in client.post("/api/sync").json()["files"]]
        assert [remove(client, path).status_code for path in paths] == [200, 400, 200]
    assert [*uploaded()] == ["c.txt"]
